#include "track/baseline.hpp"

namespace gpuvet::track {
namespace {

template <Scope scope>
Window<scope> only_state(const Window<scope>& window) {
  Sample<scope> sample;
  sample["state"] = window["state"];
  return {{sample}};
}

void learn_hardware(const Node& node, Node& baseline) {
  baseline.gpus = node.gpus;
  for (Gpu& gpu : baseline.gpus) {
    gpu.signals = {};
    for (NvLink& link : gpu.links) link.signals = only_state(link.signals);
  }
  baseline.ports = node.ports;
  std::erase_if(baseline.ports, [&](const Port& port) {  // these come and go with pods
    return node.pci.find(port.pci) && node.pci.find(port.pci)->virtual_function;
  });
  for (Port& port : baseline.ports) port.signals = only_state(port.signals);
}

void learn_settings(const Node& node, Node& baseline) {
  const Host& host = node.host;
  baseline.host = {.boot = host.boot, .numa = host.numa, .peermem = host.peermem, .gdrdrv = host.gdrdrv};
  baseline.driver.protected_pcie = node.driver.protected_pcie;
}

}  // namespace

std::optional<Node> Learner::advance(const Report& report, const std::vector<Tracked>& lives, const Step& step,
                                     const Node* known) {
  const Node& node = report.evidence->nodes[0];
  const bool in_view = !node.gpus.empty() && std::ranges::all_of(node.gpus, &Gpu::answered) && !step.silence &&
                       node.seen.ports != State::failed && node.seen.ports != State::not_seen;
  bool hardware_well = in_view && std::ranges::none_of(report.coverage, [](const Coverage& coverage) {
                         return coverage.state == Checked::unknown &&
                                (coverage.rule == "nvlink.down" || coverage.rule == "net.port-down");
                       });
  bool settings_well = in_view;
  for (const Tracked& life : lives) {
    const Finding& finding = life.finding;
    const auto shown = std::ranges::find(report.findings, finding.id, &Finding::id);
    const bool accepted = finding.rule == "fleet.drift" && shown != report.findings.end() && shown->acknowledged;
    if (finding.personal || accepted || finding.rule == "fleet.repeat") continue;
    if (finding.layer == Layer::configuration) settings_well = false;
    if (finding.layer == Layer::hardware || finding.severity == Severity::critical) hardware_well = false;
  }
  hardware_well_for_ = hardware_well ? hardware_well_for_ + step.elapsed : 0;
  settings_well_for_ = settings_well ? settings_well_for_ + step.elapsed : 0;

  const double long_enough = std::max(step.timing.clear_after, 2.0);
  if (std::max(hardware_well_for_, settings_well_for_) < long_enough) return std::nullopt;
  Node baseline = known ? *known : Node{.live = true, .learned = true};
  baseline.name = node.name;
  if (hardware_well_for_ >= long_enough) learn_hardware(node, baseline);
  if (settings_well_for_ >= long_enough) learn_settings(node, baseline);
  for (double* well_for : {&hardware_well_for_, &settings_well_for_}) {
    if (*well_for >= long_enough) *well_for = 0;
  }
  return baseline;
}

}  // namespace gpuvet::track
