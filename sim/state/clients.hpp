// Who holds NVML. Each client locks one byte of the state file, which the kernel frees as it would a device file.
#pragma once

#include "state/shared.hpp"

namespace sim {

inline constexpr int max_clients = 1024;

inline flock client_lock(int slot) { return {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = slot, .l_len = 1}; }

// The process counts as a client until it closes the returned descriptor.
inline int become_client() {
  const int file = open_state(std::getenv(state_variable));
  for (int slot = 0; file >= 0 && slot < max_clients; ++slot) {
    if (flock lock = client_lock(slot); fcntl(file, F_OFD_SETLK, &lock) == 0) break;
  }
  return file;
}

inline int count_clients() {
  const int file = open_state(std::getenv(state_variable));
  if (file < 0) return 0;
  int count = 0;
  for (int slot = 0; slot < max_clients; ++slot) {
    if (flock lock = client_lock(slot); fcntl(file, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK) ++count;
  }
  close(file);
  return count;
}

}  // namespace sim
