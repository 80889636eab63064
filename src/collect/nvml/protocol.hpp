#pragma once

// What the NVML child and its parent share. The parent writes a byte to ask for a sweep of some parts. The child
// answers with messages that each hold a piece of a node, and an empty one at the end.

#include <atomic>
#include <bitset>

#include "collect/messages.hpp"
#include "model/node.hpp"

namespace gpuvet::nvml {

inline constexpr std::string_view child_command = "nvml-child";
inline constexpr std::string_view without_attaching = "without-attaching";
inline constexpr int no_gpu = -1;

// A child's first sweep has all up to `settings`. Its samples keep the last readings of the parts that are left out.
namespace part {
enum : size_t {
  links,          // all that comes in one call for each GPU
  link_counters,  // those that take a call for each link
  load,
  processes,
  settings,
  activity,      // GPM, which gives averages since the last sweep
  pcie_traffic,  // without GPM; the driver watches for 20 ms a call
  events,        // from then on, Xids are sent as they happen
  count
};
}
using Parts = std::bitset<part::count>;

// The child announces each call here before it makes it. Shared memory costs no system call.
struct Announcement {
  std::atomic<int> calls;
  std::atomic<double> started;  // 0 between calls
  std::atomic<int> gpu;
  char call[64];
  std::atomic<double> spent[part::count];  // seconds, in the last sweep
  std::atomic<bool> subscribed;
};

// The child's other arguments name what not to call: "GPU:CALL", where either may be "*".

// One GPU's newest samples and its processes, and nothing that describes it.
void pack_samples(const Gpu& gpu, State listed, const std::vector<Process>& processes, collect::Packer& packer);
// Either that, or JSON.
Node read_piece(std::string_view message);

}  // namespace gpuvet::nvml
