#include "model/node.hpp"

#include <algorithm>

#include "model/text.hpp"

namespace gpuvet {
namespace {

template <class Item, class Test>
const Item* first(const std::vector<Item>& items, Test test) {
  const auto found = std::ranges::find_if(items, test);
  return found == items.end() ? nullptr : &*found;
}

}  // namespace

const Gpu* Node::gpu(int index) const {
  return first(gpus, [&](const Gpu& each) { return each.index == index; });
}

const Gpu* Node::gpu_at(const std::optional<PciAddress>& address) const {
  return first(gpus, [&](const Gpu& each) { return address && each.pci && each.pci->same_slot(*address); });
}

const Gpu* Node::gpu(const GpuRef& named) const {
  if (const Gpu* at_address = gpu_at(named.pci)) return at_address;
  const Gpu* numbered = named.index ? gpu(*named.index) : nullptr;
  return numbered && !(numbered->pci && named.pci) ? numbered : nullptr;
}

const Port* Node::port(std::string_view adapter) const {
  return first(ports, [&](const Port& each) { return each.adapter.name() == adapter; });
}

const Notice* Node::notice(NoticeKind kind) const {
  return first(notices, [&](const Notice& each) { return each.kind == kind; });
}

const Port* Node::port_at(const std::optional<PciAddress>& address) const {
  return first(ports, [&](const Port& each) { return address && each.pci == address; });
}

const Pair* Node::pair(int a, int b) const {
  return first(pairs, [&](const Pair& each) { return each.a == std::min(a, b) && each.b == std::max(a, b); });
}

Path Node::path(const Gpu& gpu, const Port& port) const {
  // A live node's matrix is of the same tree, and quicker to ask.
  if (const Path known = live ? path(gpu, port.name()) : Path::unknown; known != Path::unknown) return known;
  const PciDevice *from = pci.find(gpu.pci), *to = pci.find(port.pci);
  const Path on_bus = from && to ? pci.path_between(*from, *to) : Path::unknown;
  return on_bus != Path::unknown || live ? on_bus : path(gpu, port.adapter.name());
}

Path Node::path(const Gpu& gpu, std::string_view nic) const {
  const NicRoutes* row = first(nics, [&](const NicRoutes& each) { return each.nic == nic; });
  const auto column = static_cast<size_t>(gpu.index.value_or(-1));
  return row && column < row->to_gpu.size() ? row->to_gpu[column] : Path::unknown;
}

const Node* Evidence::baseline_of(const Node& node) const {
  if (baselines.size() == 1) return baselines.data();
  return first(baselines, [&](const Node& each) { return each.name == node.name; });
}

IdSet Node::job_gpus(const Gpu& gpu) const {
  std::vector<std::string> jobs;
  for (const Process& process : processes) {
    if (gpu.index && process.gpus.contains(*gpu.index)) add_once(jobs, process.job());
  }
  IdSet shared;
  for (const Process& process : processes) {
    if (has(jobs, process.job())) shared.insert(process.gpus);
  }
  return shared;
}

std::string Node::part_at(const std::optional<PciAddress>& address) const {
  if (const Gpu* gpu = gpu_at(address)) {
    const bool has_serial = gpu->serial.find_first_of("123456789") != std::string::npos;
    return has_serial ? "serial number " + gpu->serial : gpu->uuid ? gpu->uuid->name() : "";
  }
  const Port* port = port_at(address);
  return port && !port->system_guid.empty()
             ? fmt::format("GUID {}, function {}", port->system_guid, port->pci->function)
             : "";
}

IdSet Node::local_nodes(const Gpu& gpu) const {
  // NVML cuts its CPU affinity down to the caller's cpuset, so whole nodes are the safer unit.
  const PciDevice* device = pci.find(gpu.pci);
  IdSet local;
  for (const NumaNode& numa : host.numa) {
    const bool near = gpu.memory_affinity.contains(numa.id) || !numa.cpus.within(gpu.cpu_affinity).empty() ||
                      (device && device->numa_node == numa.id);
    if (near && !numa.cpus.empty()) local.insert(numa.id);
  }
  return local;
}

}  // namespace gpuvet
