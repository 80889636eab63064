#pragma once

#include <span>
#include <vector>

namespace gpuvet::collect {

// Seconds.
struct Pace {
  double cost = 0;  // of one read
  double usual = 1, longest = 10;
};

// Whole seconds between reads, so that all together take at most `budget` of the time, if their longest intervals
// allow. Cheap sources keep their usual pace, and the dear ones share what is left.
std::vector<double> intervals_within(double budget, std::span<const Pace> sources);

}  // namespace gpuvet::collect
