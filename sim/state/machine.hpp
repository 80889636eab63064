// The simulated machine between two changes of fault. Plain data, so that it can live in shared memory.
#pragma once

#include <span>

#include "state/functions.hpp"
#include "state/properties.hpp"

namespace sim {

using Host = Record<property::host>;
using Link = Record<property::link>;
using PciDevice = Record<property::pci>;
using Port = Record<property::port>;
using Process = Record<property::process>;

template <class Item, int limit>
struct FixedList {
  static constexpr int capacity = limit;
  int size;
  std::array<Item, limit> items;

  Item& operator[](int index) { return items[index]; }
  const Item& operator[](int index) const { return items[index]; }
  Item* begin() { return items.data(); }
  Item* end() { return begin() + size; }
  const Item* begin() const { return items.data(); }
  const Item* end() const { return begin() + size; }
  int index_of(const Item& item) const { return static_cast<int>(&item - begin()); }
};

inline constexpr int max_gpus = 16;
inline constexpr int max_links = 18;

struct Gpu : Record<property::gpu> {
  std::array<Link, max_links> all_links;

  std::span<Link> links() { return {all_links.data(), static_cast<std::size_t>(number("link_count"))}; }
  std::span<const Link> links() const { return {all_links.data(), static_cast<std::size_t>(number("link_count"))}; }
  // Without persistence mode the driver tears a GPU down when its last user leaves.
  bool initialised() const { return is("persistence") || is("in_use"); }
};

// A percentage that GPM reports as a mean between two samples.
struct Activity {
  unsigned gpm_metric;
  Gpu::Key percent;
  Gpu::Key integral;
  double share_of_utilization;  // Unless set.
};

inline constexpr Activity activities[] = {{1, "utilization", "graphics_integral", 1},
                                          {2, "sm_activity", "sm_integral", 0.9},
                                          {3, "sm_occupancy", "occupancy_integral", 0.4},
                                          {5, "tensor_activity", "tensor_integral", 0.6},
                                          {10, "dram_activity", "dram_integral", 0.5}};

inline constexpr Port::Key port_traffic[] = {"port_xmit_data",   "port_rcv_data",  "port_xmit_packets",
                                             "port_rcv_packets", "port_xmit_wait", "rx_packets_phy",
                                             "tx_packets_phy",   "rx_bytes_phy",   "tx_bytes_phy"};

enum Architecture { volta = 5, turing = 6, ampere = 7, ada = 8, hopper = 9, blackwell = 10 };

// What some NVML calls do instead of answering at once.
struct CallRule {
  static constexpr int no_gpu = max_gpus;  // The bit of `targets` for calls that name no GPU.
  std::uint32_t targets;
  std::array<bool, function_count> applies_to;
  bool hang;
  bool crash;
  int error;
  double delay_ms;
};

struct Machine {
  Host host;
  FixedList<Gpu, max_gpus> gpus;
  FixedList<PciDevice, 256> devices;
  FixedList<Port, 40> ports;
  FixedList<Process, 64> processes;
  FixedList<CallRule, 64> call_rules;

  const PciDevice& device_of(const Gpu& gpu) const { return devices[gpu.number("pci")]; }
  const PciDevice& device_of(const Port& port) const { return devices[port.number("pci")]; }
  const PciDevice* parent_of(const PciDevice& device) const {
    return device.number("parent") < 0 ? nullptr : &devices[device.number("parent")];
  }
};

}  // namespace sim
