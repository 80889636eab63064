// Alertmanager is told the whole state each time, and knows an alert by its labels.

#include <boost/json/serialize.hpp>
#include <deque>

#include "notify/alert_outbox.hpp"
#include "os/time.hpp"

namespace gpuvet::notify {
namespace {

namespace json = boost::json;

// In seconds.
constexpr double resend_every = 60, expire_after = 300, resend_resolved_for = 300;

constexpr size_t most_resolved = 128;

json::object labels_of(const Alert& alert) {
  return {{"alertname", "GpuvetIncident"},        {"node", printable(alert.node)},
          {"incident", printable(alert.id)},      {"rule", printable(alert.rule)},
          {"layer", name_of(alert.layer)},        {"severity", name_of(alert.severity)},
          {"page", alert.page ? "true" : "false"}};
}

Alert with_labels_of(const Alert& frozen, Alert alert) {
  std::tie(alert.node, alert.rule, alert.layer, alert.severity, alert.page) =
      std::tie(frozen.node, frozen.rule, frozen.layer, frozen.severity, frozen.page);
  return alert;
}

json::object annotations_of(const Alert& alert) {
  json::object annotations;
  const auto add = [&](std::string_view name, std::vector<std::string> lines) {
    for (std::string& line : lines) line = printable(line);
    if (const std::string text = join(lines, "\n"); !text.empty()) annotations[name] = text;
  };
  add("summary", {alert.title});
  add("subjects", alert.subjects);
  add("evidence", alert.evidence);
  add("follows", alert.follows);
  add("jobs", alert.jobs);
  add("steps", alert.fix.steps);
  add("commands", alert.fix.commands);
  add("disruption", {alert.fix.disruption});
  add("verify", {alert.fix.verify});
  return annotations;
}

json::object alert_json(const Alert& alert, double ends) {
  // Alertmanager refuses an alert that ends before it starts, as one may after the clock is set back.
  return {{"labels", labels_of(alert)},
          {"annotations", annotations_of(alert)},
          {"startsAt", utc(std::min(alert.started, ends))},
          {"endsAt", utc(ends)}};
}

class AlertmanagerOutbox final : public AlertOutbox {
 public:
  AlertmanagerOutbox(std::vector<Alert> told, Remember remember)
      : AlertOutbox(std::move(remember)), firing_(by_id(std::move(told))) {}

  void update(const std::vector<Alert>& firing) override {
    for (Alert& ended : extract_ended(firing_, firing)) resolve(std::move(ended));
    for (const Alert& alert : firing) {
      const auto known = firing_.find(alert.id);
      if (known == firing_.end()) {
        fire(alert);
      } else if (escalates(known->second, alert)) {
        resolve(known->second);
        fire(alert);
      } else {
        known->second = with_labels_of(known->second, alert);
      }
    }
    // What was told before a restart may be about to expire.
    if (!std::exchange(updated_, true) && !firing_.empty()) changed_ = true;
  }

  double due() const override {
    if (changed_) return at_once;
    return updated_ && !(firing_.empty() && resolved_.empty()) ? resend_at_ : never;
  }

  Letter take() override {
    if (std::exchange(changed_, false)) untold_ = firing_;
    taken_at_ = os::now();
    json::array alerts;
    for (const Resolved& resolved : resolved_) alerts.push_back(alert_json(resolved.alert, resolved.ended));
    for (const auto& [id, alert] : firing_) alerts.push_back(alert_json(alert, os::wall_time() + expire_after));
    return {"/api/v2/alerts", "application/json", json::serialize(alerts)};
  }

  void settle(Letter /*letter*/, Delivery delivery) override {
    resend_at_ = delivery == Delivery::postponed ? at_once : taken_at_ + resend_every;
    if (delivery == Delivery::postponed) return;
    std::erase_if(resolved_, [&](const Resolved& resolved) { return resolved.resend_until <= taken_at_; });
    if (delivery == Delivery::accepted && untold_) receiver_knows(*std::exchange(untold_, {}));
  }

 private:
  struct Resolved {
    Alert alert;
    double ended;         // seconds since 1970
    double resend_until;  // on the clock of os::now
  };

  void fire(const Alert& alert) {
    const json::object labels = labels_of(alert);
    std::erase_if(resolved_, [&](const Resolved& earlier) { return labels_of(earlier.alert) == labels; });
    firing_[alert.id] = alert;
    changed_ = true;
  }

  void resolve(Alert alert) {
    // One that is dropped here still expires at the receiver.
    if (resolved_.size() == most_resolved) resolved_.pop_front();
    resolved_.push_back({std::move(alert), os::wall_time(), os::now() + resend_resolved_for});
    changed_ = true;
  }

  Alerts firing_;  // under the labels with which they first fired
  std::deque<Resolved> resolved_;
  std::optional<Alerts> untold_;  // sent, and not yet accepted
  bool updated_ = false, changed_ = false;
  double taken_at_ = 0, resend_at_ = at_once;
};

}  // namespace

std::unique_ptr<AlertSink> alertmanager(Receiver receiver, std::vector<Alert> told, Remember remember) {
  return std::make_unique<CourierSink>("alertmanager", std::move(receiver),
                                       std::make_shared<AlertmanagerOutbox>(std::move(told), std::move(remember)));
}

}  // namespace gpuvet::notify
