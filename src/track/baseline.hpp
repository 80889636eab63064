#pragma once

#include "track/lives.hpp"

namespace gpuvet::track {

// Learns a node's healthy shape. Its hardware and its settings are each learned only after they have shown no fault for
// as long as a finding takes to clear, so a fault that was there from the start never becomes normal.
class Learner {
 public:
  // `report` is concluded. Gives a baseline whenever one is due, though it may be the same as `known`.
  std::optional<Node> advance(const Report& report, const std::vector<Tracked>& lives, const Step& step,
                              const Node* known);

 private:
  double hardware_well_for_ = 0, settings_well_for_ = 0;
};

}  // namespace gpuvet::track
