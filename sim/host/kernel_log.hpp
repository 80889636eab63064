#pragma once

#include <string>

#include "host/disk_file.hpp"
#include "state/machine.hpp"

namespace sim {

// A scenario's log line, with its prefixes taken off and its placeholders filled.
struct LogLine {
  LogLine(const Machine& machine, std::string written);

  int priority;
  double uptime = automatic;
  std::string text;
};

class KernelLog {
 public:
  // Creates the file, with the records of the boot.
  KernelLog(const Machine& at_boot, const std::filesystem::path& path);

  // `uptime` dates a line that has no date of its own. Readers see nothing until the flush.
  void add(const LogLine& line, double uptime);
  void flush();

 private:
  void add_boot(const Machine& at_boot);
  void add(int priority, double uptime, std::string text);

  DiskFile file_;
  std::string unwritten_;
  std::uint64_t sequence_ = 0;
  double last_uptime_ = 0;
};

}  // namespace sim
