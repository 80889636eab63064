// One alert for each incident, for as long as any of its findings stays open.

#include <cmath>
#include <set>

#include "track/lives.hpp"

namespace gpuvet::track {
namespace {

// The first of an incident's findings that calls for someone leads its alert.
void add_to(std::optional<Firing>& firing, const Finding& finding, const std::string& node) {
  constexpr size_t most_listed = 20;
  if (!finding.needs_action() || !finding.life || finding.life->silenced) return;
  if (!firing) {
    firing = Firing{{.id = finding.life->episode,
                     .node = node,
                     .rule = finding.rule,
                     .layer = *finding.layer,
                     .title = finding.title,
                     .evidence = finding.evidence,
                     .fix = finding.fix,
                     .started = finding.life->opened}};
    for (const Subject& subject : finding.subjects) firing->alert.subjects.push_back(subject.label);
  } else if (firing->alert.follows.size() < most_listed) {
    firing->alert.follows.push_back(node == firing->alert.node ? finding.title
                                                               : fmt::format("{}: {}", node, finding.title));
  }
  Alert& alert = firing->alert;
  alert.severity = std::max(alert.severity, finding.severity);
  alert.page = alert.page || finding.page;
  alert.started = std::min(alert.started, finding.life->opened);
  for (const std::string& job : finding.life->jobs) {
    if (alert.jobs.size() < most_listed) add_once(alert.jobs, job);
  }
  firing->episodes.push_back(fmt::format("{} {}", node, finding.life->episode));
}

bool update(std::vector<Firing>& alerts, std::vector<Firing> incidents, double wall, double gathering) {
  std::map<std::string_view, std::set<size_t>> by_episode;
  for (size_t place = 0; place < alerts.size(); ++place) {
    for (const std::string& episode : alerts[place].episodes) by_episode[episode].insert(place);
  }
  std::map<size_t, Firing> continued;
  std::vector<Firing> fresh;
  for (Firing& incident : incidents) {
    std::set<size_t> places;
    for (const std::string& episode : incident.episodes) {
      if (const auto known = by_episode.find(episode); known != by_episode.end()) {
        places.insert(known->second.begin(), known->second.end());
      }
    }
    for (const size_t place : places) {
      // An incident that has come apart stays one alert.
      const auto [taken, is_first] = continued.try_emplace(place, incident);
      if (!is_first) std::ranges::copy(incident.episodes, std::back_inserter(taken->second.episodes));
    }
    if (places.empty() && std::abs(wall - incident.alert.started) >= gathering) fresh.push_back(std::move(incident));
  }
  bool changed = !fresh.empty() || continued.size() < alerts.size();
  std::vector<Firing> now;
  for (auto& [place, firing] : continued) {
    const Alert& past = alerts[place].alert;
    Alert& alert = firing.alert;
    std::tie(alert.id, alert.started) = std::tie(past.id, past.started);
    alert.severity = std::max(alert.severity, past.severity);
    alert.page = alert.page || past.page;
    changed = changed || alert.severity != past.severity || alert.page != past.page ||
              firing.episodes != alerts[place].episodes;
    now.push_back(std::move(firing));
  }
  std::ranges::move(fresh, std::back_inserter(now));
  alerts = std::move(now);
  return changed;
}

}  // namespace

bool update_alerts(std::vector<Firing>& alerts, const Report& report, double wall) {
  // What follows from a fault shows within the next samples, and may turn out to be its cause.
  constexpr double gathering = 1.5;
  std::vector<Firing> incidents;
  for (auto next = report.findings.begin(); next != report.findings.end();) {
    std::optional<Firing> firing;
    for (const std::string& incident = next->incident; next != report.findings.end() && next->incident == incident;
         ++next) {
      add_to(firing, *next, report.evidence->nodes[0].name);
    }
    if (firing) incidents.push_back(std::move(*firing));
  }
  return update(alerts, std::move(incidents), wall, gathering);
}

bool update_alerts(std::vector<Firing>& alerts, const FleetView& fleet) {
  constexpr double gathering = 3;  // each node behind a switch sees its fault in its own second
  std::vector<Firing> incidents;
  for (const Incident& incident : fleet.incidents) {
    std::optional<Firing> firing;
    for (const Finding* finding : incident.findings) add_to(firing, *finding, fleet.nodes[finding->node].name());
    if (!firing) continue;
    if (incident.nodes.size() > 1) firing->alert.title = incident.title;
    incidents.push_back(std::move(*firing));
  }
  return update(alerts, std::move(incidents), fleet.time, gathering);
}

}  // namespace gpuvet::track
