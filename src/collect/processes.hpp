#pragma once

// Where GPU processes run and keep their memory. `files` is a process's folder in /proc.

#include <memory>

#include "model/node.hpp"
#include "os/file.hpp"

namespace gpuvet::collect {

// A process's threads. The CPU time of each since the last look is put down to the CPU that it is on.
class Threads {
 public:
  explicit Threads(std::shared_ptr<os::Directory> files) : files_(std::move(files)) {}

  // Seconds by CPU; the first time, since the process started. Most threads of a job sleep, so unless `at_all` it
  // looks only at those that ran lately.
  std::map<int, double> look(bool at_all);
  CpuSet allowed_cpus();

 private:
  struct Thread {
    std::optional<double> ticks;
    int idle_looks = 0;
    std::optional<os::Directory> kept;  // while it is not idle
    std::string allowed;
  };

  std::shared_ptr<os::Directory> files_;
  std::map<std::string, Thread> threads_;
};

// These wait on a lock that a hung driver can hold for ever.
Process read_identity(const std::string& root, const os::Directory& files);
Process read_memory(const os::Directory& files);

// Identifies each process and watches where it runs until `until`.
void watch_processes(const std::string& root, Node& node, double until);

}  // namespace gpuvet::collect
