#pragma once

// Which cells of the matrix a finding's mark falls on.

#include "model/report.hpp"

namespace gpuvet {

inline bool covers(const Mark& mark, const Pair& pair) {
  if (!mark.nic.empty() || !mark.gpu || !pair.has(*mark.gpu) || (mark.peer && !pair.has(*mark.peer))) return false;
  return mark.over == Mark::Over::any || (mark.over == Mark::Over::nvlink) == (pair.route.nvlinks > 0);
}

inline bool covers(const Mark& mark, const std::string& nic, int gpu) {
  if (mark.peer || mark.over == Mark::Over::nvlink || (!mark.gpu && mark.nic.empty())) return false;
  return (mark.nic.empty() || mark.nic == nic) && mark.gpu.value_or(gpu) == gpu;
}

}  // namespace gpuvet
