// Lets processes sleep until another has changed the shared state.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdint>

#include "state/clock.hpp"

namespace sim {

struct Bell {
  std::atomic<std::uint32_t> rings;

  void ring() {
    ++rings;
    syscall(SYS_futex, &rings, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
  }

  // `heard` is `rings` from before the caller last looked at the state. Returns false if a signal cut the wait short.
  bool wait(std::uint32_t heard, double true_timeout) const {
    const timespec timeout = to_timespec(true_timeout);
    return syscall(SYS_futex, &rings, FUTEX_WAIT, heard, &timeout, nullptr, 0) == 0 || errno != EINTR;
  }
};

}  // namespace sim
