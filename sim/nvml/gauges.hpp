// The readings that noise moves, kept within what a GPU can show.
#pragma once

#include <cmath>

#include "nvml/call.hpp"

namespace sim::nvml {

inline int temperature(const View& view, Gpu::Key sensor) {
  return static_cast<int>(view.gpu[sensor].gauge(view.seconds));
}

inline double power_watts(const View& view) {
  const Cell& power = view.gpu["power_w"];
  return std::min(power.gauge(view.seconds), std::max(power.value, view.gpu["power_limit_w"].value));
}

inline unsigned utilization_percent(const View& view) {
  return static_cast<unsigned>(std::clamp(view.gpu["utilization"].gauge(view.seconds), 0.0, 100.0));
}

// The clock only dips, and by whole steps.
inline int sm_clock_mhz(const View& view) {
  constexpr int step = 15;
  const Cell& clock = view.gpu["sm_clock"];
  return view.gpu.number("sm_clock") -
         step * static_cast<int>(std::abs(clock.gauge(view.seconds) - clock.value) / step);
}

}  // namespace sim::nvml
