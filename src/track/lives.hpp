#pragma once

// A finding's life. These are pure steps: time comes in as a value.

#include "model/fleet.hpp"

namespace gpuvet::track {

// Seconds.
struct Timing {
  double open_after = 10, clear_after = 300;
};

struct Step {
  double wall = 0, steady = 0;
  double elapsed = 0;  // since the last sample; 0 if this step has no new one
  Timing timing;
  const std::optional<Silence>& silence;

  bool silences(const std::string& rule) const {
    return silence && (silence->rules.empty() || has(silence->rules, rule));
  }
};

// Takes in what the rules see now, and gives what opened, changed or cleared. New failures are added to `failures`.
std::vector<Entry> advance(std::vector<Tracked>& lives, const Report& seen, const Step& step,
                           std::vector<Failure>& failures);

// After a planned reboot: what opened on an idle node just before the agent was stopped was the shutdown's doing.
std::vector<Entry> forget_shutdown(double stopped, double now, std::vector<Tracked>& lives,
                                   std::vector<Failure>& failures);

// Makes the report's warnings and criticals those that are open. Info findings have no life, and stay.
void show_open(const std::vector<Tracked>& lives, const Step& step, Report& report);

// The alerts that fire now, from those that did and the concluded report. True if they differ in more than evidence.
bool update_alerts(std::vector<Firing>& alerts, const Report& report, double wall);
bool update_alerts(std::vector<Firing>& alerts, const FleetView& fleet);

}  // namespace gpuvet::track
