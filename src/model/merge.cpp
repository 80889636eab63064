// Joins partial evidence: GPUs by UUID, else by PCI address, else by nvidia-smi's index.

#include <algorithm>
#include <iterator>

#include "model/node.hpp"
#include "model/text.hpp"

namespace gpuvet {
namespace {

template <class Value>
void fill(Value& value, Value& other) {
  if constexpr (requires { value.has_value(); }) {
    if (!value) value = std::move(other);
  } else if constexpr (requires { value.empty(); }) {
    if (value.empty()) value = std::move(other);
  } else if constexpr (std::same_as<Value, Source>) {
    if (value.path.empty()) value = std::move(other);
  } else {
    if (value == Value{}) value = std::move(other);
  }
}

// Gives `known` each of these members that it lacks.
template <class Whole, class... Values>
void fill(Whole& known, Whole& other, Values Whole::*... members) {
  (fill(known.*members, other.*members), ...);
}

template <class Item>
void append(std::vector<Item>& items, std::vector<Item>& more) {
  items.insert(items.end(), std::make_move_iterator(more.begin()), std::make_move_iterator(more.end()));
}

// An earlier capture gives its counters. Its other readings are history, and would dilute the present ones.
template <Scope scope>
void forget_past_states(Window<scope>& window) {
  constexpr double same_moment = 60;
  for (size_t i = 0; i < signals_of(scope).size(); ++i) {
    if (signals_of(scope)[i].kind == Kind::counter) continue;
    std::optional<Moment> newest;
    for (auto sample = window.samples.rbegin(); sample != window.samples.rend(); ++sample) {
      if (sample->readings[i].state == State::not_seen || sample->time.clock == Clock::unknown) continue;
      if (!newest) newest = sample->time;
      if (newest->since(sample->time) > same_moment) sample->readings[i] = {};
    }
  }
}

template <Scope scope>
void merge(Window<scope>& window, Window<scope>& more) {
  for (Sample<scope>& sample : more.samples) {
    const auto later = [&](const Sample<scope>& other) { return other.time.since(sample.time).value_or(0) > 0; };
    const auto at = std::ranges::find_if(window.samples, later);
    window.samples.insert(at, std::move(sample));
  }
}

// Merges each of `more` into the item that is the same, or adds it.
template <class Item, class Same, class Merge>
void merge_each(std::vector<Item>& items, std::vector<Item>& more, Same same, Merge merge_one) {
  const auto known_before = std::ssize(items);  // those of one list are distinct, however alike
  for (Item& item : more) {
    const auto end = items.begin() + known_before;
    const auto known = std::find_if(items.begin(), end, [&](const Item& other) { return same(item, other); });
    known == end ? items.push_back(std::move(item)) : merge_one(*known, item);
  }
}

void merge(Driver& driver, Driver& more) {
  if (!more.error.empty()) {
    driver.state = more.state;
    driver.error = more.error;
    driver.source = more.source;
  }
  fill(driver, more, &Driver::state, &Driver::version, &Driver::cuda_version, &Driver::loaded, &Driver::open_module,
       &Driver::nvlink_disabled, &Driver::gpu_count);
}

void merge(Host& host, Host& more) {
  fill(host, more, &Host::kernel, &Host::product, &Host::distribution, &Host::cpu, &Host::uptime, &Host::boot,
       &Host::peermem, &Host::dmabuf, &Host::gdrdrv, &Host::fabric_manager_running, &Host::manages_nvswitches,
       &Host::locked_memory, &Host::shared_memory);
  host.machine = std::max(host.machine, more.machine);  // one sign of a hypervisor is enough
  append(host.earlier_boots, more.earlier_boots);
  merge_each(
      host.numa, more.numa, [](const NumaNode& a, const NumaNode& b) { return a.id == b.id; },
      [](NumaNode& a, NumaNode& b) {
        fill(a, b, &NumaNode::cpus, &NumaNode::socket, &NumaNode::memory_bytes, &NumaNode::distances);
      });
}

void merge(Nccl& nccl, Nccl& more) {
  const bool both_list = !nccl.rdma_devices.empty() && !more.rdma_devices.empty();
  nccl.devices_vary = nccl.devices_vary || more.devices_vary || (both_list && nccl.rdma_devices != more.rdma_devices);
  fill(nccl, more, &Nccl::logged, &Nccl::version, &Nccl::network, &Nccl::network_source, &Nccl::provider,
       &Nccl::rdma_devices, &Nccl::socket_interfaces, &Nccl::interfaces_source, &Nccl::nets, &Nccl::topology_source);
  if (more.most_ranks > nccl.most_ranks) nccl.ranks.clear();
  if (more.most_ranks >= nccl.most_ranks) nccl.ranks.merge(more.ranks);
  nccl.most_ranks = std::max(nccl.most_ranks, more.most_ranks);
  nccl.most_nodes = std::max(nccl.most_nodes, more.most_nodes);
  for (const GpuRef& gpu : more.gpus) add_once(nccl.gpus, gpu);
  append(nccl.connections, more.connections);
  append(nccl.widths, more.widths);
  append(nccl.rings, more.rings);
}

void merge(Port& port, Port& more) {
  fill(port, more, &Port::pci, &Port::interface, &Port::board, &Port::chip, &Port::firmware, &Port::system_guid,
       &Port::infiniband, &Port::source);
  merge(port.signals, more.signals);
  forget_past_states(port.signals);
}

void merge(PciDevice& device, PciDevice& more) {
  fill(device, more, &PciDevice::role, &PciDevice::device_id, &PciDevice::model, &PciDevice::parent,
       &PciDevice::root_complex, &PciDevice::driver, &PciDevice::numa_node, &PciDevice::iommu,
       &PciDevice::virtual_function, &PciDevice::off_the_bus, &PciDevice::source);
  merge(device.signals, more.signals);
  forget_past_states(device.signals);
}

void merge_devices(Node& node, Node& more) {
  if (!more.pci.devices.empty()) {
    node.pci.numa_seen = more.pci.numa_seen || (node.pci.numa_seen && !node.pci.devices.empty());
  }
  merge_each(node.gpus, more.gpus, same_gpu, [](Gpu& a, Gpu& b) { gpuvet::merge(a, std::move(b)); });
  merge_each(node.ports, more.ports, same_port, [](Port& a, Port& b) { merge(a, b); });
  merge_each(
      node.pci.devices, more.pci.devices, [](const PciDevice& a, const PciDevice& b) { return a.address == b.address; },
      [](PciDevice& a, PciDevice& b) { merge(a, b); });
  std::ranges::sort(node.pci.devices, {}, &PciDevice::address);
}

void merge_saved(Node& node, Node more) {
  if (node.name.empty() || (node.labelled && !more.name.empty() && !more.labelled)) {
    node.name = more.name;
    node.labelled = more.labelled;
  }
  fill(node, more, &Node::borrows, &Node::nics, &Node::processes, &Node::nccl_view);
  fill(node.seen, more.seen, &Seen::pci, &Seen::numa, &Seen::ports, &Seen::diagnostic, &Seen::manager_log);
  node.seen.log = std::max(node.seen.log, more.seen.log);
  merge(node.driver, more.driver);
  merge(node.host, more.host);
  merge(node.nccl, more.nccl);
  merge_devices(node, more);
  merge_each(
      node.pairs, more.pairs, [](const Pair& a, const Pair& b) { return a.a == b.a && a.b == b.b; },
      [](Pair& a, Pair& b) {
        if (!a.route.known()) std::tie(a.route, a.source) = std::tie(b.route, b.source);
        a.p2p = std::max(a.p2p, b.p2p);
      });
  append(node.pci.unplaced, more.pci.unplaced);
  append(node.events, more.events);
  append(node.notices, more.notices);
  append(node.settings, more.settings);
  append(node.collectives, more.collectives);
  append(node.copies, more.copies);
  append(node.ranks, more.ranks);
}

template <class Item, class Same, class Then>
void add_counters(std::vector<Item>& items, std::vector<Item>& earlier, Same same, Then then) {
  for (Item& item : items) {
    const auto past = std::ranges::find_if(earlier, [&](const Item& other) { return same(item, other); });
    if (past == earlier.end()) continue;
    for (auto& sample : past->signals.samples) sample.keep_counters();
    merge(item.signals, past->signals);
    then(item, *past);
  }
}

}  // namespace

bool same_gpu(const Gpu& a, const Gpu& b) {
  if (a.pci && b.pci) return a.pci == b.pci;
  if (a.uuid && b.uuid) return a.uuid == b.uuid;
  return a.index && a.index == b.index;
}

bool same_port(const Port& a, const Port& b) { return a.adapter == b.adapter && a.number == b.number; }

bool same_boot(const Node& a, const Node& b) { return !a.host.boot_id.empty() && a.host.boot_id == b.host.boot_id; }

void merge(Gpu& gpu, Gpu newer) {
  // The plain table cuts long names short.
  if (gpu.model.ends_with("...") && !newer.model.empty()) gpu.model.clear();
  fill(gpu, newer, &Gpu::index, &Gpu::uuid, &Gpu::pci, &Gpu::device_id, &Gpu::module, &Gpu::model, &Gpu::serial,
       &Gpu::vbios, &Gpu::inforom, &Gpu::fabric_cluster, &Gpu::access, &Gpu::cpu_affinity, &Gpu::memory_affinity,
       &Gpu::own_numa_node, &Gpu::source);
  const bool is_capture = !newer.signals.samples.empty() && !newer.signals.samples[0].path.empty();
  merge(gpu.signals, newer.signals);
  if (is_capture) forget_past_states(gpu.signals);
  merge_each(
      gpu.links, newer.links, [](const NvLink& a, const NvLink& b) { return a.index == b.index; },
      [](NvLink& a, NvLink& b) {
        fill(a, b, &NvLink::remote, &NvLink::remote_pci);
        merge(a.signals, b.signals);
      });
}

void add_earlier_counters(Node& node, Node earlier) {
  if (!same_boot(node, earlier) || node.time.since(earlier.time).value_or(0) <= 0) return;
  const auto nothing_more = [](auto&, auto&) {};
  add_counters(node.gpus, earlier.gpus, same_gpu, [&](Gpu& gpu, Gpu& past) {
    add_counters(gpu.links, past.links, [](auto& a, auto& b) { return a.index == b.index; }, nothing_more);
  });
  add_counters(node.ports, earlier.ports, same_port, nothing_more);
  add_counters(
      node.pci.devices, earlier.pci.devices, [](auto& a, auto& b) { return a.address == b.address; }, nothing_more);
}

void merge(Node& node, Node more) {
  if (more.live && (!node.live || more.time.since(node.time) > 0)) std::swap(node, more);
  node.live&& more.live ? add_earlier_counters(node, std::move(more)) : merge_saved(node, std::move(more));
}

}  // namespace gpuvet
