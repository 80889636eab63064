// The memory that all processes of a run share. The launcher alone writes the machine.
#pragma once

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>

#include "state/bell.hpp"
#include "state/clock.hpp"
#include "state/machine.hpp"
#include "state/xids.hpp"

namespace sim {

inline constexpr const char* state_variable = "SIM_STATE";

struct FaultSwitch {
  Cell name;
  std::atomic<bool> wanted;
  std::atomic<bool> active;  // Follows `wanted` once NVML and the host tree both show the change.
};

struct Shared {
  double started_at;  // By the true clock.
  int speed;
  std::atomic<std::int64_t> clock_step_ns;
  std::atomic<std::uint32_t> driver_unloads;
  Bell news;  // Rings for a new machine, a confirmed fault, an Xid and the end of the run.
  std::atomic<bool> finished;
  std::atomic<std::uint32_t> revision;  // Odd while the machine is being replaced.
  std::array<std::atomic<std::uint64_t>, function_count> calls;
  std::atomic<std::uint64_t> field_entries;
  FixedList<FaultSwitch, 64> faults;
  Machine machine;
  XidRing xids;
  std::array<char, 1 << 20> texts;

  double seconds() const { return (true_seconds() - started_at) * speed; }

  // Runs `reader(machine, seconds)`, again if the machine changed under it, so that no counter is seen to go back.
  template <class Reader>
  auto read(Reader reader) const {
    for (;; sched_yield()) {
      const auto before = revision.load();
      if (before % 2 != 0) continue;
      const auto result = reader(machine, seconds());
      std::atomic_thread_fence(std::memory_order_acquire);
      if (revision.load() == before) return result;
    }
  }
};

inline int open_state(const char* path) { return path ? open(path, O_RDWR | O_CLOEXEC) : -1; }

// Returns null unless `path` is a state file made by this build.
inline Shared* map_shared(const char* path) {
  const int file = open_state(path);
  if (file < 0) return nullptr;
  const bool fits = lseek(file, 0, SEEK_END) == sizeof(Shared);
  void* memory = fits ? mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : MAP_FAILED;
  close(file);
  if (memory == MAP_FAILED) return nullptr;
  auto* shared = static_cast<Shared*>(memory);
  text_pool = shared->texts.data();
  return shared;
}

// The run that this process is inside, or null. Mapped on first use.
inline Shared* current_run() {
  static std::atomic<Shared*> run;
  if (!run.load()) run = map_shared(std::getenv(state_variable));
  return run;
}

}  // namespace sim
