#include "model/pci.hpp"

#include <algorithm>
#include <cmath>

#include "model/text.hpp"

namespace gpuvet {

const PciDevice* PciTree::find(const std::optional<PciAddress>& address) const {
  if (!address) return nullptr;
  const auto found = std::ranges::lower_bound(devices, *address, {}, &PciDevice::address);
  return found != devices.end() && found->address == *address ? &*found : nullptr;
}

std::vector<const PciDevice*> PciTree::with_role(PciRole role) const {
  std::vector<const PciDevice*> found;
  for (const PciDevice& device : devices) {
    if (device.role == role) found.push_back(&device);
  }
  return found;
}

std::vector<const PciDevice*> PciTree::chain(const PciDevice& device) const {
  constexpr size_t deepest = 32;  // ends a loop in a damaged snapshot
  std::vector<const PciDevice*> hops;
  hops.reserve(8);
  for (const PciDevice* hop = &device; hop && hops.size() < deepest; hop = find(hop->parent)) hops.push_back(hop);
  std::ranges::reverse(hops);
  return hops;
}

bool PciTree::leads_to(const PciDevice& device, const PciDevice& end) const {
  return device.root_complex == end.root_complex && has(chain(end), &device);
}

std::vector<const PciDevice*> PciTree::bridges_between(const PciDevice& a, const PciDevice& b) const {
  const auto above_a = chain(a), above_b = chain(b);
  const auto [from_a, from_b] = std::ranges::mismatch(above_a, above_b);
  if (from_a == above_a.begin() || from_a == above_a.end() || from_b == above_b.end()) return {};
  std::vector<const PciDevice*> bridges(from_a, above_a.end() - 1);
  bridges.insert(bridges.end(), from_b, above_b.end() - 1);
  return bridges;
}

Path PciTree::path_between(const PciDevice& a, const PciDevice& b) const {
  if (a.root_complex.empty() || b.root_complex.empty()) return Path::unknown;
  if (a.root_complex != b.root_complex) {
    if (!numa_seen && !(a.numa_node && b.numa_node)) return Path::unknown;
    return a.numa_node == b.numa_node ? Path::NODE : Path::SYS;
  }
  if (chain(a).front() != chain(b).front()) return Path::PHB;
  // One switch is two bridges: the downstream port above each device.
  return bridges_between(a, b).size() <= 2 ? Path::PIX : Path::PXB;
}

bool PciTree::translates_dma() const {
  return std::ranges::count(devices, IommuMode::translated, &PciDevice::iommu) > 0;
}

bool PciTree::wired() const {
  return !devices.empty() && std::ranges::none_of(devices, [](const PciDevice& device) {
    return device.role == PciRole::gpu && device.root_complex.empty();
  }) && std::ranges::any_of(devices, [](const PciDevice& device) { return !device.root_complex.empty(); });
}

double pcie_speed_of(double generation) { return generation < 3 ? 2.5 * generation : std::exp2(generation); }

int pcie_generation_of(double speed) { return static_cast<int>(speed < 8 ? speed / 2.5 : std::log2(speed)); }

}  // namespace gpuvet
