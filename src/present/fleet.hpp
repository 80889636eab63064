#pragma once

#include "model/fleet.hpp"

namespace gpuvet::present {

// All of the JSON object but its time, which is left to go last: the rest says whether anything has changed.
std::string fleet_json_head(const FleetView& fleet);
std::string fleet_json_tail(const FleetView& fleet);
std::string fleet_summary(const FleetView& fleet);
std::string fleet_metrics(const FleetView& fleet, const std::vector<SourceStatus>& sources);

}  // namespace gpuvet::present
