#pragma once

namespace gpuvet::os {

// For a process that will run for months: gives back the code and the heap that only starting needed. What is used
// again comes back by itself.
void shed_start_up();

}  // namespace gpuvet::os
