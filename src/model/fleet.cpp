#include "model/fleet.hpp"

namespace gpuvet {

NodeState FleetNode::state() const {
  if (silent) return NodeState::silent;
  NodeState worst = digest->verdict == Verdict::unknown ? NodeState::unknown : NodeState::ok;
  for (const Finding& finding : findings) {
    if (!finding.needs_action()) continue;
    worst = std::max(worst, finding.severity == Severity::critical ? NodeState::critical : NodeState::warning);
  }
  return worst;
}

bool Incident::needs_action() const { return std::ranges::any_of(findings, &Finding::needs_action); }

}  // namespace gpuvet
