// What the driver says when something happens: kernel log lines, and the NVML events of those that are Xids.
#pragma once

#include <map>

#include "host/kernel_log.hpp"
#include "scenario/timeline.hpp"

namespace sim {

class Announcer {
 public:
  // `earlier_lines` were logged before the run.
  Announcer(Shared& shared, const std::filesystem::path& log_path, const std::vector<std::string>& earlier_lines);

  // Announces the faults that are new since the last call, and what has come due of each storm.
  void follow(const std::vector<ActiveFault>& faults, double seconds);

 private:
  struct Message {
    LogLine line;
    std::optional<Xid> xid;
  };
  struct Progress {
    std::vector<Message> messages;
    std::uint64_t written = 0;
  };

  Progress begin(const ActiveFault& active);
  void write_due_lines(const ActiveFault& active, Progress& progress, double seconds);

  Shared& shared_;
  KernelLog log_;
  std::map<const Fault*, Progress> progress_;
  std::vector<Xid> unraised_;
};

}  // namespace sim
