#include "agent/journal.hpp"

#include <boost/container_hash/hash.hpp>

#include "diagnose/diagnose.hpp"
#include "serve/past.hpp"

namespace gpuvet::agent {
namespace {

// Changes when a past report would differ in something that samples do not hold.
size_t shape_of(const Report& seen) {
  const Node& node = seen.evidence->nodes[0];
  size_t hash = 0;
  const auto add = [&](const auto&... values) { (boost::hash_combine(hash, values), ...); };
  add(node.driver.state, node.seen.pci, node.seen.ports, node.seen.processes, node.seen.log, node.events.size(),
      node.pci.devices.size(), node.ports.size(), seen.evidence->baselines.size());
  for (const Gpu& gpu : node.gpus) add(gpu.access, gpu.links_up());
  for (const Process& process : node.processes) add(process.pid, process.environment_state);
  for (const Finding& finding : seen.findings) add(finding.id, finding.severity);
  return hash;
}

}  // namespace

Journal::Journal(const Options& options)
    : options_(options),
      recorder_(history_in(options.state), options.retention),
      alerting_(
          options.receivers, [this](const std::string& name) { return recall<std::vector<Alert>>(name); },
          [this](const std::string& name, std::string told) { recorder_.record({}, {{name, std::move(told)}}); }) {
  if (options.hub) uplink_.emplace(options);
  if (options.otlp) otlp_.emplace(*options.otlp);
}

void Journal::note(Entry entry) {
  entry.id = recorder_.new_entry_id();
  if (entry.kind == EntryKind::agent) {
    options_.log(entry.title);
  } else if (!entry.finding.empty()) {
    options_.log(fmt::format("{} {} [{}]: {}", name_of(entry.kind), entry.rule, entry.finding, entry.title));
  }
  entries_.push_back(std::move(entry));
}

bool Journal::note(const Node& node, const Event& event) {
  constexpr double burst_lasts = 60;
  if (event.kind == EventKind::booted || event.kind == EventKind::nic_started) return false;
  Burst& burst = bursts_[{event.kind, event.code, event.device}];
  const bool is_new = burst.entry.id == 0 || std::abs(*event.date - burst.entry.time) > burst_lasts;
  if (is_new && burst.told < burst.entry.count && burst.entry.id != 0) entries_.push_back(burst.entry);
  if (is_new) {
    burst = {diagnose::entry_of(node, event)};
    burst.entry.id = recorder_.new_entry_id();
  } else {
    burst.entry.count += event.count;
  }
  burst.last = *event.date;
  return is_new;
}

void Journal::commit(const Node& node, const AgentStatus& status) {
  // A finding should be on disk before anyone hears of it, but a slow disk must not keep it from them.
  constexpr double patience = 0.03;
  std::vector<Entry> news, whole;
  bool has_new_event = false;
  for (auto& [identity, burst] : bursts_) {
    if (burst.told == burst.entry.count) continue;
    whole.push_back(burst.entry);
    has_new_event = has_new_event || burst.told == 0;
    Entry& more = news.emplace_back(burst.entry);
    if (burst.told > 0) more.time = burst.last;
    more.count -= std::exchange(burst.told, burst.entry.count);
  }
  const bool has_findings = !entries_.empty();
  news.insert(news.end(), entries_.begin(), entries_.end());
  std::ranges::move(std::exchange(entries_, {}), std::back_inserter(whole));
  if (otlp_ && !news.empty()) otlp_->push_logs(node, status, news);
  if (uplink_ && !whole.empty()) uplink_->outbox().add_entries(whole);
  if (uplink_ && (has_findings || has_new_event)) uplink_->hurry();
  if (!whole.empty() || !states_.empty()) {
    recorder_.record(std::move(whole), std::exchange(states_, {}), has_findings ? patience : 0);
  }
}

void Journal::record(const Report& seen, store::Instant now) {
  // Changes are recorded at once, but a node that never stops changing gets one scene a minute.
  constexpr double routine = 300, most_at_once = 20, refill = 60;
  const double allowance = std::min(scene_allowance_ + (now.steady - scene_at_) / refill, most_at_once);
  const size_t shape = shape_of(seen);
  if ((shape != scene_shape_ && allowance >= 1) || now.steady - scene_at_ >= routine) {
    std::string scene = serve::scene_of(*seen.evidence);
    // A hub's store holds thousands of nodes, so it gets fewer of those that only refresh the figures.
    if (uplink_ && (shape != scene_shape_ || now.steady - scene_sent_at_ >= 3 * routine)) {
      uplink_->outbox().add_scene(scene, now);
      scene_sent_at_ = now.steady;
    }
    recorder_.add_scene(std::move(scene), now);
    scene_shape_ = shape;
    scene_at_ = now.steady;
    scene_allowance_ = allowance - 1;
  }
  recorder_.add_samples(seen.evidence->nodes[0], now);
  if (uplink_) uplink_->outbox().add_samples(seen.evidence->nodes[0], now);
}

void Journal::publish(const Report& report, const std::vector<Firing>& alerts, const AgentStatus& status,
                      store::Instant now) {
  alerting_.update(alerts);
  if (uplink_) uplink_->update(report, status, now.steady);
  if (!otlp_ || now.steady - pushed_at_ < options_.otlp_interval - 0.1) return;
  pushed_at_ = now.steady;
  otlp_->push_metrics(report, status, now.wall);
}

void Journal::add_sources(std::vector<SourceStatus>& sources) const {
  sources.push_back(recorder_.status());
  alerting_.add_sources(sources);
  if (uplink_) uplink_->add_sources(sources);
  if (otlp_) sources.push_back(otlp_->status());
}

}  // namespace gpuvet::agent
