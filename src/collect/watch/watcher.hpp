#pragma once

#include <memory>

#include "model/watch.hpp"
#include "os/bell.hpp"

namespace gpuvet::collect {

struct WatchOptions {
  std::string root = "/";
  double budget = 0.1;  // the share of time that all sources together may take
};

// What has come in besides samples.
struct News {
  bool sampled = false;              // the GPUs were swept
  std::vector<Event> logged;         // by the kernel
  std::vector<Event> signalled;      // by NVML, which gives only an Xid's number and GPU
  std::optional<uint64_t> sequence;  // of the last record of the log that was read
  bool log_has_gap = false;
};

class Board;

// Reads this machine for as long as the program runs. Each source has a thread, so that one that hangs holds up no
// other.
class Watcher {
 public:
  // Describes the host at once. Throws if the root is not a directory.
  Watcher(const WatchOptions& options, Node& node);

  // The kernel log is read from after that record, or from its start.
  void start(std::optional<uint64_t> sequence);
  // It rings when there is something to take.
  const os::Bell& bell() const;
  // Brings the node up to date, and withdraws readings that have gone stale.
  News update(Node& node);

  // Sweeps the GPUs now.
  void hurry();
  void pause(bool paused);
  // Whether the driver has been let go, with no child left in it.
  bool released() const;
  // Whether the GPUs are read only once a minute, so as not to block a reset.
  bool resting() const;
  std::vector<SourceStatus> sources() const;
  // The sources that have neither answered nor failed for too long.
  std::vector<std::string> stalled() const;

 private:
  std::shared_ptr<Board> board_;
};

}  // namespace gpuvet::collect
