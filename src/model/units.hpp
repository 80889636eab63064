#pragma once

// The base units in which metrics leave the program.

#include <utility>

#include "model/signals.hpp"

namespace gpuvet {

struct BaseUnit {
  std::string_view name;    // as Prometheus spells it
  std::string_view symbol;  // in UCUM, for OpenTelemetry
  double times = 1;
  double over = 1;  // 57 / 100 prints as 0.57, and 57 * 0.01 does not

  constexpr double of(double value) const { return value * times / over; }
};

// A unit that is not listed is its own base.
constexpr BaseUnit base_unit(const Signal& signal) {
  constexpr std::pair<std::string_view, BaseUnit> units[] = {
      {"bytes", {"bytes", "By"}},
      {"bytes_per_second", {"bytes_per_second", "By/s"}},
      {"celsius", {"celsius", "Cel"}},
      {"gigabits_per_second", {"bytes_per_second", "By/s", 1e9, 8}},
      {"gigatransfers_per_second", {"transfers_per_second", "{transfer}/s", 1e9}},
      {"joules", {"joules", "J"}},
      {"lanes", {"lanes", "{lane}"}},
      {"megahertz", {"hertz", "Hz", 1e6}},
      {"percent", {"ratio", "1", 1, 100}},
      {"ratio", {"ratio", "1"}},
      {"seconds", {"seconds", "s"}},
      {"watts", {"watts", "W"}},
  };
  for (const auto& [unit, base] : units) {
    if (unit == signal.unit) return base;
  }
  return {signal.unit, ""};
}

}  // namespace gpuvet
