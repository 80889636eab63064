#include "hub/fleet.hpp"

#include "diagnose/diagnose.hpp"
#include "os/time.hpp"
#include "track/ack.hpp"
#include "wire/wire.hpp"

namespace gpuvet::hub {
namespace {

template <class Value>
Value recall(const store::Ledger& ledger, const std::string& name) {
  const store::States all = ledger.all("alerts");
  return all.contains(name) ? wire::decode<Value>(all.at(name)) : Value{};
}

// Each node with the failures that its parts have had anywhere.
Evidence evidence_of(const std::vector<FleetNode>& nodes) {
  std::multimap<std::string_view, const Failure*> by_part;
  for (const FleetNode& node : nodes) {
    for (const Failure& failure : node.digest->node.failures) by_part.emplace(failure.part, &failure);
  }
  Evidence evidence;
  evidence.nodes.reserve(nodes.size());
  for (const FleetNode& member : nodes) {
    Node& node = evidence.nodes.emplace_back(member.digest->node);
    node.time = {Clock::wall, os::wall_time()};
    node.silent_for = member.silent ? node.time.seconds - member.heard : 0;
    node.failures.clear();
    for (const Gpu& gpu : by_part.empty() ? std::span<const Gpu>() : node.gpus) {
      const auto [first, last] = by_part.equal_range(node.part_at(gpu.pci));
      for (auto entry = first; entry != last; ++entry) node.failures.push_back(*entry->second);
    }
  }
  return evidence;
}

}  // namespace

const FleetNode* Published::find(std::string_view name) const {
  const auto found = std::ranges::lower_bound(view.nodes, name, {}, &FleetNode::name);
  return found != view.nodes.end() && found->name() == name ? &*found : nullptr;
}

Fleet::Fleet(const Options& options, store::Ledger& ledger, store::FleetHistory& history)
    : options_(options),
      ledger_(ledger),
      history_(history),
      members_(ledger),
      alerting_(
          options.receivers, [&](const std::string& name) { return recall<std::vector<Alert>>(ledger, name); },
          [this](const std::string& name, std::string told) { keep("alerts", {{name, std::move(told)}}); }),
      alerts_(recall<std::vector<Firing>>(ledger, "firing")),
      own_parcel_{.stream = http::new_token().substr(0, 32), .first = 1, .oldest = 1} {
  for (const auto& [node, text] : ledger.all("findings"))
    judged_[node].lives = wire::decode<std::vector<Tracked>>(text);
  for (const auto& [node, text] : ledger.all("acks")) acks_[node] = wire::decode<std::vector<Ack>>(text);
  for (const auto& [id, text] : ledger.all("silences")) silences_[id] = wire::decode<Silence>(text);
  const std::lock_guard lock(mutex_);
  judge_together(members_.list());
  publish();
}

double Fleet::step() {
  // A flood of changes is taken a few times a second.
  constexpr double least_between = 0.25, save_every = 5;
  os::sleep_until(stepped_at_ + least_between);
  const std::lock_guard lock(mutex_);
  const double now = stepped_at_ = os::now();
  publish();
  // The rules that span nodes are about slow things, and their cost grows with the fleet.
  const std::shared_ptr<const Published> latest = published();
  if (now - judged_at_ >= std::clamp(static_cast<double>(latest->view.nodes.size()) / 100, 0.9, 30.0))
    judge_together(latest->view.nodes);
  if (now - saved_at_ >= save_every) save();
  source_log_.update(sources(), options_.log);
  return now + 1;
}

void Fleet::save() {
  saved_at_ = os::now();
  try {
    members_.save();
  } catch (const store::Error& error) {
    ledger_error_.set(error.what());
  }
}

// For what must not stop the hub when the disk is full.
void Fleet::keep(std::string_view table, const store::States& changes) {
  try {
    ledger_.write(table, changes, false);
    ledger_error_.set("");
  } catch (const store::Error& error) {
    ledger_error_.set(error.what());
  }
}

std::vector<SourceStatus> Fleet::sources() const {
  const std::string error = ledger_error_.get();
  std::vector<SourceStatus> all{history_.status(), {.name = "state", .ok = error.empty(), .error = error}};
  alerting_.add_sources(all);
  return all;
}

void Fleet::judge_together(const std::vector<FleetNode>& nodes) {
  const std::optional<Silence> none;
  const double now = os::now();
  const track::Step step{os::wall_time(), now, std::min(now - std::exchange(judged_at_, now), 60.0), options_.timing,
                         none};
  const Evidence evidence = evidence_of(nodes);
  Report all = diagnose::run_rules(evidence, options_.policy, "fleet.");
  std::erase_if(judged_, [&](const auto& entry) {
    return !std::ranges::binary_search(nodes, entry.first, {}, &FleetNode::name);
  });
  for (size_t place = 0; place < nodes.size(); ++place) {
    const auto findings = std::ranges::equal_range(all.findings, place, {}, &Finding::node);
    if (findings.empty() && !judged_.contains(nodes[place].name())) continue;
    const auto coverage = std::ranges::equal_range(all.coverage, place, {}, &Coverage::node);
    Report report{.findings = {findings.begin(), findings.end()}, .coverage = {coverage.begin(), coverage.end()}};
    // The agent has its own word on what it has seen alone.
    std::erase_if(report.findings, [&](const Finding& finding) {
      return std::ranges::count(nodes[place].digest->findings, finding.id, &Finding::id) > 0;
    });
    track_node(evidence, place, std::move(report), step);
  }
}

void Fleet::track_node(const Evidence& evidence, size_t place, Report report, const track::Step& step) {
  const Evidence alone{.nodes = {evidence.nodes[place]}};
  const std::string& name = alone.nodes[0].name;
  report.evidence = &alone;
  Judged& judged = judged_[name];
  std::vector<Failure> uncounted;
  std::vector<Entry> entries = track::advance(judged.lives, report, step, uncounted);
  track::show_open(judged.lives, step, report);
  judged.findings = std::move(report.findings);
  for (Finding& finding : judged.findings) finding.incident = finding.id;
  if (!entries.empty()) {
    std::vector<Tracked> open;
    std::ranges::copy_if(judged.lives, std::back_inserter(open), &Tracked::open);
    keep("findings", {{name, open.empty() ? "" : wire::encode(open)}});
  }
  for (Entry& entry : entries) {
    if (!contains(entry.title, name)) entry.title = fmt::format("{}: {}", name, entry.title);
    record(std::move(entry));
  }
  if (judged.lives.empty() && judged.findings.empty()) judged_.erase(name);
}

void Fleet::complete(FleetNode& node, double wall) {
  node.findings = node.digest->findings;
  if (const auto judged = judged_.find(node.name()); judged != judged_.end()) {
    for (const Finding& finding : judged->second.findings) {
      const auto explains = [&](const Finding& cause) { return diagnose::shows_as_drift(cause, finding); };
      const bool over = finding.rule == "fleet.silent" && !node.silent;
      if (!over && std::ranges::none_of(node.digest->findings, explains)) node.findings.push_back(finding);
    }
  }
  if (const auto acks = acks_.find(node.name()); acks != acks_.end()) {
    // An acknowledgement ends with its finding, or it would hide the next fault there.
    const auto has_ended = [&](const Ack& ack) {
      return track::expired(ack, wall) || std::ranges::none_of(node.findings, [&](const Finding& finding) {
               return finding.rule == ack.rule && std::ranges::any_of(finding.subjects, [&](const Subject& subject) {
                        return track::names(ack, subject);
                      });
             });
    };
    if (std::erase_if(acks->second, has_ended) > 0)
      keep("acks", {{node.name(), acks->second.empty() ? "" : wire::encode(acks->second)}});
    for (Finding& finding : node.findings) track::apply(acks->second, wall, node.name(), finding);
  }
  node.silenced = node.digest->silenced;
  for (const auto& [id, silence] : silences_) {
    if (!silence.nodes.empty() && !std::ranges::binary_search(silence.nodes, node.name())) continue;
    node.silenced = node.silenced || silence.rules.empty();
    for (Finding& finding : node.findings) {
      if (finding.life && (silence.rules.empty() || has(silence.rules, finding.rule))) finding.life->silenced = true;
    }
  }
  for (Finding& finding : node.findings) {
    if (!finding.life) continue;
    // A node that goes down for planned work cannot say so any more.
    if (node.digest->silenced && finding.rule == "fleet.silent") finding.life->silenced = true;
    finding.page = finding.page && finding.needs_action() && !finding.life->silenced;
  }
}

void Fleet::publish() {
  const auto next = std::make_shared<Published>();
  FleetView& view = next->view;
  view.time = os::wall_time();
  next->made = os::now();
  std::erase_if(silences_, [&](const auto& entry) {
    if (entry.second.until <= view.time) keep("silences", {{entry.first, ""}});
    return entry.second.until <= view.time;
  });
  view.silences = silences_;
  view.nodes = members_.list();
  for (FleetNode& node : view.nodes) complete(node, view.time);
  diagnose::group_incidents(view);
  alert(view);
  published_.set(next);
}

void Fleet::alert(const FleetView& view) {
  if (options_.receivers.alertmanagers.empty() && options_.receivers.webhooks.empty()) return;
  if (track::update_alerts(alerts_, view)) keep("alerts", {{"firing", wire::encode(alerts_)}});
  alerting_.update(alerts_);
}

void Fleet::record(Entry entry) {
  options_.log(entry.finding.empty()
                   ? entry.title
                   : fmt::format("{} {} [{}]: {}", name_of(entry.kind), entry.rule, entry.finding, entry.title));
  static std::atomic<int64_t> last_id = static_cast<int64_t>(os::wall_time() * 1e6);
  entry.id = ++last_id;
  own_entries_.add_entries({std::move(entry)});
  own_parcel_.bytes = own_entries_.take();
  own_parcel_.count = 1;
  own_parcel_.oldest = own_parcel_.first;
  history_.receive(hub_as_node, own_parcel_);
  ++own_parcel_.first;
}

}  // namespace gpuvet::hub
