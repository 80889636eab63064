// Moves the shared machine through a scenario as its faults start and stop.
#pragma once

#include <memory>

#include "scenario/scenario.hpp"
#include "state/shared.hpp"

namespace sim {

struct ActiveFault {
  const Fault* fault;
  double started_at;
  std::vector<Xid> unlogged_xids;  // Its `gpu.G.xid` settings.
};

class Timeline {
 public:
  // Checks every fault and publishes the machine as it is at second zero.
  Timeline(Scenario scenario, Shared& shared);

  // Publishes the faults that the schedule or a command has switched. Returns whether there were any.
  bool advance();

  // Tells waiting commands that the last change is now visible everywhere.
  void confirm();

  // The scenario's own changes, then those of its active faults.
  std::vector<const Changes*> active_changes() const;
  // In the order that they started.
  const std::vector<ActiveFault>& active_faults() const { return active_faults_; }

 private:
  void declare_processes(const Changes& changes);
  void follow_schedule(double seconds);
  std::vector<bool> wanted() const;
  void publish(const std::vector<bool>& wanted, bool first);

  Scenario scenario_;
  Shared& shared_;
  std::unique_ptr<Machine> baseline_ = std::make_unique<Machine>();
  std::vector<bool> active_;
  std::vector<ActiveFault> active_faults_;
  double scheduled_until_ = -1;
};

}  // namespace sim
