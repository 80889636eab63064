#include "diagnose/fleet.hpp"

#include <cmath>

#include "diagnose/bandwidth.hpp"
#include "diagnose/rule.hpp"

namespace gpuvet::diagnose {
namespace {

using Traits = std::map<std::string, Trait>;

// "6 x NV18 and 1 x SYS"; or just the value, if `plain` and all are alike.
template <class Items, class Describe>
void add_tally(Traits& traits, const std::string& name, const Items& items, Describe describe, bool plain = false) {
  std::map<std::string, int> counts;
  for (const auto& item : items) {
    const std::string value = describe(item);
    if (value.empty()) return;
    ++counts[value];
  }
  std::vector<std::string> parts;
  for (const auto& [value, count] : counts) parts.push_back(plain ? value : fmt::format("{} x {}", count, value));
  if (!parts.empty()) traits[name] = {listed(parts)};
}

void add_software(Traits& traits, const Node& node) {
  const auto add = [&](const char* name, const std::string& value, Severity severity = Severity::warning) {
    if (!value.empty()) traits[name] = {value, {}, severity};
  };
  const auto add_flag = [&](const char* name, std::optional<bool> on) {
    if (on) traits[name] = {*on ? name : ""};
  };
  add("driver", node.driver.version);
  add("NCCL", node.nccl.version);
  add("kernel", node.host.kernel, Severity::info);
  add_flag("nvidia-peermem", node.host.peermem);
  add_flag("gdrdrv", node.host.gdrdrv);
  add_flag("the open kernel module", node.driver.open_module);
  add_flag("protected PCIe", node.driver.protected_pcie);
  if (!node.host.boot) return;
  for (const std::string_view key : Boot::kept_keys) {
    std::vector<std::string> flags;
    std::ranges::copy_if(node.host.boot->flags, std::back_inserter(flags),
                         [&](const std::string& flag) { return before(flag, "=") == key; });
    std::ranges::sort(flags);
    flags.erase(std::unique(flags.begin(), flags.end()), flags.end());
    traits[fmt::format("boot flag {}", key)] = {flags.empty() ? "" : fmt::format("`{}`", join(flags, " ")),
                                                node.host.boot->source};
  }
}

void add_hardware(Traits& traits, const Node& node, const std::string& where) {
  const auto number = [](const Reading& reading, std::string_view unit) {
    return reading.known() ? fmt::format("{}{}", reading.value, unit) : "";
  };
  add_tally(traits, "VBIOS", node.gpus, [](const Gpu& gpu) { return gpu.vbios; }, true);
  add_tally(
      traits, "power limit", node.gpus, [&](const Gpu& gpu) { return number(gpu.signals["power_limit"], " W"); }, true);
  add_tally(
      traits, "ECC", node.gpus,
      [](const Gpu& gpu) {
        return !gpu.signals["ecc_mode"].known() ? "" : gpu.signals["ecc_mode"].zero() ? "off" : "on";
      },
      true);
  // Idle desktop cards narrow their links.
  add_tally(
      traits, "PCIe width", node.gpus,
      [&](const Gpu& gpu) { return platform_of(gpu).data_centre ? number(gpu.signals["pcie_width"], " lanes") : ""; },
      true);
  if (node.host.cpu_nodes() > 0) traits["NUMA nodes" + where] = {std::to_string(node.host.cpu_nodes())};

  // A job may be given some of the GPUs, and MIG turns their links off.
  const bool is_whole = !node.host.container && !node.host.devices_restricted &&
                        std::ranges::none_of(node.gpus, [](const Gpu& gpu) { return gpu.signals["mig"].positive(); });
  if (is_whole && node.driver.gpu_count) traits["GPUs"] = {std::to_string(*node.driver.gpu_count)};
  // A bare list may be cut off, or of a job's share, but hardly ever at all but one.
  const bool is_list = !node.name.empty() && !node.gpus.empty() &&
                       std::ranges::all_of(node.gpus, [](const Gpu& gpu) { return gpu.uuid && gpu.index; });
  if (is_whole && is_list) {
    traits.try_emplace(
        "GPUs",
        Trait{std::to_string(node.gpus.size()), {}, node.gpus.size() % 8 == 7 ? Severity::warning : Severity::info});
  }
  if (is_whole && (node.driver.gpu_count || !where.empty())) {
    add_tally(traits, "GPU routes" + where, node.pairs, [&](const Pair& pair) {
      return pair.route.known() && (!pair.pcie_only || !where.empty()) ? pair.route.name() : "";
    });
    add_tally(traits, "nearest adapters" + where, node.gpus, [&](const Gpu& gpu) {
      Path nearest = Path::unknown;
      for (const NicRoutes& row : node.nics) nearest = std::min(nearest, node.path(gpu, row.nic));
      return nearest == Path::unknown ? "" : name_of(nearest);
    });
  }

  std::vector<Port> active;
  for (const Port& port : node.ports) {
    if (port.active()) {
      active.push_back({.firmware = port.firmware,
                        .chip = port.signals["rate"].known() ? number(port.signals["rate"], " Gb/s") : "port"});
    }
  }
  add_tally(traits, "adapter firmware", active, [](const Port& port) { return port.firmware; }, true);
  if (node.host.container) return;
  const auto has_state = [](const Port& port) { return port.signals["state"].known(); };
  if (active.empty() && std::ranges::any_of(node.ports, has_state)) traits["active RDMA ports"] = {"no"};
  add_tally(traits, "active RDMA ports", active, [](const Port& port) { return port.chip; });
}

std::map<std::string, Measure> measures_of(const Node& node) {
  std::map<std::string, Measure> measures;
  const auto add = [&](const char* name, double floor, const auto& window, auto key) {
    const auto change = window.change(key);
    if (change) {
      measures.try_emplace(fmt::format("{} a minute", name), Measure{.floor = floor}).first->second.value +=
          60 * change->per_second();
    }
    // A total has no age.
    if (window[key].known()) {
      measures.try_emplace(fmt::format("{} in all", name), Measure{.floor = 100 * floor, .severity = Severity::info})
          .first->second.value += window[key].value;
    }
  };
  for (const Gpu& gpu : node.gpus) {
    add("PCIe replays", 100, gpu.signals, GpuKey("pcie_replays"));
    add("corrected ECC errors", 100, gpu.signals, GpuKey("ecc_corrected"));
    add("NVLink errors", 100, gpu.signals, GpuKey("nvlink_crc_errors"));
    for (const NvLink& link : gpu.links) {
      for (const LinkKey key : {LinkKey("flit_crc_errors"), LinkKey("data_crc_errors"), LinkKey("receive_errors")}) {
        add("NVLink errors", 100, link.signals, key);
      }
    }
  }
  for (const Port& port : node.ports) {
    for (const PortKey key : {PortKey("symbol_errors"), PortKey("receive_errors")}) {
      add("cable errors", 100, port.signals, key);
    }
  }
  for (const Collective& run : node.collectives) {
    Measure& best = measures[fmt::format("GB/s in {}", kind_of(run))];
    best = {std::max(best.value, run.bus_gigabytes), 0.1 * std::max(best.value, run.bus_gigabytes), true};
  }
  return measures;
}

std::vector<std::string> hardware_of(const Node& node) {
  std::string model;
  for (const Gpu& gpu : node.gpus) {
    if (model.empty()) model = platform_of(gpu).model.empty() ? gpu.model : std::string(platform_of(gpu).model);
  }
  return {model, node.host.product, name_of(node.host.cpu)};
}

}  // namespace

Traits traits_of(const Node& node) {
  Traits traits;
  add_software(traits, node);
  for (const Node& view : node.nccl_view) {
    const std::string where = " in NCCL's topology";
    add_hardware(traits, view, where);
    add_tally(traits, "PCIe widths" + where, view.pci.with_role(PciRole::gpu), [](const PciDevice* gpu) {
      return gpu->signals["width_max"].known() ? fmt::format("{} lanes", gpu->signals["width_max"].value) : "";
    });
    add_tally(traits, "adapters" + where, node.nccl.nets,
              [](const NcclNet& net) { return net.gdr ? "with GPUDirect" : "without GPUDirect"; });
  }
  add_hardware(traits, node, "");
  return traits;
}

Profile profile_of(const Node& node) {
  return node.profile ? *node.profile : Profile{hardware_of(node), traits_of(node), measures_of(node)};
}

Fleet::Fleet(const std::vector<Node>& nodes) {
  if (nodes.size() < 2) return;
  std::map<std::pair<Group*, std::string>, std::vector<double>> values;
  for (const Node& node : nodes) {
    Profile profile = profile_of(node);
    Group& group = groups_[profile.hardware];
    const Member& member = members_[&node] = {&group, std::move(profile.traits), std::move(profile.measures)};
    for (const auto& [name, trait] : member.traits) ++group.traits[name][trait.value];
    for (const auto& [name, measure] : member.measures) values[{&group, name}].push_back(measure.value);
  }
  for (auto& [key, all] : values) {
    const double median = *upper_median(all);
    for (double& value : all) value = std::abs(value - median);
    key.first->measures[key.second] = {all.size(), median, *upper_median(all)};
  }
}

const Fleet::Member* Fleet::find(const Node& node) const {
  const auto member = members_.find(&node);
  return member == members_.end() ? nullptr : &member->second;
}

}  // namespace gpuvet::diagnose
