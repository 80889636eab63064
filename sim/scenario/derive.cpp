// The consequences of a scenario's settings.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "scenario/scenario.hpp"
#include "scenario/text.hpp"

namespace sim {
namespace {

void fill(Cell& cell, double value) {
  if (cell.value == automatic) cell.value = value;
}

void fill_text(Cell& cell, std::string_view text) {
  if (cell.text().empty()) cell = intern(text);
}

// Identifiers look random and are the same in every run.
std::uint64_t scramble(std::uint64_t seed) {
  seed = (seed + 1) * 0x9e3779b97f4a7c15;
  return (seed ^ seed >> 29) * 0xbf58476d1ce4e5b9;
}

// Both ends of a link show the lesser of what each can do and of what either was set to.
void train(Machine& machine, PciDevice::Key current, PciDevice::Key ceiling) {
  for (PciDevice& device : machine.devices) fill(device[current], device[ceiling].value);
  for (PciDevice& device : machine.devices) {
    if (device.number("parent") < 0) continue;
    PciDevice& port = machine.devices[device.number("parent")];
    if (faces_down(port)) {
      port[current].value = device[current].value = std::min(port[current].value, device[current].value);
    }
  }
}

void derive_devices(Machine& machine) {
  const std::vector<std::string> node_cpus = split(machine.host.text("node_cpus"));
  for (PciDevice& device : machine.devices) {
    const auto node = static_cast<std::size_t>(device.number("numa_node"));
    device["local_cpus"] = intern(node < node_cpus.size() ? node_cpus[node] : all_cpus(machine));
    fill(device["max_gen"], machine.host["pcie_gen"].value);
    if (const PciDevice* parent = machine.parent_of(device); parent && !parent->is("present")) device["present"] = {};
    if (device.number("gpu") >= 0) device["device"] = machine.gpus[device.number("gpu")]["device_id"];
    if (device.text("driver").starts_with("nvidia") && !machine.host.is("driver_loaded")) device["driver"] = {};
  }
  train(machine, "gen", "max_gen");
  train(machine, "width", "max_width");
}

void derive_process(Machine& machine, Process& process) {
  const int index = machine.processes.index_of(process);
  fill(process["pid"], 41200 + 100 * index);
  if (process.text("command").empty()) process["running"] = {};
  if (!process.is("running")) return;

  const PciDevice* first_gpu = nullptr;
  for (const int number : expand_ranges(process.text("gpus"))) {
    if (number >= machine.gpus.size) fail(std::string(process.text("name")), fmt::format("there is no GPU {}", number));
    Gpu& gpu = machine.gpus[number];
    process["gpu_mask"].value = process.number("gpu_mask") | 1 << number;
    gpu["in_use"].value = 1;
    gpu["memory_used_mib"].value += process["gpu_memory_mib"].value;
    if (!first_gpu) first_gpu = &machine.device_of(gpu);
  }

  fill_text(process["allowed_cpus"], process.text("cpus"));
  fill_text(process["allowed_cpus"], process.text("cpuset"));
  fill_text(process["allowed_cpus"], first_gpu ? std::string(first_gpu->text("local_cpus")) : all_cpus(machine));
  fill_text(process["cpuset"], all_cpus(machine));
  const std::vector<int> allowed = expand_ranges(process.text("allowed_cpus"));
  std::vector<int> cpus;
  for (std::size_t thread = 0; thread < std::min<std::size_t>(3, allowed.size()); ++thread) {
    cpus.push_back(allowed[(3 * static_cast<std::size_t>(index) + thread) % allowed.size()]);
  }
  fill_text(process["cpus"], fmt::to_string(fmt::join(cpus, ",")));

  // A few shared library pages sit on the other nodes even when placement is right.
  std::vector<int> memory(std::max<std::size_t>(1, split(machine.host.text("node_cpus")).size()), 96);
  memory[std::clamp<int>(first_gpu ? first_gpu->number("numa_node") : 0, 0, static_cast<int>(memory.size()) - 1)] =
      12288;
  fill_text(process["memory_mib"], fmt::to_string(fmt::join(memory, std::string_view(&list_separator, 1))));
}

void derive_identity(const Machine& machine, Gpu& gpu) {
  const int index = machine.gpus.index_of(gpu);
  const PciDevice& device = machine.device_of(gpu);
  const std::uint64_t high = scramble(gpu.count("device_id", 0) * max_gpus + index), low = scramble(high);
  fill_text(gpu["uuid"], fmt::format("GPU-{:08x}-{:04x}-{:04x}-{:04x}-{:012x}", high >> 32, high >> 16 & 0xffff,
                                     high & 0xffff, low >> 48, low & 0xffffffffffff));
  fill_text(gpu["serial"], fmt::format("165{:010}", high % 10'000'000'000));
  fill_text(gpu["cpu_affinity"], device.text("local_cpus"));
  fill_text(gpu["memory_affinity"], std::to_string(std::max(0, device.number("numa_node"))));
  fill(gpu["module_id"], index + 1);
  fill(gpu["ecc_pending"], gpu["ecc"].value);
  if (!device.is("present")) {
    gpu["visible"].value = 0;
    gpu["lost"].value = 1;
  }
}

void derive_load(Gpu& gpu, int index) {
  const double load = gpu["utilization"].value / 100;
  fill(gpu["power_limit_w"], gpu["default_power_limit_w"].value);
  fill(gpu["power_w"], gpu["power_limit_w"].value * (0.11 + 0.78 * load) + index);
  fill(gpu["temperature"], 30 + 32 * load + index % 5);
  fill(gpu["memory_temperature"], 35 + 32 * load + index % 3);
  fill(gpu["default_application_clock"], gpu["max_sm_clock"].value);
  fill(gpu["application_clock"], gpu["default_application_clock"].value);
  fill(gpu["sm_clock"], load > 0 ? gpu["max_sm_clock"].value : 345);
  fill(gpu["clock_reasons"], load > 0 ? 0 : 1);
  gpu["energy_mj"].rate = gpu["power_w"].value * 1000;
  for (const Activity& activity : activities) {
    fill(gpu[activity.percent], gpu["utilization"].value * activity.share_of_utilization);
    gpu[activity.integral].rate = gpu[activity.percent].value;
  }

  struct Reason {
    int bit;
    Gpu::Key time;
  };
  constexpr Reason reasons[] = {
      {0x4, "power_cap_ns"}, {0x20, "sw_thermal_ns"}, {0x40, "hw_thermal_ns"}, {0x80, "power_brake_ns"}};
  for (const auto& [bit, time] : reasons) {
    if (gpu.number("clock_reasons") & bit) gpu[time].rate = 1e9;
  }
}

void derive_links(Machine& machine, Gpu& gpu) {
  for (Link& link : gpu.links()) {
    bool connected = link.number("peer_switch") >= 0;
    if (const int peer = link.number("peer_gpu"); peer >= 0) {
      const Gpu& other = machine.gpus[peer];
      connected = !other.is("lost") && !other.is("mig") && other.all_links[link.number("peer_link")].is("state");
    }
    if (!connected || gpu.is("mig")) link["state"] = {};
    if (link.number("state") != 1) link["tx_bytes"].rate = link["rx_bytes"].rate = 0;
    if (link.is("state") && link.number("peer_switch") >= 0) ++gpu["switch_links"].value;
    fill(link["mbps"], gpu["nvlink_mbps"].value);
  }
}

void derive_fabric(const Host& host, Gpu& gpu) {
  constexpr int in_progress = 2, complete = 3;
  // In a Grace rack, Fabric Manager runs on the switch trays.
  const bool managed = host.is("fabric_manager") || gpu.is("c2c_links");
  fill(gpu["fabric_state"], gpu.text("switches").empty() ? 0 : managed ? complete : in_progress);

  constexpr int healthy = 1, unhealthy = 2, limited = 3;
  const int mask = gpu.number("fabric_health_mask");
  const auto is_true = [&](int shift) { return (mask >> shift & 3) == 1; };
  const bool broken = is_true(2) || is_true(4) || is_true(6) || (mask >> 8 & 0xf) > 1 || (mask >> 12 & 3) == 2;
  fill(gpu["fabric_health_summary"], mask == 0 ? 0 : broken ? unhealthy : is_true(0) ? limited : healthy);
}

void derive_port(const Machine& machine, Port& port) {
  const int index = machine.ports.index_of(port);
  const bool infiniband = port.text("link_layer") == "InfiniBand";
  const bool active = port.text("state").ends_with("ACTIVE");
  fill(port["lid"], !infiniband ? 0 : active ? 0x40 + index : 0xffff);
  fill(port["sm_lid"], infiniband && active ? 1 : 0);
  const PciDevice& device = machine.device_of(port);
  const std::string domain = device.is("domain") ? fmt::format("P{}", device.number("domain")) : "";
  port["interface"] = intern(fmt::format("{}{}p{}s{}f{}", infiniband ? "ib" : "en", domain, device.number("bus"),
                                         device.number("slot"), device.number("function")));
  if (active) return;
  for (const Port::Key key : port_traffic) port[key].rate = 0;
  port["rx_bits_phy"].rate = port["rx_corrected_bits_phy"].rate = 0;
}

}  // namespace

std::string all_cpus(const Machine& machine) {
  int last = 0;
  for (const std::string& cpus : split(machine.host.text("node_cpus"))) {
    for (const int cpu : expand_ranges(cpus)) last = std::max(last, cpu);
  }
  return fmt::format("0-{}", last);
}

void derive(Machine& machine) {
  machine.host["driver_branch"].value = std::atoi(std::string(machine.host.text("driver_version")).c_str());
  derive_devices(machine);
  for (Process& process : machine.processes) derive_process(machine, process);
  for (Gpu& gpu : machine.gpus) {
    derive_identity(machine, gpu);
    derive_load(gpu, machine.gpus.index_of(gpu));
    derive_fabric(machine.host, gpu);
  }
  for (Gpu& gpu : machine.gpus) derive_links(machine, gpu);
  for (Port& port : machine.ports) derive_port(machine, port);
  add_noise(machine);
}

}  // namespace sim
