#pragma once

#include "model/watch.hpp"

namespace gpuvet::diagnose {

// In the order in which causes outrank each other.
const std::vector<RuleInfo>& rules();

// Gives findings and coverage.
Report run_rules(const Evidence& evidence, const Policy& policy);
// Adds incidents, the matrices and the verdict, once it is known what is acknowledged.
void conclude(Report& report);

// Whether a live node's event no longer counts.
bool has_ended(const Node& node, const Event& event);
bool is_programs_fault(const Event& event);
// The event for a history. It must have a date.
Entry entry_of(const Node& node, const Event& event);

}  // namespace gpuvet::diagnose
