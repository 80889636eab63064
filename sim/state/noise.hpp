// Noise as a pure function of time, so that every process and every run sees the same.
#pragma once

#include <cstdint>

namespace sim {

// Between -1 and 1, and unrelated to that of any other stream or step.
inline double random_at(std::uint32_t stream, std::int64_t step) {
  std::uint64_t bits = ((std::uint64_t{stream} << 40) + static_cast<std::uint64_t>(step)) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 32) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 29) * 0x9e3779b97f4a7c15;
  return static_cast<double>(static_cast<std::int64_t>(bits)) * 0x1p-63;
}

// A path from zero whose slope changes every second and stays between -1 and 1. Summing a random slope for each second
// would cost more as the run went on, so this joins random points instead. The slower layers keep the means of whole
// minutes about as uneven as that sum would.
inline double wander(std::uint32_t stream, double seconds) {
  struct Layer {
    double period, share;
  };
  constexpr Layer layers[] = {{1, 0.68}, {8, 0.24}, {64, 0.08}};
  double sum = 0;
  for (stream *= 4; const auto [period, share] : layers) {
    const double position = seconds / period;
    const auto step = static_cast<std::int64_t>(position);
    const double from = step == 0 ? 0 : random_at(stream, step), to = random_at(stream, step + 1);
    sum += (from + (to - from) * (position - static_cast<double>(step))) * period * share / 2;
    ++stream;
  }
  return sum;
}

}  // namespace sim
