// RDMA ports beside their like: up, at full rate, on one firmware.

#include "diagnose/fixes.hpp"
#include "diagnose/gaps.hpp"
#include "diagnose/jobs.hpp"
#include "diagnose/pcie_paths.hpp"
#include "diagnose/port_findings.hpp"

namespace gpuvet::diagnose {
namespace {

// A virtual function stays down until a guest or pod is given it, and its adapter's own port tells the truth.
bool is_spare_function(const Node& node, const Port& port) {
  const auto is_virtual = [&](const Port& any) {
    return node.pci.find(any.pci) && node.pci.find(any.pci)->virtual_function;
  };
  return is_virtual(port) && !std::ranges::all_of(node.ports, is_virtual);
}

// Storage and management ports are another model, another link layer, a card's second port, or away from the GPUs.
std::vector<const Port*> ports_like(const Node& node, const Port& port) {
  const auto role = [&](const Port& any) {
    return std::tuple(any.board.empty() ? any.chip : any.board, any.infiniband, any.number,
                      any.pci ? any.pci->function : 0, gpu_beside(node, any) != nullptr);
  };
  const auto own = role(port);
  std::vector<const Port*> alike;
  for (const Port& other : node.ports) {
    if (&other != &port && role(other) == own && !is_spare_function(node, other)) alike.push_back(&other);
  }
  return alike;
}

Outcome no_subnet_manager(const Node& node, const Port& port) {
  Outcome outcome = on_port(
      node, port, Severity::warning, "No subnet manager has brought up $who",
      "the link is up, and the port is not active",
      {.steps = {"Start the fabric's subnet manager, or add this port's GUID to its partitions."},
       .commands = {port.is_named() ? command("ibstat {} {}", port.adapter, port.number) : "ibstat", "sudo sminfo"},
       .verify = check_again});
  outcome.findings[0].layer = Layer::configuration;
  return outcome;
}

// What shows that a port is meant to be up, apart from its like.
std::optional<std::string> wanted(const Context& context, const Port& port) {
  const Port* past = context.baseline ? context.baseline->port(port.adapter.name()) : nullptr;
  if (past && past->number == port.number && past->active()) return "it was up in the baseline";
  for (const Job& job : *context.jobs) {
    const Setting* filter = job.setting("NCCL_IB_HCA");
    const bool names_it = filter && !filter->value.starts_with('^') && contains(filter->value, port.adapter.name()) &&
                          allowed_by(filter->value, port);
    if (names_it && job.span != Span::one_node && job.processes.empty()) return "NCCL_IB_HCA names it";
  }
  const bool none_up = std::ranges::none_of(context.node.ports, &Port::active);
  if (none_up && port.infiniband && context.node.notice(NoticeKind::no_rdma_device)) {
    return "NCCL looked for a port and found none";
  }
  return std::nullopt;
}

// Without the PCI tree, only their number shows that ports are a GPU each's.
bool is_set_of_rails(const Node& node, size_t ports) {
  return !node.live && (ports == 8 || ports == 16 || (ports >= 4 && ports == node.gpus.size()));
}

Outcome down_port(const Context& context, const Port& port) {
  constexpr double real_traffic = 1e9;
  const Node& node = context.node;
  if (port.active()) return passed();
  if (is_spare_function(node, port)) return not_applicable("the port is not in use");
  if (!port.signals["state"].known()) return unknown({fmt::format("the state of {} could not be read", port)});
  const Reading physical = port.signals["physical_state"];
  if (port.infiniband && (physical.is(PhysicalState::link_up) || port.signals["state"].value > 1)) {
    return no_subnet_manager(node, port);
  }

  const std::vector<const Port*> alike = ports_like(node, port);
  const auto up = std::ranges::count_if(alike, &Port::active);
  const bool peers_up = up > std::ssize(alike) + 1 - up, was_used = port.signals["tx"].value_or(0) > real_traffic;
  // With a like port up for every GPU, one more is a spare.
  const bool needed = gpu_beside(node, port) && up < std::ssize(node.gpus);
  const bool may_be_rail = needed && port.infiniband && (up > 0 || alike.size() + 1 >= node.gpus.size());
  const auto reason = wanted(context, port);
  const bool all_down = !node.live && std::ranges::none_of(node.ports, &Port::active);
  if (!peers_up && !was_used && !may_be_rail && !reason && !all_down) return not_applicable("the port is not in use");
  const bool among_rails =
      port.is_named() && is_set_of_rails(node, alike.size() + 1) && 4 * up >= 3 * (std::ssize(alike) + 1);

  // An unused port looks just like a dead one, so it takes a GPU beside it or past traffic to tell.
  const bool rail = (needed && (peers_up || was_used)) || (port.infiniband && peers_up && was_used);
  const Severity severity = rail && (was_used || port.infiniband)       ? Severity::critical
                            : rail || was_used || reason || among_rails ? Severity::warning
                                                                        : Severity::info;
  std::string evidence = physical.is(PhysicalState::disabled)  ? "down and disabled"
                         : physical.is(PhysicalState::polling) ? "down, and polling for a link"
                                                               : "down";
  if (peers_up) evidence += fmt::format("; {} of {} like ports are up", up, alike.size() + 1);
  if (was_used) evidence += fmt::format("; it has sent {:.0f} GB since boot", port.signals["tx"].value / 1e9);
  if (reason) evidence += "; " + *reason;
  Fix fix = check_cable(port.pci);
  if (physical.is(PhysicalState::disabled)) {
    fix.steps.insert(fix.steps.begin(), "See whether the interface or the switch port was turned off on purpose.");
  }
  if (up == 0 && !alike.empty()) {
    fix.steps.insert(fix.steps.begin(), "All like ports are down, so check the switches and their power first.");
  }
  return on_port(node, port, severity, "The network link is down on $who", evidence, fix);
}

// An adapter that is dead at boot leaves no port to look at.
Outcome missing_adapter(const Context& context) {
  const Node& node = context.node;
  if (!node.live || context.in_vm() || node.host.container || node.gpus.size() < 4) return {};
  const std::vector<const PciDevice*> adapters = node.pci.with_role(PciRole::nic);
  std::vector<const Gpu*> without;
  for (const Gpu& gpu : node.gpus) {
    const PciDevice* device = node.pci.find(gpu.pci);
    const auto beside = [&](const PciDevice* adapter) { return node.pci.path_between(*device, *adapter) <= Path::PXB; };
    if (device && std::ranges::none_of(adapters, beside)) without.push_back(&gpu);
  }
  if (4 * without.size() > node.gpus.size()) return {};
  Outcome outcome;
  for (const Gpu* gpu : without) {
    if (!gpu->pci) continue;
    outcome +=
        found({Severity::warning,
               "An RDMA adapter is missing beside $who",
               {subject_of(*gpu)},
               {gpu->name() + ": its PCIe switch has no adapter with a working driver, and most GPUs' switches do"},
               {.steps = {"Look for the adapter on the bus and in the log. If it is not there, power the node off and "
                          "on, then reseat it."},
                .commands = {"lspci -tv", "sudo dmesg | grep mlx5_core"},
                .verify = check_again}});
    outcome.findings.back().segment = Segment::pcie_to_nic;
  }
  return outcome;
}

// Only a warning: an adapter that was handed to a pod or a VM is gone too.
Outcome gone_since_baseline(const Context& context) {
  const Node& node = context.node;
  if (!context.baseline || !node.live || node.seen.ports != State::measured || node.host.container) return {};
  Outcome outcome;
  for (const Port& past : context.baseline->ports) {
    if (!past.active() || node.port(past.adapter.name()) || node.port_at(past.pci) ||
        context.baseline->name != node.name) {
      continue;
    }
    outcome +=
        found({Severity::warning,
               "The baseline has $who, and the host no longer does",
               {subject_of(past)},
               {fmt::format("{} was up in the baseline", subject_of(past).label)},
               {.steps = {"Unless it was taken out or handed to a guest, see why its driver let it go, and reboot."},
                .commands = {"sudo dmesg | grep mlx5", "lspci -d 15b3:"},
                .verify = check_again},
               {{.nic = past.name()}}});
  }
  return outcome;
}

Outcome port_down(const Context& context) {
  Outcome outcome = gone_since_baseline(context);
  if (auto missing = outcome.findings.empty() ? without_ports(context) : std::nullopt) return *missing;
  if (outcome.findings.empty()) outcome += missing_adapter(context);
  for (const Port& port : context.node.ports) outcome += down_port(context, port);
  return unless_training(context.booting(), std::move(outcome));
}

Outcome slow_port(const Port& port, const Context& context) {
  constexpr double single_data_rate = 10;
  const Reading rate = port.signals["rate"];
  if (!rate.known()) return unknown({fmt::format("the rate of {} could not be read", port)});
  std::vector<double> rates;
  for (const Port* other : ports_like(context.node, port)) {
    if (other->active()) rates.push_back(other->signals["rate"].value_or(0));
  }
  const double usual = upper_median(rates).value_or(0);
  const bool under_siblings = rate.value < context.policy[expected_share] * usual;
  // InfiniBand falls back to one lane, or to its first speed, when training goes badly.
  const bool fell_back =
      port.infiniband && (port.signals["lanes"].is(1) || rate.value <= single_data_rate) && rates.empty();
  if (!under_siblings && !fell_back) return passed();
  // Two adapters may well be on two different networks, and so may one more than there are GPUs.
  const auto at_usual = std::ranges::count(rates, usual);
  const bool spare =
      context.node.live ? at_usual >= std::ssize(context.node.gpus) && !context.node.gpus.empty() : at_usual % 2 == 0;
  // ibstatus names no model, and a front-end port is Ethernet too.
  const bool is_like = context.node.live || port.infiniband || !port.board.empty() || !port.chip.empty() ||
                       is_set_of_rails(context.node, rates.size() + 1);
  const bool certain =
      fell_back || (port.is_named() && is_like && !spare && (rates.size() > 1 || gpu_beside(context.node, port)));
  return on_port(context.node, port, certain ? Severity::warning : Severity::info,
                 "The network link is slower than it should be on $who",
                 fmt::format("{} Gb/s{}{}", rate.value,
                             port.signals["lanes"].known() ? " on " + counted(port.signals["lanes"].value, "lane") : "",
                             under_siblings ? fmt::format(", and like ports run at {} Gb/s", usual) : ""),
                 check_cable(port.pci));
}

Outcome firmware(const Context& context) {
  if (auto missing = without_ports(context)) return *missing;
  std::map<std::string, std::map<std::string, std::vector<const Port*>>> boards;
  for (const Port& port : context.node.ports) {
    // ibstat names only the chip, which boards of different makers share.
    const std::string model = !port.board.empty() || port.chip.empty()
                                  ? port.board
                                  : fmt::format("{} at {} Gb/s", port.chip, port.signals["rate"].value);
    if (port.active() && !model.empty() && !port.firmware.empty()) boards[model][port.firmware].push_back(&port);
  }
  Outcome outcome = boards.empty() ? not_applicable("no RDMA port is up") : passed();
  for (const auto& [board, versions] : boards) {
    const auto usual = std::max_element(versions.rbegin(), versions.rend(),
                                        [](auto& a, auto& b) { return a.second.size() < b.second.size(); });
    for (const auto& [version, ports] : versions) {
      for (const Port* port : version == usual->first ? std::vector<const Port*>{} : ports) {
        outcome += found({port->board.empty() ? Severity::info : Severity::warning,
                          "The firmware on $who differs from that of like adapters",
                          {subject_of(*port)},
                          {cite(fmt::format("{}: {}, and {} of board {} {} {}", *port, version,
                                            counted(usual->second.size(), "port"), board,
                                            usual->second.size() == 1 ? "has" : "have", usual->first),
                                port->source)},
                          {.steps = {"Bring all adapters of this model to one version, then reboot."},
                           .commands = {"sudo mlxfwmanager --query"},
                           .disruption = "New firmware needs a reboot or an adapter reset.",
                           .verify = check_again}});
      }
    }
  }
  return outcome;
}

}  // namespace

Rules net_port_rules() {
  return {
      {{"net.port-down",
        Layer::hardware,
        "A port is down that like ports, past traffic, the baseline or NCCL_IB_HCA say should be up; a GPU lacks the "
        "adapter that the others "
        "have; no subnet manager (configuration).",
        "Unused ports and virtual functions; the ports that manage NVSwitches.",
        {&boot_grace}},
       port_down},
      {{"net.rate",
        Layer::hardware,
        "A port's rate is under that of like ports, or a lone InfiniBand port fell back to one lane or SDR.",
        "Storage and management ports of another kind. A few Ethernet ports of unknown model (info).",
        {&expected_share}},
       [](const Context& context) { return each_active_port(context, slow_port); }},
      {{"net.firmware", Layer::configuration, "Active adapters of one model have different firmware.",
        "Different models. Where only the chip is known (info)."},
       firmware},
  };
}

}  // namespace gpuvet::diagnose
