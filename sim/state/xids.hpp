// The latest Xids, numbered from the start of the run. The launcher writes them and every NVML client may read them.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

namespace sim {

struct alignas(8) Xid {
  int gpu;
  unsigned code;
};

struct XidRing {
  static constexpr std::uint64_t capacity = 1 << 17;
  std::atomic<std::uint64_t> count;
  std::array<std::atomic<Xid>, capacity> slots;
  static_assert(std::atomic<Xid>::is_always_lock_free);

  void push(Xid xid) {
    slots[count % capacity] = xid;
    ++count;
  }

  // Empty if that one has been overwritten.
  std::optional<Xid> at(std::uint64_t number) const {
    const Xid xid = slots[number % capacity];
    return count - number < capacity ? std::optional(xid) : std::nullopt;
  }
};

}  // namespace sim
