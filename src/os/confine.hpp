#pragma once

#include <cstddef>

namespace gpuvet::os {

#if defined(__SANITIZE_ADDRESS__)
inline constexpr bool is_sanitized = true;
#elif defined(__has_feature)
inline constexpr bool is_sanitized = __has_feature(address_sanitizer);
#else
inline constexpr bool is_sanitized = false;
#endif

struct Confinement {
  size_t memory_bytes;  // of address space, with the program itself and a stack for each thread; no limit under ASan
  unsigned cpu_seconds;
};

// For a child that is about to parse what a stranger sent. From then on this process can compute, start threads and
// use the descriptors that it has, but make no file longer. Most other system calls fail with EPERM. If it was root, it
// is nobody. It is killed when the thread that started it ends.
// Throws std::system_error, and must then not go on.
void confine(const Confinement& confinement);

}  // namespace gpuvet::os
