#include "hub/reports.hpp"

#include "diagnose/diagnose.hpp"
#include "present/fleet.hpp"
#include "present/present.hpp"
#include "serve/past.hpp"

namespace gpuvet::hub {
namespace {

Evidence evidence_at(const std::string& name, double time, const store::FleetHistory& history) {
  Evidence evidence = serve::evidence_at(history.scene_at(name, time), time, [&](Node& node, double span) {
    return history.replay(name, node, time, span);
  });
  evidence.nodes[0].name = name;  // an agent speaks only for its own node
  return evidence;
}

Evidence newest_evidence(const FleetNode& node, const store::FleetHistory& history) {
  // By the node's clock, which may not be ours.
  const double heard = node.heard + node.digest->clock_ahead;
  try {
    return evidence_at(node.name(), heard + 1, history);
  } catch (const std::runtime_error&) {  // the findings are still known while the store is down
    Evidence evidence{.nodes = {node.digest->node}};
    evidence.nodes[0].profile.reset();
    complete(evidence.nodes[0]);
    return evidence;
  }
}

}  // namespace

std::string node_report(const FleetNode& node, const store::FleetHistory& history, const Policy& policy) {
  const Evidence evidence = newest_evidence(node, history);
  Report report = diagnose::run_rules(evidence, policy);
  // The agent has seen every second, and the hub only some.
  std::erase_if(report.findings, [&](const Finding& finding) {
    return finding.severity > Severity::info || std::ranges::count(node.findings, finding.id, &Finding::id) > 0;
  });
  report.findings.insert(report.findings.begin(), node.findings.begin(), node.findings.end());
  for (Finding& finding : report.findings) finding.node = 0;
  for (Coverage& coverage : report.coverage) {
    const bool found = std::ranges::count(report.findings, coverage.rule, &Finding::rule) > 0;
    if (found || coverage.state == Checked::found) coverage.state = found ? Checked::found : Checked::unknown;
  }
  diagnose::conclude(report);
  if (node.silent && (!report.worst || report.findings[0].rule == "fleet.silent")) {
    report.verdict = Verdict::unknown;
    report.summary = fmt::format("Cannot tell: the node has not reported since {}.", utc(node.heard));
  }
  return present::report_json(report);
}

std::string past_report(const std::string& node, double time, const store::FleetHistory& history,
                        const Policy& policy) {
  const Evidence evidence = evidence_at(node, time, history);
  Report report = diagnose::run_rules(evidence, policy);
  diagnose::conclude(report);
  return present::report_json(report);
}

std::string fleet_report(const FleetView& view) {
  Evidence evidence;
  Report report{.evidence = &evidence, .summary = present::fleet_summary(view)};
  std::map<size_t, size_t> places;
  for (const Incident& incident : view.incidents) {
    for (const Finding* finding : incident.findings) {
      const auto [place, is_new] = places.try_emplace(finding->node, evidence.nodes.size());
      if (is_new) evidence.nodes.push_back(view.nodes[finding->node].digest->node);
      report.findings.push_back(*finding);
      report.findings.back().node = place->second;
      report.findings.back().incident = incident.id;
    }
  }
  report.matrices.resize(evidence.nodes.size());
  const auto is_seen = [](const FleetNode& node) { return node.state() == NodeState::ok; };
  if (!view.incidents.empty() && view.incidents[0].needs_action()) {
    report.verdict = verdict_of(*report.findings[0].layer);
    report.segment = report.findings[0].segment;
  } else if (!view.nodes.empty() && std::ranges::all_of(view.nodes, is_seen)) {
    report.verdict = Verdict::clean;
  }
  return present::report_json(report);
}

}  // namespace gpuvet::hub
