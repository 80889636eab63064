// One alert for each incident, for as long as any of its findings stays open.

#include <cmath>
#include <span>

#include "track/lives.hpp"

namespace gpuvet::track {
namespace {

// The first of an incident's findings that calls for someone leads its alert.
std::optional<Firing> alert_of(const Report& report, const std::string& incident) {
  std::optional<Firing> firing;
  for (const Finding& finding : report.findings) {
    if (finding.incident != incident || !finding.needs_action() || !finding.life || finding.life->silenced) continue;
    if (firing) {
      firing->alert.follows.push_back(finding.title);
    } else {
      firing = Firing{{.id = finding.life->episode,
                       .node = report.evidence->nodes[0].name,
                       .rule = finding.rule,
                       .layer = *finding.layer,
                       .title = finding.title,
                       .evidence = finding.evidence,
                       .fix = finding.fix,
                       .started = finding.life->opened}};
      for (const Subject& subject : finding.subjects) firing->alert.subjects.push_back(subject.label);
    }
    Alert& alert = firing->alert;
    alert.severity = std::max(alert.severity, finding.severity);
    alert.page = alert.page || finding.page;
    alert.started = std::min(alert.started, finding.life->opened);
    for (const std::string& job : finding.life->jobs) add_once(alert.jobs, job);
    add_once(firing->episodes, finding.life->episode);
  }
  return firing;
}

}  // namespace

bool update_alerts(std::vector<Firing>& alerts, const Report& report, double wall) {
  // What follows from a fault shows within the next samples, and may turn out to be its cause.
  constexpr double gathering = 1.5;
  std::vector<Firing> now;
  bool changed = false;
  for (const Finding& leader : report.findings) {
    std::optional<Firing> incident = leader.leads ? alert_of(report, leader.incident) : std::nullopt;
    if (!incident) continue;
    bool known = false;
    for (const Firing& past : alerts) {
      if (std::ranges::find_first_of(past.episodes, incident->episodes) == past.episodes.end()) continue;
      known = true;
      // An incident that has come apart stays one alert.
      const auto taken =
          std::ranges::find_if(now, [&](const Firing& other) { return other.alert.id == past.alert.id; });
      if (taken != now.end()) {
        for (const std::string& episode : incident->episodes) add_once(taken->episodes, episode);
        continue;
      }
      Alert& alert = now.emplace_back(*incident).alert;
      std::tie(alert.id, alert.started) = std::tie(past.alert.id, past.alert.started);
      alert.severity = std::max(alert.severity, past.alert.severity);
      alert.page = alert.page || past.alert.page;
      changed = changed || alert.severity != past.alert.severity || alert.page != past.alert.page;
    }
    if (!known && std::abs(wall - incident->alert.started) >= gathering) now.push_back(std::move(*incident));
  }
  changed = changed || !std::ranges::is_permutation(now, alerts, {}, &Firing::episodes, &Firing::episodes);
  alerts = std::move(now);
  return changed;
}

}  // namespace gpuvet::track
