// A node beside its like, and beside its own past.

#include "diagnose/fleet.hpp"

#include "diagnose/fixes.hpp"
#include "diagnose/gaps.hpp"

namespace gpuvet::diagnose {
namespace {

constexpr Threshold deviations{"outlier_deviations", 5,
                               "Median absolute deviations from like nodes that make an outlier"};
constexpr Threshold least_nodes{"outlier_nodes", 5, "Like nodes that it takes to tell an outlier"};

constexpr Threshold repeat_count{"repeat_failures", 3, "Failures of one part that make it a repeat offender"};
constexpr Threshold repeat_days{"repeat_days", 30, "Days in which those failures are counted"};

constexpr Threshold silence{"silent_seconds", 300, "Time without a report after which a hub counts a node as silent"};

std::string node_name(const Context& context) {
  const bool alone = context.evidence->nodes.size() == 1;
  return !context.node.name.empty() ? context.node.name
         : alone                    ? "this node"
                                    : fmt::format("node {}", &context.node - context.evidence->nodes.data() + 1);
}

// "lacks `iommu=pt`", "has driver 535.54, not 550.90"
std::string difference(const std::string& name, const std::string& value, const std::string& usual) {
  if (value.empty()) return "lacks " + usual;
  if (usual.empty()) return "has " + value;
  if (name.starts_with("boot flag")) return fmt::format("has {}, not {}", value, usual);
  return name.ends_with('s') || contains(name, " in ") ? fmt::format("has {} {}, not {}", value, name, usual)
                                                       : fmt::format("has {} {}, not {}", name, value, usual);
}

Finding drifted(const std::string& name, const Trait& trait, std::string title, std::string evidence) {
  Finding finding{
      trait.severity,
      std::move(title),
      {named(name)},
      {cite(std::move(evidence), trait.source)},
      {.steps = {"Unless it was meant, put it back, in the image or on the provisioning server, so that it lasts."},
       .verify = check_again}};
  const bool of_hardware = name == "GPUs" || name == "active RDMA ports" || name == "PCIe width";
  if (of_hardware) finding.fix = {.steps = {"Check the node itself, which names the part."}, .commands = {as_root}};
  if (of_hardware) finding.layer = Layer::hardware;
  finding.names_node = true;
  return finding;
}

Outcome beside_like(const Context& context, const Fleet::Member& member) {
  Outcome outcome;
  for (const auto& [name, trait] : member.traits) {
    const auto& counts = member.group->traits.at(name);
    size_t all = 0;
    for (const auto& [value, count] : counts) all += count;
    if (all > 1) outcome += passed();
    const auto& [usual, agree] = *std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
    if (trait.value == usual) continue;
    const bool is_odd = all > 2 && 3 * agree >= 2 * all;
    const std::string differs = fmt::format("{} {}", node_name(context), difference(name, trait.value, usual));
    Finding finding = drifted(name, trait,
                              is_odd ? fmt::format("{} of {} agree; {}", agree, all, differs)
                                     : fmt::format("Like nodes differ, with no clear majority; {}", differs),
                              fmt::format("{}: {} here, and {} on {}", name, trait.value.empty() ? "none" : trait.value,
                                          usual.empty() ? "none" : usual, counted(agree, "like node")));
    if (!is_odd) finding.severity = Severity::info;
    outcome += found(std::move(finding));
  }
  return outcome;
}

// A baseline that nobody chose must not turn every upgrade into a warning. Lost hardware has rules of its own.
bool is_lasting(const std::string& name, const Trait& past) {
  const bool was_loaded = (name == "nvidia-peermem" || name == "gdrdrv") && !past.value.empty();
  return was_loaded || name.starts_with("boot flag") || name == "protected PCIe" || name == "NUMA nodes";
}

Outcome beside_baseline(const Context& context, const Node& baseline) {
  const std::map<std::string, Trait> now = traits_of(context.node), earlier = traits_of(baseline);
  Outcome outcome;
  for (const auto& [name, trait] : now) {
    const auto past = earlier.find(name);
    if (past == earlier.end() || (baseline.learned && !is_lasting(name, past->second))) continue;
    outcome += trait.value == past->second.value
                   ? passed()
                   : found(drifted(name, trait,
                                   fmt::format("Since the baseline, {} {}", node_name(context),
                                               difference(name, trait.value, past->second.value)),
                                   fmt::format("{}: {} now, and {} in the baseline", name,
                                               trait.value.empty() ? "none" : trait.value,
                                               past->second.value.empty() ? "none" : past->second.value)));
  }
  // By address, which also holds between a snapshot and NCCL's topology.
  for (const Pair& past : baseline.pairs) {
    const Gpu *a = context.node.gpu_at(baseline.gpu(past.a)->pci), *b = context.node.gpu_at(baseline.gpu(past.b)->pci);
    const Pair* pair = a && b && a->index && b->index ? context.node.pair(*a->index, *b->index) : nullptr;
    if (!pair || !pair->route.known() || (pair->pcie_only && context.node.nccl_view.empty())) continue;
    outcome += passed();
    if (pair->route.nvlinks >= past.route.nvlinks) continue;
    Finding finding = drifted("GPU routes", {.source = pair->source},
                              fmt::format("Since the baseline, {} has lost NVLinks", node_name(context)),
                              fmt::format("{} to {} was {}, and is {}", *a, *b, past.route, pair->route));
    finding.marks = {{.gpu = a->index, .peer = b->index}};
    outcome += found(std::move(finding));
  }
  for (const Gpu& past : baseline.gpus) {
    const Gpu* gpu = context.node.gpu_at(past.pci);
    if (!gpu || !gpu->uuid || !past.uuid || gpu->uuid == past.uuid || baseline.name != context.node.name) continue;
    outcome += found({Severity::info,
                      "Since the baseline, $who has been replaced",
                      {subject_of(*gpu)},
                      {fmt::format("{} was {}, and is {}", *gpu->pci, *past.uuid, *gpu->uuid)},
                      {.steps = {"Save a new baseline."}, .commands = {"sudo gpuvet snapshot -o baseline.json"}}});
  }
  for (Finding& finding : outcome.findings) {
    if (baseline.learned) {
      finding.fix = {
          .steps = {"Unless it was meant, put it back. If it was, acknowledge this, and the agent learns it."},
          .verify = check_again};
    }
  }
  return outcome.judged || baseline.learned ? outcome
                                            : unknown({"the baseline and the input have nothing that can be compared"});
}

constexpr const char* alone = "there is no like node and no baseline";

Outcome drift(const Context& context) {
  const Fleet::Member* member = context.fleet->find(context.node);
  const bool has_no_baseline = !context.baseline && !context.evidence->baselines.empty();
  return (member ? beside_like(context, *member) : Outcome{}) +
         (context.baseline ? beside_baseline(context, *context.baseline) : Outcome{}) +
         (has_no_baseline ? unknown({"the baseline has no node of this name and GPU model"}) : not_applicable(alone));
}

Outcome outlier(const Context& context) {
  const Fleet::Member* member = context.fleet->find(context.node);
  if (!member) return not_applicable("there are too few like nodes");
  Outcome outcome = not_applicable("there are too few like nodes");
  for (const auto& [name, measure] : member->measures) {
    const Spread& spread = member->group->measures.at(name);
    if (static_cast<double>(spread.nodes) < context.policy[least_nodes]) continue;
    const double worse_by = measure.low_is_bad ? spread.median - measure.value : measure.value - spread.median;
    outcome += passed();
    if (worse_by <= std::max(context.policy[deviations] * spread.deviation, measure.floor)) continue;
    Finding finding{
        measure.severity,
        fmt::format("{} stands out from {} like nodes, with {:.0f} {}", node_name(context), spread.nodes - 1,
                    measure.value, name),
        {named(name)},
        {fmt::format("Their median is {:.0f}, and their median deviation {:.1f}", spread.median, spread.deviation)},
        {.steps = {"Check the node itself under load, which names the part."},
         .commands = {"sudo gpuvet check --window 60"}}};
    finding.names_node = true;
    outcome += found(std::move(finding));
  }
  return outcome;
}

Outcome fails_again(const Context& context, const Subject& subject) {
  constexpr double day = 86400;
  const Node& node = context.node;
  const std::string part = node.part_at(subject.pci);
  std::vector<std::string> evidence;
  std::map<int, size_t> by_link;
  for (const Failure& failure : node.failures) {
    if (failure.part != part || node.time.seconds - failure.time > context.policy[repeat_days] * day) continue;
    const std::string where =
        failure.links.empty() ? "" : fmt::format(" on link{} {}", failure.links.size() > 1 ? "s" : "", failure.links);
    evidence.push_back(fmt::format("{} ({}): {}{} at {}", subject, part, failure.rule, where, utc(failure.time)));
    for (const int link : failure.links) ++by_link[link];
  }
  if (static_cast<double>(evidence.size()) < std::max(context.policy[repeat_count], 1.0)) return passed();
  IdSet links;
  for (const auto& [link, times] : by_link) {
    if (times == evidence.size()) links.insert(link);
  }
  Finding finding{
      Severity::warning,
      fmt::format("$who has failed {} times in {:g} days{}", evidence.size(), context.policy[repeat_days],
                  links.size() == 1 ? fmt::format(", each time on NVLink {}", links) : ""),
      {subject},
      evidence,
      service(subject.gpu
                  ? "Resets do not cure it. Have the GPU replaced, or its board if the next one fails there too."
                  : "Have its cable replaced, and if it fails again, the adapter.")};
  finding.fix.commands.push_back(command("sudo gpuvet history --since {:g}d", context.policy[repeat_days]));
  finding.occurrence = std::to_string(std::ranges::count(node.failures, part, &Failure::part));
  return found(std::move(finding));
}

Outcome repeat(const Context& context) {
  if (!context.node.watched) return not_applicable("only an agent keeps a part's history");
  Outcome outcome = passed();
  if (context.node.failures.empty()) return outcome;
  for (const Gpu& gpu : context.node.gpus) outcome += fails_again(context, subject_of(gpu));
  for (const Port& port : context.node.ports) outcome += fails_again(context, subject_of(port));
  return context.node.gpus.empty() ? outcome + without_gpus(context) : outcome;
}

Outcome silent(const Context& context) {
  const Node& node = context.node;
  if (!node.silent_for) return not_applicable("only a hub can miss a node");
  if (*node.silent_for == 0 || *node.silent_for < context.policy[silence]) return passed();
  Finding finding{Severity::warning,
                  fmt::format("{} has stopped reporting", node_name(context)),
                  {named("the node")},
                  {fmt::format("Its last report came at {}", utc(node.time.seconds - *node.silent_for))},
                  {.steps = {"See whether the node is up, and on it whether the agent runs and reaches the hub.",
                             "If it is gone for good, run gpuvet token --remove node:NAME on the hub."},
                   .commands = {"gpuvet status"}}};
  finding.names_node = finding.symptom = true;
  return found(std::move(finding));
}

}  // namespace

Rules fleet_rules() {
  return {
      {{"fleet.drift", Layer::configuration,
        "A node differs from its baseline, or from two thirds of its like, in driver, firmware, boot flags, modules or "
        "topology.",
        "Different hardware. A different kernel, or like nodes with no clear majority (info)."},
       drift},
      {{"fleet.outlier",
        Layer::hardware,
        "A node's error rate or measured bandwidth is far from that of its like.",
        "Under 100 errors a minute or a tenth of the bandwidth; totals of unknown age (info).",
        {&deviations, &least_nodes}},
       outlier},
      {{"fleet.repeat",
        Layer::hardware,
        "An agent has seen the same GPU or adapter fail again and again, by its serial number and across reboots.",
        "Heat and power; what follows from one fault; faults during a silence.",
        {&repeat_count, &repeat_days}},
       repeat},
      {{"fleet.silent",
        Layer::configuration,
        "A node has stopped reporting to its hub.",
        "The time that the hub itself was away.",
        {&silence}},
       silent},
  };
}

}  // namespace gpuvet::diagnose
