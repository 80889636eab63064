#pragma once

// A hub's reports, as JSON. These throw NoRecord or store::Error.

#include "hub/fleet.hpp"

namespace gpuvet::hub {

// Its newest samples in the store, with the findings that are open.
std::string node_report(const FleetNode& node, const store::FleetHistory& history, const Policy& policy);
std::string past_report(const std::string& node, double time, const store::FleetHistory& history, const Policy& policy);
// The findings of all nodes, and the nodes that have any, without their samples.
std::string fleet_report(const FleetView& view);

}  // namespace gpuvet::hub
