#include "hub/fleet.hpp"

#include "diagnose/diagnose.hpp"
#include "os/time.hpp"
#include "track/ack.hpp"
#include "wire/wire.hpp"

namespace gpuvet::hub {
namespace {

bool explains_drift(const Digest& digest, const Finding& finding) {
  return finding.rule == "fleet.drift" && std::ranges::any_of(digest.findings, [&](Finding cause) {
           cause.acknowledged.reset();
           return diagnose::shows_as_drift(cause, finding);
         });
}

void apply_silence(const Silence& silence, FleetNode& node) {
  node.silenced = node.silenced || silence.rules.empty();
  for (Finding& finding : node.findings) {
    if (finding.life && (silence.rules.empty() || has(silence.rules, finding.rule))) finding.life->silenced = true;
  }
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
    if (member.silent) node.profile = {node.profile->hardware};  // the dead have no vote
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
          options.receivers,
          [&](const std::string& name) { return read_table<std::vector<Alert>>(ledger, "told")[name]; },
          [this](const std::string& name, std::string told) { keep("told", {{name, std::move(told)}}); }),
      acks_(read_table<std::vector<Ack>>(ledger, "acks")),
      alerts_(read_table<std::vector<Firing>>(ledger, "alerts")["firing"]),
      own_parcel_{.stream = http::new_token().substr(0, 32), .first = 1, .oldest = 1} {
  for (auto& [node, lives] : read_table<std::vector<Tracked>>(ledger, "findings")) {
    judged_[node].lives = std::move(lives);
  }
  for (auto& [id, silence] : read_table<Silence>(ledger, "silences")) silences_[id] = std::move(silence);
  const std::lock_guard lock(mutex_);
  judge_together(members_.list());
  publish();
}

double Fleet::step() {
  // A flood of changes is taken a few times a second.
  constexpr double least_between = 0.25;
  os::sleep_until(stepped_at_ + least_between);
  const std::lock_guard lock(mutex_);
  const double now = stepped_at_ = os::now();
  publish();
  // The rules that span nodes are about slow things, and their cost grows with the fleet.
  const std::shared_ptr<const Published> latest = published();
  if (now - judged_at_ >= std::clamp(static_cast<double>(latest->view.nodes.size()) / 100, 0.9, 30.0)) {
    judge_together(latest->view.nodes);
  }
  store_own_entries();
  source_log_.update(sources(), options_.log);
  return now + 1;
}

void Fleet::save() {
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
  note_changes(nodes, now);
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
    const Digest& digest = *nodes[place].digest;
    const auto is_agents = [&](const Finding& finding) {
      return std::ranges::count(digest.findings, finding.id, &Finding::id) > 0 || explains_drift(digest, finding);
    };
    std::erase_if(report.findings, is_agents);
    std::erase_if(judged_[nodes[place].name()].lives, [&](const Tracked& life) { return is_agents(life.finding); });
    for (Finding& finding : report.findings) {
      const auto changed = finding.rule == "fleet.drift" ? changes_.find(finding.subjects[0].key) : changes_.end();
      if (changed == changes_.end() || changed->second.size() < 2) continue;
      finding.severity = Severity::info;
      finding.evidence.emplace_back("Several nodes have changed in this within the hour, as in a rollout");
    }
    track_node(evidence, place, std::move(report), step);
  }
}

void Fleet::note_changes(const std::vector<FleetNode>& nodes, double now) {
  constexpr double rollout_pauses_for = 3600;
  for (const FleetNode& node : nodes) {
    if (node.digest->node.profile->traits.empty()) continue;
    const std::shared_ptr<const Digest> past = std::exchange(settled_[node.name()], node.digest);
    if (!past || past == node.digest) continue;
    for (const auto& [name, trait] : node.digest->node.profile->traits) {
      const auto earlier = past->node.profile->traits.find(name);
      if (earlier != past->node.profile->traits.end() && earlier->second.value != trait.value) {
        changes_[name][node.name()] = now;
      }
    }
  }
  for (auto& [name, times] : changes_) {
    std::erase_if(times, [&](const auto& time) { return now - time.second > rollout_pauses_for; });
  }
  std::erase_if(changes_, [](const auto& trait) { return trait.second.empty(); });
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
      const bool over = finding.rule == "fleet.silent" && !node.silent;
      if (!over && !explains_drift(*node.digest, finding)) node.findings.push_back(finding);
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
    if (std::erase_if(acks->second, has_ended) > 0) {
      keep("acks", {{node.name(), acks->second.empty() ? "" : wire::encode(acks->second)}});
    }
    for (Finding& finding : node.findings) track::apply(acks->second, wall, node.name(), finding);
  }
  // A node's own silence ends on time even if the node never comes back to say so.
  for (Finding& finding : node.findings) {
    if (finding.life) finding.life->silenced = false;
  }
  if (const auto& own = node.digest->silence; own && own->until > wall + node.digest->clock_ahead) {
    apply_silence(*own, node);
  }
  for (const auto& [id, silence] : silences_) {
    if (silence.nodes.empty() || std::ranges::binary_search(silence.nodes, node.name())) apply_silence(silence, node);
  }
  for (Finding& finding : node.findings) {
    finding.page = finding.needs_action() && finding.life && !finding.life->jobs.empty() && !finding.life->silenced;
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
  save();  // before anyone can acknowledge a finding, or hear of it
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
  unstored_.push_back(own_entries_.take());
  store_own_entries();
}

void Fleet::store_own_entries() {
  constexpr size_t most_waiting = 2000;
  if (unstored_.empty()) return;
  const auto drop_through = [&](uint64_t last) {
    for (; own_parcel_.oldest <= last && !unstored_.empty(); ++own_parcel_.oldest) unstored_.pop_front();
  };
  if (unstored_.size() > most_waiting) drop_through(own_parcel_.oldest);
  own_parcel_.first = std::max(own_parcel_.first, own_parcel_.oldest);
  own_parcel_.count = own_parcel_.oldest + unstored_.size() - own_parcel_.first;
  own_parcel_.bytes =
      fmt::format("{}", fmt::join(unstored_.end() - static_cast<ptrdiff_t>(own_parcel_.count), unstored_.end(), ""));
  try {
    const store::Progress progress = history_.receive(hub_as_node, own_parcel_);
    own_parcel_.first = progress.received + 1;
    drop_through(progress.stored);
  } catch (const store::BadParcel&) {  // an entry that quotes too much of some node
    drop_through(own_parcel_.oldest + unstored_.size());
  }
}

}  // namespace gpuvet::hub
