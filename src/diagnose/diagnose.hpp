#pragma once

#include "model/fleet.hpp"

namespace gpuvet::diagnose {

// In the order in which causes outrank each other.
const std::vector<RuleInfo>& rules();

// Gives findings and coverage, of the rules whose ids start with `only`.
Report run_rules(const Evidence& evidence, const Policy& policy, std::string_view only = "");
// Adds incidents, the matrices and the verdict, once it is known what is acknowledged.
void conclude(Report& report);

// Whether a live node's event no longer counts.
bool has_ended(const Node& node, const Event& event);
bool is_programs_fault(const Event& event);
// The event for a history. It must have a date.
Entry entry_of(const Node& node, const Event& event);

// Of an agent's concluded report. The shape alone is cheap.
uint32_t digest_shape(const Report& report);
Digest digest_of(const Report& report);
// A drift that one of the node's own findings shows too is that finding's.
bool shows_as_drift(const Finding& cause, const Finding& drift);
// From its nodes' findings.
void group_incidents(FleetView& fleet);

}  // namespace gpuvet::diagnose
