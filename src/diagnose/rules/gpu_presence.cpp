// Whether each GPU is there and answers.

#include "diagnose/gaps.hpp"
#include "diagnose/logged.hpp"
#include "diagnose/standing.hpp"

namespace gpuvet::diagnose {
namespace {

Fix recover_gpu() {
  return then(
      reboot_node(),
      "If the GPU does not come back, power the node off and on. If it is lost again, have it reseated or replaced.");
}

Outcome fewer_than_stated(const Context& context) {
  const Node& node = context.node;
  const auto expected = context.policy.expected_gpus;
  if (!expected || !node.driver.gpu_count) return {};
  if (*node.driver.gpu_count >= *expected) return passed();
  return found({Severity::critical,
                fmt::format("The driver has {} of the {} expected GPUs", *node.driver.gpu_count, *expected),
                {named("the node's GPUs")},
                {fmt::format("--expect-gpus is {}", *expected)},
                recover_gpu()});
}

// A GPU that is dead at boot is not on the bus either, but boards come only in fours, eights and sixteens.
Outcome short_board(const Context& context) {
  std::vector<const PciDevice*> gpus = context.node.pci.with_role(PciRole::gpu);
  std::erase_if(gpus, [](const PciDevice* gpu) { return platform_of(gpu->device_id).attachment != Attachment::board; });
  const size_t board = gpus.size() > 8 ? 16 : gpus.size() > 4 ? 8 : 4;
  if (context.in_vm() || gpus.size() < 3 || gpus.size() >= board) return {};
  Finding finding{Severity::critical,
                  fmt::format("The PCI bus has {} GPUs of a board of {}", gpus.size(), board),
                  {named("the node's GPUs")},
                  {},
                  recover_gpu()};
  std::vector<std::string> present;
  present.reserve(gpus.size());
  for (const PciDevice* gpu : gpus) present.push_back(gpu->address.name());
  finding.evidence = {fmt::format("{} at {}", platform_of(gpus[0]->device_id).model, join(present, ", "))};
  return found(finding);
}

Outcome hidden_from_driver(const Context& context) {
  const Node& node = context.node;
  if (node.host.container || node.host.devices_restricted) {
    return not_applicable("a container or job may be given only some GPUs");
  }
  if (std::ranges::any_of(node.gpus, [](const Gpu& gpu) { return !gpu.pci; })) {
    return unknown({"not every GPU gave its address"});
  }
  Outcome outcome = passed();
  for (const PciDevice* device : node.pci.with_role(PciRole::gpu)) {
    const bool meant_for_driver =
        device->driver == "nvidia" || (device->driver.empty() && platform_of(device->device_id).data_centre);
    if (node.gpu_at(device->address) || device->off_the_bus || device->virtual_function || !meant_for_driver) continue;
    outcome += found({Severity::critical,
                      "The driver does not list $who",
                      {subject_at(node, device->address)},
                      {fmt::format("{} is on the PCI bus, and the driver counts {}", device->address,
                                   counted(node.gpus.size(), "GPU"))},
                      recover_gpu()});
  }
  return outcome;
}

Outcome gone_since_baseline(const Context& context) {
  const Node& node = context.node;
  const auto has_address = [](const Gpu& gpu) { return gpu.pci.has_value(); };
  const bool is_whole =
      node.driver.gpu_count == std::ssize(node.gpus) && !node.host.container && !node.host.devices_restricted;
  if (!context.baseline || !is_whole || !std::ranges::all_of(node.gpus, has_address) ||
      node.gpus.size() >= context.baseline->gpus.size()) {
    return {};
  }
  Outcome outcome;
  for (const Gpu& past : context.baseline->gpus) {
    const PciDevice* device = node.pci.find(past.pci);
    if (!past.pci || node.gpu_at(past.pci) || (device && device->driver.starts_with("vfio"))) continue;
    outcome += found({node.live ? Severity::critical : Severity::warning,
                      "The baseline has $who, and the driver no longer does",
                      {subject_at(node, *past.pci, "GPU")},
                      {fmt::format("The baseline has {}, and the driver counts {}",
                                   counted(context.baseline->gpus.size(), "GPU"), node.gpus.size())},
                      recover_gpu()});
  }
  return outcome;
}

// Saved output may be cut off, or from a container or a job that has part of the board. Hardly any has all but one.
Outcome fewer_in_saved(const Context& context) {
  const Node& node = context.node;
  const auto on_bus = node.pci.with_role(PciRole::gpu);
  if (on_bus.empty()) return tree_not_in_input();
  const int bus = static_cast<int>(on_bus.size()), driver = node.driver.gpu_count.value_or(bus);
  const bool board =
      platform_of(Gpu{.device_id = on_bus[0]->device_id != 0 ? std::optional(on_bus[0]->device_id) : std::nullopt,
                      .model = on_bus[0]->model})
          .attachment == Attachment::board;
  const bool is_cut = std::ranges::any_of(context.evidence->inputs, [&](const Input& input) {
    return input.path == on_bus[0]->source.path && !input.problems.empty();
  });
  // Hyper-V gives each GPU of a guest a domain of its own.
  const bool in_vm = context.in_vm() || on_bus[0]->address.bus == 0;
  Finding finding{.subjects = {named("the node's GPUs")}, .fix = recover_gpu()};
  if (driver < bus) {
    finding.severity = bus >= 8 && driver == bus - 1 ? Severity::warning : Severity::info;
    finding.title = fmt::format("The driver lists {} of the {} GPUs on the PCI bus", driver, bus);
  } else if (board && bus % 8 == 7 && !in_vm && !is_cut) {
    finding.title = fmt::format("The PCI bus has {} GPUs of a board of {}", bus, bus + 1);
  } else {
    return passed();
  }
  for (const PciDevice* device : on_bus) {
    if (driver == bus || !node.gpu_at(device->address) || node.gpu_at(device->address)->signals.samples.empty()) {
      finding.evidence.push_back(cite(fmt::format("{} is on the bus", device->address), device->source));
    }
  }
  if (finding.evidence.empty()) return passed();
  finding.fix.steps.insert(
      finding.fix.steps.begin(),
      "First rule out that the output is cut off, or from a container or a job that was given only some GPUs.");
  return found(finding);
}

Outcome missing(const Context& context) {
  Outcome outcome = fewer_than_stated(context) + gone_since_baseline(context);
  if (!context.node.live) return outcome.judged ? outcome : fewer_in_saved(context);
  if (auto unseen = without_pci(context)) return outcome.judged ? outcome : *unseen;
  if (outcome.findings.empty()) outcome += short_board(context);
  return outcome +
         (context.node.driver.state == DriverState::working ? hidden_from_driver(context) : without_gpus(context));
}

Finding loss(const Subject& gpu, std::string title, std::vector<std::string> evidence) {
  Finding finding{Severity::critical, std::move(title), {gpu}, std::move(evidence), recover_gpu()};
  finding.segment = Segment::gpu_to_pcie;
  if (gpu.gpu) finding.marks = {{Health::failed, gpu.gpu}};
  return finding;
}

Outcome lost(const Context& context) {
  const Node& node = context.node;
  const std::string fell_off = "$who fell off the PCI bus";
  const bool any_read = std::ranges::any_of(node.gpus, [](const Gpu& gpu) { return !gpu.signals.samples.empty(); });
  Outcome outcome = any_read ? passed() : Outcome{};
  for (const Gpu& gpu : node.gpus) {
    if (gpu.access == Access::lost) {
      outcome +=
          found(loss(subject_of(gpu), fell_off, {cite(gpu.name() + ": the driver says that it is lost", gpu.source)}));
    }
    if (gpu.access == Access::no_handle) {
      const bool crashed = std::ranges::any_of(node.driver.bad_calls, &BadCall::crashed);
      const bool all_gone = node.host.container && std::ranges::none_of(node.gpus, &Gpu::answered);
      outcome += crashed || all_gone ? without_silent_gpus(context)
                                     : found(loss(subject_of(gpu), "The driver cannot open $who",
                                                  {cite(gpu.name() + ": NVML gives no handle for it", gpu.source)}));
    }
  }
  for (const PciDevice* device : node.pci.with_role(PciRole::gpu)) {
    const Subject gpu = subject_at(node, device->address);
    if (device->off_the_bus) {
      outcome +=
          found(loss(gpu, fell_off, {cite(gpu.title + ": its PCI config space reads as all ones", device->source)}));
    }
  }
  outcome += from_log(context, [&](const Event& event, const Subject& gpu) -> std::optional<Finding> {
    if (!is_loss(event)) return std::nullopt;
    Finding finding =
        loss(gpu, event.kind == EventKind::init_failed ? "The driver failed to initialise $who" : fell_off, {});
    finding.subjects.clear();
    return finding;
  });
  if (outcome.judged || !outcome.findings.empty()) return outcome;
  if (!node.live && node.seen.log == State::measured) return passed();
  return each_gpu(context, [](const Gpu& gpu, const Context& within) {
    return without_reading(within, gpu, "temperature", "its state");
  });
}

std::string describe(const BadCall& call) {
  return fmt::format("{}{} {} {:.1f} s", call.call, call.gpu ? fmt::format(" on GPU {}", *call.gpu) : "",
                     call.returned ? "took about" : "had not returned after", call.seconds);
}

Outcome hung_gpu(const Node& node, const Gpu& gpu, const Fix& fix) {
  const auto stall = std::ranges::find(node.driver.bad_calls, gpu.index, &BadCall::gpu);
  const BadCall call = stall == node.driver.bad_calls.end() ? BadCall{"NVML"} : *stall;
  const bool others_answer = std::ranges::any_of(node.gpus, &Gpu::answered);
  Finding finding{others_answer && !call.returned ? Severity::critical : Severity::warning,
                  call.returned ? "The driver reads $who too slowly to finish"
                                : fmt::format("The driver gets no answer from $who: {} hangs", call.call),
                  {subject_of(gpu)},
                  {describe(call)},
                  fix,
                  {{call.returned ? Health::degraded : Health::failed, gpu.index}}};
  if (others_answer) finding.evidence.emplace_back("The other GPUs answered meanwhile");
  return found(finding);
}

Outcome unresponsive(const Context& context) {
  const Node& node = context.node;
  if (!node.live) return not_applicable("gpuvet did not call the driver");
  std::vector<std::string> stalls;
  const BadCall* unreturned = nullptr;
  for (const BadCall& call : node.driver.bad_calls) {
    if (!call.crashed) stalls.push_back(describe(call));
    if (!call.crashed && !call.returned) unreturned = &call;
  }
  if (!node.driver.error.empty() && node.driver.state == DriverState::working) stalls.push_back(node.driver.error);
  if (stalls.empty() && node.gpus.empty()) return without_gpus(context);
  if (stalls.empty()) return node.watched ? passed() + without_silent_gpus(context) : passed();
  if (node.driver.first_attach && unreturned && std::ranges::none_of(node.gpus, &Gpu::answered)) {
    return unknown({"the first attach did not finish: " + stalls[0], "sudo nvidia-smi -pm 1"});
  }

  const Fix fix =
      then(reboot_node(), "Look for Xid 119 or 120 in the kernel log. If it hangs again, have the GPU serviced.");
  Outcome outcome;
  for (const Gpu& gpu : node.gpus) {
    if (gpu.access == Access::stalled && node.driver.state != DriverState::stalled) outcome += hung_gpu(node, gpu, fix);
  }
  if (!outcome.findings.empty()) return outcome;

  Finding finding{Severity::warning, "The NVIDIA driver does not answer", {the_driver}, stalls, fix};
  finding.layer = Layer::configuration;
  if (!unreturned) {
    finding.severity = Severity::info;
    finding.title = "The driver was slow to answer";
    finding.fix = {
        .steps = {"This happens while a large job starts or ends. If it lasts, look for Xids and ECC errors."},
        .verify = check_again};
  } else if (node.driver.state != DriverState::stalled) {
    finding.title += " " + unreturned->call;
  }
  return found(finding);
}

}  // namespace

Rules gpu_presence_rules() {
  using enum Layer;
  return {
      {{"gpu.lost", hardware,
        "A GPU is off the bus, with or without Xid 79; it gives no device handle; or it failed to initialise.",
        "A logged loss of a GPU that answers again (info)."},
       lost},
      {{"gpu.missing", hardware,
        "The driver has fewer GPUs than the PCI bus, the baseline or --expect-gpus; or the bus has part of a board of "
        "4, 8 or "
        "16.",
        "A container, job or VM given part of a board; cut-off input."},
       missing},
      {{"gpu.unresponsive", hardware,
        "Queries to one GPU stall: critical when its siblings answer. If all stall, a warning about the driver.",
        "A slow first attach without persistence mode (unknown); a slow call that returns (info)."},
       unresponsive},
  };
}

}  // namespace gpuvet::diagnose
