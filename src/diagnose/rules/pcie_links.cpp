// The width and speed of each PCIe link on the way to a GPU or an adapter.

#include "diagnose/bandwidth.hpp"
#include "diagnose/gaps.hpp"
#include "diagnose/logged.hpp"
#include "diagnose/pcie_paths.hpp"

namespace gpuvet::diagnose {
namespace {

// One link, as sysfs or NVML sees it.
struct Hop {
  Subject subject;
  std::string kind;  // links of one kind should be alike
  Reading width, speed;
  double device_speed = 0;
  double device_width = 0, full_width = 0, full_speed = 0;  // `full` is what both ends support
  bool slot_known = false;
  bool may_doze = false;  // it serves only idle GPUs, which lower their link to save power
  bool fixed_board = false;
  Source width_source, speed_source;
};

template <Scope scope>
Reading best_of(const Window<scope>& window, Key<scope> key) {
  Reading best = window[key];
  for (const Sample<scope>& sample : window.samples) best.value = std::max(best.value, sample[key].value_or(0));
  return best;
}

Hop hop_from_sysfs(const Node& node, const PciDevice& device) {
  // lspci may have been asked about the device alone.
  const PciDevice* port = node.pci.find(device.parent);
  const bool slot_known = port && (node.live || port->signals["width_max"].known());
  const auto both = [&](PciKey key) {
    return std::min(device.signals[key].value_or(0), (slot_known ? port : &device)->signals[key].value_or(0));
  };
  const auto idle_gpu = [&](const PciDevice* end) {
    const Gpu* gpu = node.gpu_at(end->address);
    return end->role == PciRole::gpu && !(gpu && gpu->busy());
  };
  const auto served = served_by(node, device);
  return {.subject = subject_at(node, device.address, "PCIe switch"),
          .kind = fmt::format("{} {:x}", name_of(device.role), served.front()->device_id),
          .width = best_of<Scope::pci>(device.signals, "width"),
          .speed = best_of<Scope::pci>(device.signals, "speed"),
          .device_speed = device.signals["speed_max"].value_or(0),
          .device_width = device.signals["width_max"].value_or(0),
          .full_width = device.signals["downgraded"].positive() && both("width_max") == 0 ? 16 : both("width_max"),
          .full_speed = slot_known ? both("speed_max") : 0,
          .slot_known = slot_known,
          .may_doze = std::ranges::all_of(served, idle_gpu),
          .fixed_board = platform_of(device.device_id).attachment == Attachment::board && device.role == PciRole::gpu,
          .width_source = device.signals.source("width"),
          .speed_source = device.signals.source("speed")};
}

Hop hop_from_nvml(const Gpu& gpu) {
  Reading speed = best_of<Scope::gpu>(gpu.signals, "pcie_generation");
  speed.value = pcie_speed_of(speed.value);
  return {.subject = subject_of(gpu),
          .kind = gpu.model,
          .width = best_of<Scope::gpu>(gpu.signals, "pcie_width"),
          .speed = speed,
          .device_speed = pcie_speed_of(gpu.signals["pcie_generation_gpu_max"].value_or(0)),
          .full_width = gpu.signals["pcie_width_max"].value_or(0),
          .full_speed = pcie_speed_of(gpu.signals["pcie_generation_max"].value_or(0)),
          .may_doze = !gpu.busy(),
          .fixed_board = platform_of(gpu).attachment == Attachment::board,
          .width_source = gpu.signals.source("pcie_width"),
          .speed_source = gpu.signals.source("pcie_generation")};
}

// A guest's bridges are virtual, but NVML still reports the GPU's real link.
std::vector<Hop> hops_of(const Context& context) {
  const Node& node = context.node;
  std::vector<Hop> hops;
  const auto covered = [&](const std::optional<PciAddress>& address) {
    return address && std::ranges::any_of(hops, [&](const Hop& hop) {
             return hop.subject.pci && hop.subject.pci->same_slot(*address);
           });
  };
  for (const PciDevice& device : context.in_vm() ? std::span<const PciDevice>() : node.pci.devices) {
    // From the root port down, every second step is a real link; the others are inside a switch.
    const auto chain = node.pci.chain(device);
    const auto served = served_by(node, device);
    const bool carries_data =
        std::ranges::any_of(served, [](auto* end) { return end->role != PciRole::nvswitch && !end->off_the_bus; });
    const bool is_link = device.root_complex.empty() ? device.role != PciRole::bridge : chain.size() % 2 == 0;
    if (!is_link || !carries_data || device.virtual_function || covered(device.address) ||
        !device.signals["width"].positive()) {
      continue;
    }
    hops.push_back(hop_from_sysfs(node, device));
  }
  for (const Gpu& gpu : node.gpus) {
    const bool has_link = gpu.signals["pcie_width"].positive() || gpu.signals["pcie_generation"].positive();
    if (gpu.answered() && has_link && !covered(gpu.pci)) hops.push_back(hop_from_nvml(gpu));
  }
  return hops;
}

template <class Judge>
Outcome each_hop(const Context& context, GpuKey needed, Judge judge) {
  if (context.on_superchip()) return not_applicable("PCIe is not this GPU's data path");
  const std::vector<Hop> hops = hops_of(context);
  Outcome outcome = each_gpu(context, [&](const Gpu& gpu, const Context& within) {
    const PciDevice* device = within.node.live ? nullptr : within.node.pci.find(gpu.pci);
    return gpu.signals[needed].known() || (device && device->signals["width"].known())
               ? Outcome{}
               : without_reading(within, gpu, needed, "its PCIe link");
  });
  for (const Hop& hop : hops) outcome += judge(hop, hops);
  return context.node.live ? outcome + without_pci(context).value_or(Outcome{}) : outcome;
}

Fix retrain(const Subject& subject) {
  Fix fix{
      .steps =
          {drain_first, "Power the node off and on, which retrains the link.",
           "If the link stays low, check the slot's BIOS settings, then reseat or replace the card, riser or cable."},
      .disruption = "The node is down meanwhile.",
      .verify = "gpuvet check  # under load"};
  if (subject.pci) fix.commands = {command("sudo lspci -vv -s {} | grep -E 'LnkCap|LnkSta'", *subject.pci)};
  return fix;
}

Outcome narrow_link(const Context& context, const Hop& hop, const std::vector<Hop>& hops) {
  if (!hop.width.positive()) return {};
  const double lanes = hop.width.value;
  if (lanes >= hop.full_width) {
    if (!hop.subject.gpu || lanes >= hop.device_width) return passed();
    return found(
        {Severity::info,
         "The slot is narrower than the card for $who",
         {hop.subject},
         {fmt::format("{}: x{} slot, x{} GPU", hop.subject, lanes, hop.device_width)},
         {.steps = {"This is the machine's design. A wider slot would speed up copies to and from the host."}}});
  }
  const auto alike = [&](auto test) {
    return std::ranges::count_if(
               hops, [&](const Hop& other) { return &other != &hop && other.kind == hop.kind && test(other); }) > 0;
  };
  const bool sibling_is_full = alike([&](const Hop& other) {
    return other.width.value >= hop.full_width && (other.may_doze || !hop.may_doze || hop.fixed_board);
  });
  const bool all_alike =
      alike([](const Hop&) { return true; }) && !alike([&](const Hop& other) { return other.width.value != lanes; });
  // Many servers wire half the lanes, and the slot does not always say so.
  const bool may_be_design = 2 * lanes == hop.full_width && !hop.fixed_board && (!hop.slot_known || all_alike);
  const bool certain = !may_be_design && (sibling_is_full || !hop.may_doze || hop.fixed_board);

  Finding finding{certain ? Severity::warning : Severity::info,
                  fmt::format("The PCIe link is x{}, not x{}, at $who", lanes, hop.full_width),
                  {hop.subject},
                  {cite(fmt::format("{}: x{} of x{}{}", hop.subject, lanes, hop.full_width,
                                    sibling_is_full ? ", and its siblings have all their lanes" : ""),
                        hop.width_source)},
                  retrain(hop.subject)};
  if (!certain) {
    finding.fix.steps = {may_be_design ? "The slot may be wired that way: see the server's manual."
                                       : "An idle GPU may narrow its link: check again under load."};
    finding.fix.disruption.clear();
  }
  return found(on_pcie(context.node, hop.subject.pci, finding));
}

constexpr const char* small_slot_title = "The PCIe link of $who is too small for its port";
constexpr const char* move_adapter =
    "Move the adapter to a wider or faster slot. If this slot should do, reseat the adapter.";

double gigabits_of(const PciDevice& device) {
  const double speed = device.signals["speed"].value_or(0);
  return speed * device.signals["width"].value_or(0) * (speed < 8 ? 8.0 / 10 : 128.0 / 130);
}

Outcome small_slot(const Port& port, const Context& context) {
  const Node& node = context.node;
  const PciDevice* device = node.pci.find(port.pci);
  if (!device || device->virtual_function || context.in_vm() || context.on_superchip()) return {};
  // A Socket Direct adapter spreads one port over two slots.
  std::map<uint64_t, double> slots;
  for (const Port& other : node.ports) {
    const PciDevice* part = node.pci.find(other.pci);
    const bool same_adapter = &other == &port || (!port.system_guid.empty() && other.system_guid == port.system_guid);
    if (part && same_adapter) slots[uint64_t{part->address.domain} << 8 | part->address.bus] = gigabits_of(*part);
  }
  double available = 0;
  for (const auto& [slot, gigabits] : slots) available += gigabits;
  const double rate = port.signals["rate"].value_or(0);
  if (available == 0 || available >= context.policy[expected_share] * rate) return {};
  Fix fix = retrain(subject_of(port));
  fix.steps = {drain_first, move_adapter};
  return found(on_pcie(node, port.pci,
                       {Severity::warning,
                        small_slot_title,
                        {subject_of(port)},
                        {fmt::format("{}: Gen{} x{} carries {:.0f} Gb/s, and the port runs at {} Gb/s", port,
                                     pcie_generation_of(device->signals["speed"].value), device->signals["width"].value,
                                     available, rate)},
                        fix}));
}

// ibstat gives no addresses, so the adapter's port is only known to be as fast as the slowest.
std::optional<double> port_rate(const Node& node, const std::optional<PciAddress>& adapter) {
  std::optional<double> slowest;
  for (const Port& port : node.ports) {
    if (!port.active() || (port.pci && port.pci != adapter) || !port.signals["rate"].known()) continue;
    slowest = std::min(slowest.value_or(1e9), port.signals["rate"].value);
  }
  return slowest;
}

Outcome unplaced_links(const Context& context) {
  Outcome outcome;
  for (const PciDevice& device : context.node.pci.unplaced) {
    const Reading lanes = device.signals["width"], widest = device.signals["width_max"];
    if (!lanes.positive()) continue;
    outcome += passed();
    if (!device.signals["downgraded"].positive() && lanes.value >= widest.value_or(0)) continue;
    outcome += found(
        {Severity::info,
         "A PCIe link is narrower than its device, and the input does not say which device",
         {named("a PCIe link")},
         {cite(fmt::format("It is x{}{}", lanes.value, widest.known() ? fmt::format(" of x{}", widest.value) : ""),
               device.signals.source("width"))},
         {.steps = {"Give the whole listing."}, .commands = {"sudo lspci -vvv"}}});
  }
  return outcome;
}

Outcome width(const Context& context) {
  Outcome outcome = each_hop(context, "pcie_width", [&](const Hop& hop, const std::vector<Hop>& hops) {
    return narrow_link(context, hop, hops);
  });
  for (const Port& port : context.node.ports) {
    if (port.active()) outcome += small_slot(port, context);
  }
  if (context.node.seen.pci == State::measured) return outcome;
  return outcome + unplaced_links(context) + slow_host_copies(context) +
         from_log(context, [&](const Event& event, const Subject& adapter) -> std::optional<Finding> {
           if (event.kind != EventKind::pcie_link_limited) return std::nullopt;
           Fix fix = retrain(adapter);
           if (const auto rate = port_rate(context.node, event.device);
               leading_number(event.text) < context.policy[expected_share] * rate.value_or(0)) {
             fix.steps = {drain_first, move_adapter};
             return Finding{.title = small_slot_title,
                            .evidence = {fmt::format("The port runs at {} Gb/s", *rate)},
                            .fix = fix,
                            .segment = Segment::pcie_to_nic};
           }
           fix.steps = {"This matters only if the port is faster than the link. gpuvet check compares the two."};
           return Finding{.severity = Severity::info,
                          .title = "The PCIe link of $who is slower than the adapter can use",
                          .fix = fix};
         });
}

Outcome in_unknown_slot(const Hop& hop) {
  if (hop.speed.value >= hop.device_speed) return passed();
  return found(
      {Severity::info,
       hop.may_doze ? "The PCIe link of $who is under its top speed, as when it is idle or in an older slot"
                    : "The PCIe link of $who is under its top speed, as in an older slot",
       {hop.subject},
       {cite(fmt::format("{}: {} GT/s at most, and it supports {}", hop.subject, hop.speed.value, hop.device_speed),
             hop.speed_source)},
       {.steps = {"Under load, list both ends of the link."}, .commands = {"sudo lspci -vvv"}}});
}

// An idle GPU lowers its link speed to save power, so speed counts only under load.
Outcome speed(const Context& context) {
  return each_hop(context, "pcie_generation", [&](const Hop& hop, const std::vector<Hop>& hops) {
    if (hop.speed.positive() && hop.full_speed == 0 && hop.device_speed > 0) return in_unknown_slot(hop);
    if (!hop.speed.positive() || hop.full_speed == 0) return not_applicable("the link does not report its speed");
    if (hop.speed.value >= hop.full_speed) return passed();
    if (hop.may_doze) {
      return about(hop.subject.pci, unknown({"idle GPUs lower their PCIe speed; check again under load"}));
    }
    const int now = pcie_generation_of(hop.speed.value), full = pcie_generation_of(hop.full_speed);
    // A guest is not told what the host's slot supports.
    const bool outrun = std::ranges::any_of(
        hops, [&](const Hop& other) { return other.kind == hop.kind && other.speed.value > hop.speed.value; });
    if (context.in_vm() && !outrun && now > 2) {
      return found(
          {Severity::info,
           fmt::format("The PCIe link of $who runs at Gen{}, which may be all that the host's slot gives", now),
           {hop.subject},
           {cite(fmt::format("{}: Gen{} while in use, and the GPU supports Gen{}", hop.subject, now, full),
                 hop.speed_source)},
           {.steps = {"Ask the provider what the slot supports."}}});
    }
    return found(on_pcie(context.node, hop.subject.pci,
                         {Severity::warning,
                          fmt::format("The PCIe link runs at Gen{}, not Gen{}, at $who", now, full),
                          {hop.subject},
                          {cite(fmt::format("{}: {} GT/s while in use, and both ends support {} GT/s", hop.subject,
                                            hop.speed.value, hop.full_speed),
                                hop.speed_source)},
                          retrain(hop.subject)}));
  });
}

}  // namespace

Rules pcie_link_rules() {
  return {
      {{"pcie.width",
        Layer::hardware,
        "A GPU, an adapter or a hop above one has fewer lanes than both ends support; an adapter's slot is too small "
        "for its port.",
        "Grace; virtual bridges. A narrow slot, half width with the slot unknown, or an idle GPU with no sibling to "
        "compare (info).",
        {&expected_share}},
       width},
      {{"pcie.speed", Layer::hardware, "A busy GPU, an adapter or a hop above one runs slower than both ends support.",
        "Idle GPUs (unknown); Grace; virtual bridges; with the slot unknown, or in a VM at Gen3 or better on all GPUs "
        "alike (info)."},
       speed},
  };
}

}  // namespace gpuvet::diagnose
