// The clocks as the process sees them, and the true one behind the preloaded library.
#pragma once

#include <dlfcn.h>
#include <gnu/lib-names.h>

#include <atomic>
#include <ctime>

namespace sim {

inline double to_seconds(const timespec& time) {
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

inline timespec to_timespec(double seconds) {
  const auto whole = static_cast<time_t>(seconds);
  return {whole, static_cast<long>((seconds - static_cast<double>(whole)) * 1e9)};
}

inline double clock_seconds(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return to_seconds(now);
}

// CLOCK_MONOTONIC from libc itself, so that every process agrees on it whatever it has preloaded.
inline double true_seconds() {
  using Reader = int (*)(clockid_t, timespec*);
  static std::atomic<Reader> reader;
  if (!reader.load()) reader = reinterpret_cast<Reader>(dlsym(dlopen(LIBC_SO, RTLD_LAZY), "clock_gettime"));
  timespec now{};
  reader.load()(CLOCK_MONOTONIC, &now);
  return to_seconds(now);
}

}  // namespace sim
