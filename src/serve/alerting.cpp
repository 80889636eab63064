#include "serve/alerting.hpp"

#include "wire/wire.hpp"

namespace gpuvet::serve {

Alerting::Alerting(const AlertReceivers& receivers, const std::function<std::vector<Alert>(const std::string&)>& recall,
                   const std::function<void(const std::string&, std::string)>& keep) {
  const auto add = [&](auto make, const std::vector<notify::Receiver>& all, std::string_view kind) {
    for (size_t place = 0; place < all.size(); ++place) {
      const std::string name = fmt::format("told {} {} {}", kind, place, all[place].url.name());
      sinks_.push_back(make(all[place], recall(name),
                            [keep, name](const std::vector<Alert>& told) { keep(name, wire::encode(told)); }));
    }
  };
  add(notify::alertmanager, receivers.alertmanagers, "alertmanager");
  add(notify::webhook, receivers.webhooks, "webhook");
}

void Alerting::update(const std::vector<Firing>& alerts) {
  if (sinks_.empty()) return;
  std::vector<Alert> firing;
  firing.reserve(alerts.size());
  for (const Firing& each : alerts) firing.push_back(each.alert);
  for (const auto& sink : sinks_) sink->update(firing);
}

void Alerting::add_sources(std::vector<SourceStatus>& sources) const {
  std::map<std::string, int> counts;
  for (const auto& sink : sinks_) {
    SourceStatus& status = sources.emplace_back(sink->status());
    if (const int number = ++counts[status.name]; number > 1) status.name += fmt::format("-{}", number);
  }
}

void SourceLog::update(const std::vector<SourceStatus>& sources, const std::function<void(std::string_view)>& log) {
  std::map<std::string, std::vector<std::string>> changes;
  for (const SourceStatus& source : sources) {
    if (std::exchange(errors_[source.name], source.error) != source.error) changes[source.error].push_back(source.name);
  }
  for (const auto& [error, names] : changes) {
    log(fmt::format("{}: {}", listed(names), error.empty() ? "working again" : error));
  }
}

}  // namespace gpuvet::serve
