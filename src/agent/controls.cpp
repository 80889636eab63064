// What operators ask of the monitor.

#include "agent/monitor.hpp"
#include "diagnose/diagnose.hpp"
#include "os/time.hpp"
#include "store/ack_file.hpp"
#include "track/ack.hpp"

namespace gpuvet::agent {

std::vector<Ack> Monitor::acknowledge(const AckRequest& request) {
  const auto lock = locked();
  if (!ready_) throw Unavailable("the agent is starting");
  // `check` also shows what has not lasted long enough to open.
  Report seen = diagnose::run_rules(evidence_, options_.policy);
  diagnose::conclude(seen);
  std::vector<Ack> added, all;
  store::edit_acks(options_.state, [&](std::vector<Ack>& acks) {
    if (request.undo) {
      track::withdraw(request, node().name, acks);
    } else {
      added = track::acknowledge(request, {&report_, &seen}, os::wall_time(), acks);
    }
    all = acks;
  });
  acks_ = std::move(all);
  for (const Ack& ack : added) {
    journal_.note({.time = os::wall_time(),
                   .kind = EntryKind::acknowledged,
                   .severity = ack.severity,
                   .title = ack.title,

                   .details = {fmt::format("By {}{}{}", ack.by, ack.note.empty() ? "" : ": ", ack.note)},
                   .rule = ack.rule,
                   .finding = ack.id});
  }
  if (request.undo) note(fmt::format("{} withdrew the acknowledgement of {}.", request.by, listed(request.ids)));
  must_commit_ = true;
  judge(0);
  return added;
}

// An acknowledgement ends with its finding, or it would hide the next fault there.
void Monitor::drop_acks_of(const std::vector<Entry>& entries) {
  const auto has_ended = [&](const Ack& ack) {
    const auto cleared = [&](const Entry& entry) { return entry.kind == EntryKind::cleared && entry.rule == ack.rule; };
    const auto goes_on = [&](const Tracked& life) {
      return life.finding.rule == ack.rule && track::names(ack, life.subject);
    };
    return std::ranges::any_of(entries, cleared) && std::ranges::none_of(lives_, goes_on);
  };
  if (std::erase_if(acks_, has_ended) == 0) return;
  try {
    store::edit_acks(options_.state, [&](std::vector<Ack>& acks) { std::erase_if(acks, has_ended); });
  } catch (const std::runtime_error& error) {
    options_.log(error.what());
  }
}

void Monitor::set_pause(std::optional<double> seconds) {
  if (seconds || controls_.paused_until) {
    note(seconds ? fmt::format("Paused until {}: the GPUs are left alone.", utc(os::wall_time() + *seconds))
                 : "Resumed.");
  }
  controls_.paused_until = seconds ? std::optional(os::now() + *seconds) : std::nullopt;
  controls_.paused_in = node().host.boot_id;
  journal_.keep("controls", controls_);
  watcher_.pause(seconds.has_value());
}

void Monitor::pause(std::optional<double> seconds) {
  const auto lock = locked();
  set_pause(seconds);
  judge(0);
}

void Monitor::silence(std::optional<Silence> silence) {
  const auto lock = locked();
  if (silence) {
    note(fmt::format("{} silenced {} until {}{}{}.", silence->by,
                     silence->rules.empty() ? "all alerts" : listed(silence->rules), utc(silence->until),
                     silence->note.empty() ? "" : ": ", silence->note));
  } else if (controls_.silence) {
    note("The silence was ended.");
  }
  controls_.silence = std::move(silence);
  journal_.keep("controls", controls_);
  judge(0);
}

void Monitor::end_what_expired() {
  if (controls_.paused_until && *controls_.paused_until <= os::now()) set_pause(std::nullopt);
  if (!controls_.silence || controls_.silence->until > os::wall_time()) return;
  note("The silence ran out.");
  controls_.silence.reset();
  journal_.keep("controls", controls_);
}

std::optional<Node> Monitor::learned_baseline() const {
  const auto lock = locked();
  return learned_;
}

void Monitor::forget_baseline() {
  const auto lock = locked();
  note("The learned baseline was forgotten.");
  learned_.reset();
  learner_ = {};
  evidence_.baselines = options_.baselines;
  journal_.keep("baseline", std::vector<Node>{});
  judge(0);
}

}  // namespace gpuvet::agent
