#include <cmath>
#include <numeric>

#include "diagnose/conclude.hpp"
#include "diagnose/diagnose.hpp"
#include "diagnose/shape.hpp"

namespace gpuvet::diagnose {
namespace {

enum class Reach {
  device,  // the same device, or a bridge above it
  moment,  // anywhere on the node, if logged at about the same time
  node,    // anywhere on the node, unless logged at another time
  wired,   // as `node`, unless the effect is in links that lead to a switch and not to the cause
  fabric,  // what is wrong on every GPU
  beside,  // anywhere on the node, and it keeps its own fix
};

struct Cause {
  std::string_view rule;
  Reach reach;
  std::string_view effects;  // rule ids, or their starts
};

// Earlier rows claim their effects first.
constexpr Cause causes[] = {
    {"driver.mismatch", Reach::node, "driver. gpu.missing nvswitch.fabric-manager"},
    {"gpu.lost", Reach::device, "gpu. memory. nvlink. pcie.errors pcie.width pcie.speed workload.fault"},
    {"gpu.lost", Reach::moment, "pcie.errors workload.fault nvlink.errors"},
    {"gpu.lost", Reach::node, "driver.unavailable gpu.missing gpu.reset-required nvswitch."},
    {"gpu.lost", Reach::wired, "nvlink.down nvlink.pcie-fallback"},
    {"gpu.missing", Reach::node, "gpu.missing nvswitch.fabric-manager"},
    {"gpu.missing", Reach::wired, "nvlink.down nvlink.pcie-fallback"},
    {"nvswitch.fabric-manager", Reach::fabric, "nvlink.down nvlink.pcie-fallback"},
    {"memory.remap-failed", Reach::device, "memory. gpu.reset-required"},
    {"memory.uncorrectable", Reach::device,
     "memory.remap-pending memory.retirement memory.correctable-rate gpu.reset-required gpu.xid workload.fault"},
    {"memory.remap-pending", Reach::device, "gpu.reset-required"},
    {"gpu.xid", Reach::device, "gpu.reset-required gpu.unresponsive gpu.diagnostic workload.fault"},
    {"nvswitch.sxid", Reach::node, "nvswitch. nvlink.down nvlink.pcie-fallback"},
    {"nvswitch.sxid", Reach::moment, "nvlink. gpu.reset-required workload.fault"},
    {"nvlink.down", Reach::device, "nvlink. nvswitch.fabric-manager gpu.reset-required workload.fault"},
    {"nvswitch.fabric-manager", Reach::node, "nvswitch.fabric-manager nvlink.idle"},
    {"nvlink.down", Reach::node, "nvlink.pcie-fallback"},
    {"nvlink.down", Reach::moment, "nvlink. gpu.reset-required workload.fault"},
    {"nvlink.errors", Reach::device, "nvlink.recovery nvlink.slow nvswitch.fabric-manager workload.fault"},
    {"nvlink.recovery", Reach::device, "nvlink.slow"},
    {"gpu.thermal", Reach::device, "gpu.straggler gpu.power-brake"},
    {"gpu.power-brake", Reach::device, "gpu.straggler"},
    {"gpu.power-limit", Reach::device, "gpu.straggler"},
    {"pcie.errors", Reach::device, "pcie.errors pcie.width pcie.speed"},
    {"pcie.errors", Reach::moment, "pcie.errors"},
    {"pcie.speed", Reach::device, "pcie.width"},
    {"pcie.iommu", Reach::node, "pcie.iommu"},
    {"pcie.iommu", Reach::device, "workload.fault"},
    {"net.port-down", Reach::device, "net.errors net.flapping"},
    {"net.errors", Reach::device, "net.ber net.flapping net.rate net.congestion"},
    {"net.ber", Reach::device, "net.flapping net.rate net.congestion"},
    {"driver.unavailable", Reach::node, "gpu.missing nvswitch.fabric-manager gpu.diagnostic"},
    {"pcie.iommu", Reach::node, "pcie.p2p-slow nccl.net-error nccl.slow"},
    {"pcie.acs", Reach::node, "pcie.p2p-slow nccl.net-error nccl.slow"},
    {"nvlink.down", Reach::node, "nvlink.idle nccl.p2p-unused nccl.slow"},
    {"nvlink.pcie-fallback", Reach::node, "nvlink.idle nccl.p2p-unused nccl.slow"},
    {"net.port-down", Reach::node, "nccl.socket nccl.net-error nccl.slow"},
    {"nccl.env", Reach::node, "nvlink.idle nccl.socket nccl.p2p-unused nccl.topology gdr.unavailable nccl.slow"},
    {"nccl.topology", Reach::node, "nccl.p2p-unused nccl.slow"},
    {"nccl.socket", Reach::node, "nccl.slow"},
    {"nccl.p2p-unused", Reach::node, "nccl.slow"},
    {"gdr.unavailable", Reach::node, "nccl.slow"},
    {"gdr.far-nic", Reach::node, "nccl.slow"},
    {"nvlink.slow", Reach::node, "nccl.slow"},
    {"pcie.p2p-slow", Reach::node, "nccl.slow"},
    {"nccl.slow", Reach::node, "fleet.outlier"},
    {"numa.cpu", Reach::beside, "numa."},
    {"numa.memory", Reach::beside, "numa.memory"},
    {"gdr.far-nic", Reach::beside, "gdr.far-nic"},
};

bool share_device(const Node& node, const Finding& cause, const Finding& effect) {
  const auto above = [&](const Subject& bridge, const Subject& end) {
    const PciDevice *upper = node.pci.find(bridge.pci), *lower = node.pci.find(end.pci);
    return upper && lower && node.pci.leads_to(*upper, *lower);
  };
  return std::ranges::any_of(cause.subjects, [&](const Subject& a) {
    return std::ranges::any_of(effect.subjects,
                               [&](const Subject& b) { return a.same_device(b) || above(a, b) || above(b, a); });
  });
}

bool explains(const Node& node, const Cause& row, const Finding& cause, const Finding& effect) {
  const bool listed =
      std::ranges::any_of(words(row.effects), [&](std::string_view start) { return effect.rule.starts_with(start); });
  if (!listed || (effect.needs_action() && !cause.needs_action())) return false;
  // An event in the log does not account for something worse that is wrong now.
  if (cause.event && !effect.event && cause.severity < effect.severity) return false;
  const std::optional<bool> together =
      cause.event && effect.event ? cause.event->coincides(*effect.event) : std::nullopt;
  switch (row.reach) {
    case Reach::device: return together != false && share_device(node, cause, effect);
    case Reach::moment:
      // With the PCI tree known, time is not needed to tell which errors belong together.
      if (effect.rule == "pcie.errors" && node.seen.pci == State::measured) return false;
      return together == true || (!together && cause.event && effect.event);
    case Reach::node: return together != false;
    case Reach::wired: return together != false && (effect.event || effect.shape == Shape::fabric || !switched(node));
    case Reach::fabric: return effect.shape == Shape::fabric && cause.layer == Layer::configuration;
    case Reach::beside: return cause.severity == effect.severity;
  }
  return false;
}

// Someone must wake up only if a job on several GPUs is being hit.
bool pages(const Node& node, const Finding& finding) {
  if (!finding.needs_action()) return false;
  return finding.life ? !finding.life->jobs.empty() && !finding.life->silenced : !jobs_hit(node, finding).empty();
}

// What stops a rank leaves the others waiting, on whichever node they are.
bool stops_a_rank(const Finding& finding) {
  static const std::vector<std::string_view> rules = words(
      "gpu.lost gpu.xid gpu.reset-required memory.uncorrectable nvlink.down nvswitch.sxid nccl.net-error net.port-down "
      "workload.fault");
  return finding.needs_action() && has(rules, finding.rule);
}

class Leaders {
 public:
  explicit Leaders(std::vector<Finding>& findings) : findings_(findings), above_(findings.size()) {
    std::iota(above_.begin(), above_.end(), 0);
  }

  size_t of(size_t finding) const {
    while (above_[finding] != finding) finding = above_[finding];
    return finding;
  }

  // Puts each finding in `effects` that leads itself, and passes the test, under the cause.
  template <class Test>
  void claim(size_t cause, std::span<Finding> effects, bool explains_them, Test test) {
    for (Finding& effect : effects) {
      const auto place = static_cast<size_t>(&effect - findings_.data());
      if (above_[place] != place || of(cause) == place || !test(effect)) continue;
      effect.explained = explains_them;
      above_[place] = cause;
    }
  }

 private:
  std::vector<Finding>& findings_;
  std::vector<size_t> above_;
};

Leaders find_leaders(Report& report) {
  std::vector<Finding>& findings = report.findings;
  Leaders leaders(findings);
  const auto of_its_node = [&](const Finding& finding) {
    const auto [first, last] = std::ranges::equal_range(findings, finding.node, {}, &Finding::node);
    return std::span(first, last);
  };
  for (const Cause& row : causes) {
    for (size_t i = 0; i < findings.size(); ++i) {
      if (findings[i].rule != row.rule) continue;
      leaders.claim(i, of_its_node(findings[i]), row.reach != Reach::beside, [&](const Finding& effect) {
        return explains(report.evidence->nodes[effect.node], row, findings[i], effect);
      });
    }
  }
  const auto hang = std::ranges::find(findings, "workload.hang", &Finding::rule);
  std::map<std::string, size_t> firsts;
  for (size_t i = 0; i < findings.size(); ++i) {
    Finding& finding = findings[i];
    leaders.claim(i, of_its_node(finding), true,
                  [&](const Finding& effect) { return shows_as_drift(finding, effect); });
    // A part that fails again is part of the incident, and its fix is to be replaced.
    if (finding.needs_action() && finding.layer == Layer::hardware && !finding.rule.starts_with("fleet.")) {
      leaders.claim(i, of_its_node(finding), false, [&](const Finding& effect) {
        return effect.rule == "fleet.repeat" && share_device(report.evidence->nodes[finding.node], finding, effect);
      });
    }
    if (hang != findings.end() && stops_a_rank(finding)) {
      leaders.claim(i, {hang, 1}, true, [](const Finding&) { return true; });
    }
    // A setting that is wrong on many nodes is one fault; a broken part on each is not.
    if (leaders.of(i) != i || (finding.layer == Layer::hardware && finding.needs_action())) continue;
    const size_t first = firsts.try_emplace(finding.title + name_of(finding.severity), i).first->second;
    finding.repeats = findings[first].node != finding.node && findings[first].needs_action() == finding.needs_action();
    if (finding.repeats) leaders.claim(first, {&finding, 1}, false, [](const Finding&) { return true; });
  }
  return leaders;
}

}  // namespace

bool shows_as_drift(const Finding& cause, const Finding& drift) {
  constexpr std::pair<std::string_view, std::string_view> traits[] = {
      {"GPU", "gpu.missing gpu.lost nvlink.down nvlink.pcie-fallback"},
      {"nearest adapters", "gpu.missing gpu.lost net.port-down"},
      {"active RDMA", "net.port-down net.rate"},
      {"PCIe width", "pcie.width"},
      {"power limit", "gpu.power-limit"},
      {"boot flag", "pcie.iommu"},
      {"nvidia-peermem", "gdr.unavailable"},
      {"protected PCIe", "pcie.protected"},
      {"adapter firmware", "net.firmware"}};
  return drift.rule == "fleet.drift" && cause.needs_action() && std::ranges::any_of(traits, [&](const auto& trait) {
           return drift.subjects[0].key.starts_with(trait.first) && has(words(trait.second), cause.rule);
         });
}

void form_incidents(Report& report) {
  std::vector<Finding>& findings = report.findings;
  const Leaders leaders = find_leaders(report);
  std::vector<size_t> leader(findings.size());
  for (size_t i = 0; i < findings.size(); ++i) leader[i] = leaders.of(i);

  std::vector<int> weight(findings.size());
  for (size_t i = 0; i < findings.size(); ++i) {
    findings[i].incident = findings[leader[i]].id;
    findings[i].leads = leader[i] == i;
    findings[i].page = pages(report.evidence->nodes[findings[i].node], findings[i]);
    if (findings[i].needs_action()) {
      weight[leader[i]] = std::max(weight[leader[i]], static_cast<int>(findings[i].severity));
    }
  }
  std::vector<size_t> order(findings.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) {
    return std::tuple(-weight[leader[i]], findings[leader[i]].symptom, findings[leader[i]].layer, leader[i],
                      i != leader[i], i);
  });
  std::vector<Finding> sorted;
  sorted.reserve(order.size());
  for (const size_t i : order) sorted.push_back(std::move(findings[i]));
  findings = std::move(sorted);
}

}  // namespace gpuvet::diagnose
