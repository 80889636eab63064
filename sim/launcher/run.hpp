#pragma once

#include "scenario/scenario.hpp"

namespace sim {

// Runs a null-terminated command on the scenario's machine and returns its exit status, as a shell would.
// Its time passes `speed` times as fast.
int run(Scenario scenario, int speed, char** command);

}  // namespace sim
