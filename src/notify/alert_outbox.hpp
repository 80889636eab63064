#pragma once

// What Alertmanager and the webhook share.

#include "notify/courier.hpp"

namespace gpuvet::notify {

using Alerts = std::map<std::string, Alert>;  // by id

inline Alerts by_id(std::vector<Alert> alerts) {
  Alerts found;
  for (Alert& alert : alerts) std::swap(found[alert.id], alert);
  return found;
}

inline bool escalates(const Alert& from, const Alert& to) {
  return to.severity > from.severity || (to.page && !from.page);
}

// Takes out those that no longer fire.
inline std::vector<Alert> extract_ended(Alerts& alerts, const std::vector<Alert>& firing) {
  std::vector<Alert> ended;
  for (const auto& [id, alert] : alerts) {
    if (std::ranges::count(firing, id, &Alert::id) == 0) ended.push_back(alert);
  }
  for (const Alert& alert : ended) alerts.erase(alert.id);
  return ended;
}

class AlertOutbox : public Outbox {
 public:
  explicit AlertOutbox(Remember remember) : remember_(std::move(remember)) {}

  virtual void update(const std::vector<Alert>& firing) = 0;

  void remember() final {
    if (const auto news = std::exchange(news_, {}); news && remember_) remember_(*news);
  }

 protected:
  // For `settle` to call.
  void receiver_knows(const Alerts& alerts) {
    news_.emplace();
    for (const auto& [id, alert] : alerts) news_->push_back(alert);
  }

 private:
  Remember remember_;
  std::optional<std::vector<Alert>> news_;
};

class CourierSink final : public AlertSink {
 public:
  CourierSink(std::string name, Receiver receiver, std::shared_ptr<AlertOutbox> outbox)
      : outbox_(std::move(outbox)), courier_(std::move(name), std::move(receiver), outbox_) {}

  void update(const std::vector<Alert>& firing) override {
    courier_.change([&] { outbox_->update(firing); });
  }
  SourceStatus status() const override { return courier_.status(); }

 private:
  std::shared_ptr<AlertOutbox> outbox_;
  Courier courier_;
};

}  // namespace gpuvet::notify
