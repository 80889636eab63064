#pragma once

#include "model/watch.hpp"

namespace gpuvet::track {

// Keeps the book of events. An Xid comes both from the kernel log and from NVML, and is counted once.
class Events {
 public:
  // Seconds. `uptime` is on the kernel log's clock, or near it.
  struct Time {
    double wall = 0, uptime = 0;
  };

  EventBook book;

  // Both give the occurrences that are new, with their `date`.
  std::optional<Event> add_logged(Event event, Time now, bool happened_now);
  // NVML says little, so its Xids wait up to `patience` for the log's line.
  std::vector<Event> take_unlogged(Time now, double patience);
  void add_signalled(const Event& event, Time now);
  bool awaits_log() const;

 private:
  struct Balance {
    int64_t log_ahead_by = 0;
    double since = 0;
  };
  struct Minute {
    double start = 0;
    uint64_t count = 0;
  };

  uint64_t replace_unlogged(const Event& logged, Time now);
  void keep(const Event& event);
  void count(const Event& event);

  std::map<std::pair<PciAddress, int>, Balance> balances_;
  std::map<std::pair<EventKind, std::optional<PciAddress>>, Minute> minutes_;
};

}  // namespace gpuvet::track
