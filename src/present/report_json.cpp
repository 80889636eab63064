#include "present/json.hpp"
#include "present/parts.hpp"

namespace gpuvet::present {
namespace {

json::object finding_json(const Report& report, const Finding& finding) {
  std::vector<std::string> subjects;
  subjects.reserve(finding.subjects.size() + finding.parts.size());
  for (const Subject& subject : finding.subjects) subjects.push_back(subject.label);
  for (const std::string& part : finding.parts) add_once(subjects, part);

  json::object object{{"id", finding.id},
                      {"rule", finding.rule},
                      {"severity", to_json(finding.severity)},
                      {"layer", to_json(finding.layer)},
                      {"node", report.evidence->nodes[finding.node].name},
                      {"node_index", finding.node},
                      {"title", finding.title},
                      {"subjects", to_json(subjects)},
                      {"evidence", to_json(finding.evidence)},
                      {"segment", to_json(finding.segment)},
                      {"shape", to_json(finding.shape)},
                      {"incident", finding.incident},
                      {"page", finding.page},
                      {"marks", marks_json(report.evidence->nodes[finding.node], finding)},
                      {"fix", fix_json(finding.fix)}};
  if (const auto& life = finding.life) {
    object["life"] = json::object{{"opened", utc(life->opened)},
                                  {"clearing", life->clearing},
                                  {"silenced", life->silenced},
                                  {"jobs", to_json(life->jobs)}};
  }
  if (finding.acknowledged) object["acknowledged"] = ack_json(*finding.acknowledged);
  return object;
}

json::object coverage_json(const Report& report, const Coverage& coverage) {
  json::object object{{"rule", coverage.rule},
                      {"node", report.evidence->nodes[coverage.node].name},
                      {"node_index", coverage.node},
                      {"state", to_json(coverage.state)}};
  std::vector<std::string> reasons;
  reasons.reserve(coverage.gaps.size());
  for (const Gap& gap : coverage.gaps) reasons.push_back(gap.reason);
  if (coverage.state == Checked::not_applicable) reasons = {coverage.excuse};
  if (!reasons.empty()) object["reason"] = join(reasons, "; ");
  return object;
}

}  // namespace

json::object fix_json(const Fix& fix) {
  return {{"steps", to_json(fix.steps)},
          {"commands", to_json(fix.commands)},
          {"disruption", fix.disruption},
          {"verify", fix.verify}};
}

json::object ack_json(const Ack& ack) {
  return {{"by", ack.by}, {"note", ack.note}, {"until", ack.until ? to_json(utc(*ack.until)) : json::value()}};
}

void write_report_json(const Report& report, const std::function<void(std::string_view)>& write) {
  const Evidence& evidence = *report.evidence;
  json::object object{{"schema", 1},
                      {"verdict", to_json(report.verdict)},
                      {"summary", report.summary},
                      {"segment", to_json(report.segment)},
                      {"next", to_json(report.next)}};
  object["inputs"] = to_json(evidence.inputs, [](const Input& input) {
    return json::object{
        {"path", input.path}, {"formats", to_json(input.formats)}, {"problems", to_json(input.problems)}};
  });
  object["findings"] = to_json(report.findings, [&](const Finding& finding) { return finding_json(report, finding); });
  object["coverage"] =
      to_json(report.coverage, [&](const Coverage& coverage) { return coverage_json(report, coverage); });
  // A node at a time: a thousand of them are hundreds of megabytes.
  const std::string head = indented(std::move(object));
  write(std::string_view(head).substr(0, head.rfind("\n}")));
  write(",\n  \"nodes\": [");
  for (size_t i = 0; i < evidence.nodes.size(); ++i) {
    write((i == 0 ? "\n    " : ",\n    ") + indented(node_json(report, i), 2));
  }
  write(evidence.nodes.empty() ? "]\n}\n" : "\n  ]\n}\n");
}

std::string report_json(const Report& report) {
  std::string text;
  write_report_json(report, [&](std::string_view part) { text += part; });
  return text;
}

std::string rules_json(const std::vector<RuleInfo>& rules, const Policy& policy) {
  const auto threshold_json = [&](const Threshold* threshold) {
    return json::object{{"id", threshold->id},
                        {"value", policy[*threshold]},
                        {"default", threshold->standard},
                        {"meaning", threshold->meaning},
                        {"origin", threshold->origin}};
  };
  return indented(to_json(rules, [&](const RuleInfo& rule) {
    return json::object{{"id", rule.id},
                        {"layer", to_json(rule.layer)},
                        {"enabled", !policy.disables(rule)},
                        {"fires_on", rule.fires_on},
                        {"ignores", rule.ignores},
                        {"thresholds", to_json(rule.thresholds, threshold_json)}};
  }));
}

}  // namespace gpuvet::present
