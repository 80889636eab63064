#include <boost/crc.hpp>

#include "diagnose/diagnose.hpp"
#include "diagnose/fixes.hpp"
#include "diagnose/fleet.hpp"
#include "diagnose/jobs.hpp"
#include "diagnose/logged.hpp"

namespace gpuvet::diagnose {
namespace {

const Rules& rule_table() {
  static const Rules table = [] {
    Rules all;
    for (const auto family :
         {driver_rules,        gpu_presence_rules, memory_rules,       nvswitch_rules,       nvlink_topology_rules,
          gpu_rules,           gpu_clock_rules,    nvlink_rules,       pcie_error_rules,     pcie_link_rules,
          net_port_rules,      net_error_rules,    iommu_rules,        pcie_peer_rules,      nccl_setting_rules,
          nccl_topology_rules, gdr_rules,          gdr_distance_rules, nccl_transport_rules, nccl_error_rules,
          nvlink_idle_rules,   bandwidth_rules,    fleet_rules,        numa_rules,           workload_rules,
          hang_rules}) {
      std::ranges::move(family(), std::back_inserter(all));
    }
    return all;
  }();
  return table;
}

std::vector<std::string> keys_of(const Finding& finding) {
  std::vector<std::string> keys;
  for (const Subject& subject : finding.subjects) keys.push_back(subject.key);
  return keys;
}

void absorb_evidence(Finding& finding, Finding& other) {
  for (std::string& line : other.evidence) add_once(finding.evidence, std::move(line));
  finding.occurrence += other.occurrence;
  if (other.severity < finding.severity) return;

  for (std::string& part : other.parts) add_once(finding.parts, std::move(part));
  finding.lull = finding.lull && other.lull;
  finding.personal = finding.personal || other.personal;
  for (const auto& link : other.links) add_once(finding.links, link);
  std::ranges::move(other.marks, std::back_inserter(finding.marks));
}

// The counters and the log may both show one fault, and one fault may show on many GPUs.
std::vector<Finding> combine(std::vector<Finding> findings) {
  std::ranges::stable_sort(findings, std::greater{}, &Finding::severity);
  std::vector<Finding> by_subject;
  std::map<std::vector<std::string>, size_t> places;
  for (Finding& finding : findings) {
    const auto [place, is_new] = places.try_emplace(keys_of(finding), by_subject.size());
    is_new ? by_subject.push_back(std::move(finding)) : absorb_evidence(by_subject[place->second], finding);
  }

  std::vector<Finding> combined;
  for (Finding& finding : by_subject) {
    const auto alike = std::ranges::find_if(combined, [&](const Finding& other) {
      return other.title == finding.title && other.severity == finding.severity;
    });
    if (alike == combined.end()) {
      combined.push_back(std::move(finding));
      continue;
    }
    absorb_evidence(*alike, finding);
    std::ranges::move(finding.subjects, std::back_inserter(alike->subjects));
    for (std::string& command : finding.fix.commands) add_once(alike->fix.commands, std::move(command));
  }
  return combined;
}

Onset onset_of(const Finding& finding, const Context& context) {
  const auto is_one_of = [&](std::string_view starts) {
    return std::ranges::any_of(words(starts), [&](std::string_view start) { return finding.rule.starts_with(start); });
  };
  const bool happened = !finding.occurrence.empty();
  // Drivers, modules and links come up in no fixed order.
  if (context.booting() && is_one_of(happened ? "net." : "driver. gpu.missing net. gdr. fleet.drift")) {
    return Onset::not_yet;
  }
  if (happened || is_one_of("fleet.silent")) return Onset::at_once;
  if (context.links_training() && is_one_of("nvlink.")) return Onset::not_yet;
  // A reset, which is what a pause is for, takes the GPU off the bus for a moment.
  if (context.node.driver.state == DriverState::paused && is_one_of("gpu. pcie.")) return Onset::not_yet;
  const bool lost = is_one_of("nvlink.down nvlink.pcie-fallback net.port-down") ||
                    (is_one_of("gpu.lost") && !context.links_training());
  return lost && finding.severity == Severity::critical ? Onset::at_once : Onset::when_sustained;
}

void complete(Finding& finding, const Rule& rule, const Context& context) {
  const Node& node = context.node;
  if (const size_t at = finding.title.find("$who"); at != std::string::npos) {
    finding.title.replace(at, 4, who(finding.subjects));
    if (at == 0) finding.title[0] = static_cast<char>(std::toupper(finding.title[0]));
  }
  finding.title += '.';
  finding.rule = rule.id;
  finding.layer = finding.layer.value_or(rule.layer);
  finding.personal = finding.personal || std::ranges::any_of(finding.subjects, &Subject::personal);
  finding.onset = onset_of(finding, context);
  pause_around_resets(finding.fix);
  const std::string identity = fmt::format("{} {} {}", node.name, rule.id, fmt::join(keys_of(finding), " "));
  boost::crc_32_type checksum;
  checksum.process_bytes(identity.data(), identity.size());
  finding.id = fmt::format("{:06x}", checksum.checksum() & 0xffffff);
}

// A finding that several nodes have from the same borrowed evidence is of one of them, and nothing says which.
void unname_borrowed(Report& report) {
  std::map<std::pair<std::string, std::vector<std::string>>, size_t> firsts;
  std::vector<Finding> kept;
  for (Finding& finding : report.findings) {
    if (report.evidence->nodes[finding.node].borrows) {
      const auto [first, is_new] = firsts.try_emplace({finding.title, finding.evidence}, kept.size());
      if (!is_new) {
        if (!std::exchange(kept[first->second].of_whole_job, true)) {
          kept[first->second].evidence.emplace_back("The input does not say which host this is of");
        }
        continue;
      }
    }
    kept.push_back(std::move(finding));
  }
  report.findings = std::move(kept);
}

const Node* baseline_like(const Evidence& evidence, const Node& node) {
  const Node* baseline = evidence.baseline_of(node);
  if (!baseline || baseline->gpus.empty() || node.gpus.empty()) return baseline;
  const auto &now = platform_of(node.gpus[0]).model, &then = platform_of(baseline->gpus[0]).model;
  return now.empty() || then.empty() || now == then ? baseline : nullptr;
}

}  // namespace

const std::vector<RuleInfo>& rules() {
  static const std::vector<RuleInfo> infos(rule_table().begin(), rule_table().end());
  return infos;
}

Report run_rules(const Evidence& evidence, const Policy& policy, std::string_view only) {
  Report report{.evidence = &evidence};
  const Fleet fleet(evidence.nodes);
  for (size_t place = 0; place < evidence.nodes.size(); ++place) {
    const Node& node = evidence.nodes[place];
    const std::vector<Job> jobs = jobs_of(node);
    const std::vector<Subject> logged = subjects_of_events(node);
    const Context context{node, policy, &evidence, &fleet, baseline_like(evidence, node), &jobs, &logged};
    for (const Rule& rule : rule_table()) {
      if (!rule.id.starts_with(only)) continue;
      Outcome outcome =
          policy.disables(rule) ? not_applicable("it is switched off in the settings") : rule.judge(context);
      const Checked state = !outcome.findings.empty() ? Checked::found
                            : !outcome.gaps.empty()   ? Checked::unknown
                            : outcome.judged          ? Checked::passed
                                                      : Checked::not_applicable;
      std::vector<Gap> gaps;
      for (const Gap& gap : outcome.gaps) add_once(gaps, {gap.reason, gap.command});
      report.coverage.push_back({std::string(rule.id), place, state, outcome.judged, std::move(outcome.excuse),
                                 std::move(gaps), node.watched ? std::move(outcome.gaps) : std::vector<Gap>()});
      for (Finding& finding : combine(std::move(outcome.findings))) {
        complete(finding, rule, context);
        finding.node = place;
        report.findings.push_back(std::move(finding));
      }
    }
  }
  unname_borrowed(report);
  return report;
}

}  // namespace gpuvet::diagnose
