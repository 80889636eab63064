#include "present/fleet.hpp"

#include "present/json.hpp"
#include "present/metrics_writer.hpp"

namespace gpuvet::present {
namespace {

json::object node_summary(const FleetNode& node) {
  const Digest& digest = *node.digest;
  const NodeState state = node.state();
  const auto named = std::ranges::find_if(digest.node.gpus, [](const Gpu& gpu) { return !gpu.model.empty(); });
  json::object object{{"name", node.name()},
                      {"state", to_json(state)},
                      {"model", named == digest.node.gpus.end() ? "" : named->model},
                      {"gpus", digest.node.gpus.size()},
                      {"driver", digest.node.driver.version}};
  std::vector<std::string> rules;
  IdSet bad;
  for (const Finding& finding : node.findings) {
    add_once(rules, finding.rule);
    if (finding.needs_action() && !object.contains("summary")) object["summary"] = finding.title;
    for (const Subject& subject : finding.subjects) {
      if (subject.gpu && finding.needs_action()) bad.insert(*subject.gpu);
    }
  }
  if (state == NodeState::unknown) object["summary"] = digest.summary;
  if (node.silent) object["last_seen"] = utc(node.heard);
  if (digest.paused) object["paused"] = true;
  if (node.silenced) object["silenced"] = true;
  if (!digest.node.labels.empty()) object["labels"] = map_json(digest.node.labels);
  if (!digest.jobs.empty()) object["jobs"] = to_json(digest.jobs);
  if (!rules.empty()) object["rules"] = to_json(rules);
  if (!bad.empty()) object["bad_gpus"] = json::array(bad.begin(), bad.end());
  if (!digest.domain.empty()) object["domain"] = digest.domain;
  return object;
}

json::object incident_json(const FleetView& fleet, const Incident& incident) {
  constexpr size_t most_listed = 50;
  const Finding& leader = *incident.findings[0];
  std::vector<std::string> jobs;
  std::optional<double> opened;
  bool silenced = true;
  json::array findings;
  for (const Finding* finding : incident.findings) {
    silenced = silenced && finding->life && finding->life->silenced;
    if (finding->life) opened = std::min(opened.value_or(finding->life->opened), finding->life->opened);
    if (findings.size() == most_listed) continue;
    for (const std::string& job : finding->life.value_or(Life{}).jobs) add_once(jobs, job);
    findings.emplace_back(json::object{{"node", fleet.nodes[finding->node].name()},
                                       {"id", finding->id},
                                       {"rule", finding->rule},
                                       {"severity", to_json(finding->severity)},
                                       {"title", finding->title}});
  }
  const bool acknowledged = leader.acknowledged && !incident.needs_action();
  return {{"id", incident.id},
          {"rule", leader.rule},
          {"severity", to_json(incident.severity)},
          {"layer", to_json(leader.layer)},
          {"page", std::ranges::any_of(incident.findings, &Finding::page)},
          {"title", incident.title},
          {"opened", opened ? to_json(utc(*opened)) : json::value()},
          {"nodes", to_json(incident.nodes, [&](size_t place) { return json::string(fleet.nodes[place].name()); })},
          {"acknowledged", acknowledged ? json::value(ack_json(*leader.acknowledged)) : json::value()},
          {"silenced", silenced},
          {"jobs", to_json(jobs)},
          {"evidence", to_json(leader.evidence)},
          {"fix", fix_json(leader.fix)},
          {"findings", std::move(findings)}};
}

json::array domains_json(const FleetView& fleet) {
  struct Domain {
    json::array nodes;
    size_t gpus = 0;
    NodeState state = NodeState::ok;
  };
  std::map<std::string_view, Domain> domains;
  for (const FleetNode& node : fleet.nodes) {
    if (node.digest->domain.empty()) continue;
    Domain& domain = domains[node.digest->domain];
    domain.nodes.emplace_back(node.name());
    domain.gpus += node.digest->node.gpus.size();
    domain.state = std::max(domain.state, node.state());
  }
  return to_json(domains, [](const auto& entry) {
    return json::object{{"id", entry.first},
                        {"nodes", entry.second.nodes},
                        {"gpus", entry.second.gpus},
                        {"state", to_json(entry.second.state)}};
  });
}

std::map<NodeState, size_t> count_states(const FleetView& fleet) {
  std::map<NodeState, size_t> counts;
  for (const NodeState state :
       {NodeState::ok, NodeState::unknown, NodeState::silent, NodeState::warning, NodeState::critical}) {
    counts[state];
  }
  for (const FleetNode& node : fleet.nodes) ++counts[node.state()];
  return counts;
}

}  // namespace

std::string fleet_summary(const FleetView& fleet) {
  if (fleet.nodes.empty()) return "No agent has reported yet.";
  auto counts = count_states(fleet);
  const size_t sick = counts[NodeState::warning] + counts[NodeState::critical],
               unseen = counts[NodeState::unknown] + counts[NodeState::silent];
  const auto incidents = static_cast<size_t>(std::ranges::count_if(fleet.incidents, &Incident::needs_action));
  const std::string rest = unseen > 0 ? fmt::format("; {} cannot be seen.", counted(unseen, "node")) : ".";
  if (sick > 0) {
    return fmt::format("{} on {} of {}{}", counted(incidents, "incident"), sick, counted(fleet.nodes.size(), "node"),
                       rest);
  }
  return counts[NodeState::ok] == 0
             ? "No node can be seen."
             : fmt::format("Nothing to act on in {}{}", counted(counts[NodeState::ok], "node"), rest);
}

// An item at a time, as a tree of all would be many times the text.
std::string fleet_json_head(const FleetView& fleet) {
  const auto silence_json = [](const auto& entry) {
    const Silence& silence = entry.second;
    return json::object{{"id", entry.first},
                        {"nodes", to_json(silence.nodes)},
                        {"rules", to_json(silence.rules)},
                        {"until", utc(silence.until)},
                        {"by", silence.by},
                        {"note", silence.note}};
  };
  std::string text;
  append_compact(json::object{{"schema", 1},
                              {"summary", fleet_summary(fleet)},
                              {"domains", domains_json(fleet)},
                              {"silences", to_json(fleet.silences, silence_json)}},
                 text);
  text.pop_back();
  const auto add_list = [&](std::string_view name, const auto& items, auto convert) {
    text += fmt::format(",\n\"{}\":[", name);
    for (const auto& item : items) append_compact(convert(item), text += &item == items.data() ? "\n" : ",\n");
    text += ']';
  };
  add_list("incidents", fleet.incidents, [&](const Incident& incident) { return incident_json(fleet, incident); });
  add_list("nodes", fleet.nodes, node_summary);
  return text;
}

std::string fleet_json_tail(const FleetView& fleet) { return fmt::format(",\n\"time\":\"{}\"}}\n", utc(fleet.time)); }

std::string fleet_metrics(const FleetView& fleet, const std::vector<SourceStatus>& sources) {
  MetricsWriter writer(4096);
  writer.family("gpuvet_fleet_nodes", Kind::gauge, "Nodes in each state");
  for (const auto& [state, count] : count_states(fleet)) {
    writer.add(Labels().add("state", state), static_cast<double>(count));
  }
  std::map<std::pair<std::string_view, Severity>, double> incidents;
  for (const Incident& incident : fleet.incidents) {
    if (incident.needs_action()) ++incidents[{incident.findings[0]->rule, incident.severity}];
  }
  writer.family("gpuvet_fleet_incidents", Kind::gauge, "Incidents that need action");
  for (const auto& [kind, count] : incidents) {
    writer.add(Labels().add("rule", kind.first).add("severity", kind.second), count);
  }
  writer.family("gpuvet_source_success", Kind::gauge, "Whether the store or receiver works");
  for (const SourceStatus& source : sources) writer.add_flag(Labels().add("source", source.name), source.ok);
  return writer.take();
}

}  // namespace gpuvet::present
