#include "agent/monitor.hpp"

#include "diagnose/diagnose.hpp"
#include "os/memory.hpp"
#include "os/time.hpp"
#include "store/ack_file.hpp"
#include "track/ack.hpp"

namespace gpuvet::agent {

Monitor::Monitor(const Options& options)
    : options_(options),
      journal_(options),
      evidence_{.nodes = {Node{.watched = true,
                               .failures = journal_.recall<std::vector<Failure>>("failures"),
                               .labels = options.labels}},
                .baselines = options.baselines},
      watcher_({options.root, options.budget}, node()),
      lives_(journal_.recall<std::vector<Tracked>>("findings")),
      alerts_(journal_.recall<std::vector<Firing>>("alerts")),
      controls_(journal_.recall<Controls>("controls")),
      started_(os::wall_time()),
      stepped_at_(os::now()),
      sampled_at_(stepped_at_) {
  const std::string& boot = node().host.boot_id;
  events_.book = journal_.recall<EventBook>("events");
  const std::optional<double> stopped = std::exchange(controls_.stopped, std::nullopt);
  if (stopped && events_.book.boot_id != boot) {
    for (Entry& entry : track::forget_shutdown(*stopped, started_, lives_, node().failures)) {
      journal_.note(std::move(entry));
    }
    journal_.keep("failures", node().failures);
    journal_.keep("findings", lives_);
  }
  journal_.keep("controls", controls_);
  if (events_.book.boot_id != boot) events_.book = {boot};
  if (controls_.paused_in != boot) controls_.paused_until.reset();
  if (auto learned = journal_.recall<std::vector<Node>>("baseline"); !learned.empty()) learned_ = std::move(learned[0]);
  if (learned_ && options.baselines.empty()) evidence_.baselines = {*learned_};
  try {
    acks_ = store::read_acks(options.state);
  } catch (const store::Error& error) {
    options.log(fmt::format("{}; its acknowledgements do not apply", error.what()));
  }
  events_changed_ = true;
  report_ = {.evidence = &evidence_, .matrices = {{}}};
}

void Monitor::start() {
  const std::lock_guard lock(mutex_);
  const Host& host = node().host;
  note(fmt::format("The agent started: gpuvet {}, driver {}, kernel {}, booted {}.", options_.version,
                   node().driver.version.empty() ? "not loaded" : node().driver.version, host.kernel,
                   utc(started_ - host.uptime.value_or(0))));
  if (controls_.paused_until) watcher_.pause(true);
  watcher_.start(events_.book.sequence);
  next_sample_ = os::now() + 1.5;
}

void Monitor::stop() {
  const std::lock_guard lock(mutex_);
  note("The agent stopped.");
  controls_.stopped = os::wall_time();
  journal_.keep("controls", controls_);
  journal_.keep("events", events_.book);
  journal_.commit(node(), status());
}

void Monitor::note(std::string title) {
  journal_.note({.time = os::wall_time(), .title = std::move(title)});
  must_commit_ = true;
}

double Monitor::step() {
  // In a storm of events, it is enough to judge a few times within the tenth of a second that a new one may take.
  constexpr double least_between = 0.025;
  os::sleep_until(stepped_at_ + least_between);
  const std::lock_guard lock(mutex_);
  const double now = stepped_at_ = os::now();
  end_what_expired();
  collect::News news = watcher_.update(node());
  take_events(news);

  // The GPUs' sweep sets the beat. Without it, the other sources still count.
  if (news.sampled && !first_swept_) first_swept_ = now;
  const bool is_sample = news.sampled || now >= next_sample_;
  const double elapsed = is_sample ? now - std::exchange(sampled_at_, now) : 0;
  if (is_sample) next_sample_ = now + (news.sampled ? 1.25 : 1);
  // Until the GPUs and their processes have been seen, every old Xid would seem to be current.
  if (!ready_ && is_sample && now - first_swept_.value_or(now) > 0.9) {
    ready_ = true;
    os::shed_start_up();
  }
  judge(std::min(elapsed, 5.0));
  return events_.awaits_log() ? now : next_sample_;
}

void Monitor::take_events(collect::News& news) {
  const Node& here = node();
  const track::Events::Time now{os::wall_time(), here.host.uptime.value_or(0)};
  bool novel = false;
  const auto note_new = [&](const Event& event) {
    novel = journal_.note(here, event) || novel;
    events_changed_ = true;
  };
  for (Event& event : news.logged) {
    const auto process = std::ranges::find(here.processes, event.pid, &Process::pid);
    if (process != here.processes.end()) event.user = process->user;
    if (const Gpu* gpu = here.gpu_at(event.device); gpu && ready_) event.uuid = gpu->uuid;
    events_changed_ = true;
    if (const auto fresh = events_.add_logged(std::move(event), now, ready_)) note_new(*fresh);
  }
  for (const Event& event : news.signalled) events_.add_signalled(event, now);
  for (const Event& event : events_.take_unlogged(now, here.seen.log == State::measured ? 0.045 : 0)) note_new(event);
  if (news.sequence) events_.book.sequence = news.sequence;
  events_.book.has_gap = events_.book.has_gap || news.log_has_gap;
  node().seen.log_has_gap = events_.book.has_gap;
  if (novel && ready_) watcher_.hurry();
  must_commit_ = must_commit_ || novel;

  if (!events_changed_) return;
  std::erase_if(node().events, [](const Event& event) { return event.source.path.empty(); });
  node().events.insert(node().events.end(), events_.book.events.begin(), events_.book.events.end());
}

void Monitor::settle_events() {
  constexpr double consequences_take = 10;
  const Node& here = node();
  if (here.gpus.empty() || !std::ranges::all_of(here.gpus, &Gpu::answered)) return;
  for (Event& event : events_.book.events) {
    const bool is_old = here.host.uptime.value_or(0) - event.last.seconds > consequences_take;
    if (event.over || !is_old || !diagnose::has_ended(here, event)) continue;
    event.over = events_changed_ = true;
  }
}

void Monitor::judge(double elapsed) {
  const track::Step step{os::wall_time(), os::now(), elapsed, options_.timing, controls_.silence};
  const store::Instant now{step.wall, step.steady};
  if (ready_) {
    report_ = diagnose::run_rules(evidence_, options_.policy);
    if (elapsed > 0) journal_.record(report_, now);
    track(step);
  }
  const AgentStatus current = status();
  if (elapsed > 0 || must_commit_) {
    // The place in the log is kept with the events up to it, so that each is counted once whenever the agent is killed.
    if (std::exchange(events_changed_, false) || kept_at_ == step.steady) journal_.keep("events", events_.book);
    journal_.commit(node(), current);
    must_commit_ = false;
  }
  if (!ready_) return;
  journal_.publish(report_, alerts_, current, now);
  if (elapsed == 0) return;
  journal_.log_changes(current.sources);
  settle_events();
}

void Monitor::track(const track::Step& step) {
  constexpr double keep_anyway = 300, year = 366 * 86400;
  std::vector<Failure>& failures = node().failures;
  const size_t failed_before = failures.size();
  std::vector<Entry> entries = track::advance(lives_, report_, step, failures);
  if (step.steady - kept_at_ > keep_anyway) kept_at_ = step.steady;
  if (failures.size() > failed_before) {
    constexpr size_t most_failures = 1000;
    if (failures.size() > most_failures || step.wall - failures[0].time > year) failures.erase(failures.begin());
    journal_.keep("failures", failures);
    must_commit_ = true;
  }
  if (!entries.empty() || must_commit_ || kept_at_ == step.steady) {
    std::vector<Tracked> open;
    std::ranges::copy_if(lives_, std::back_inserter(open), &Tracked::open);
    journal_.keep("findings", open);
    must_commit_ = true;
  }
  if (step.elapsed > 0) std::ranges::move(jobs_.advance(node(), lives_, step), std::back_inserter(entries));

  drop_acks_of(entries);
  track::show_open(lives_, step, report_);
  track::apply(acks_, step.wall, report_);
  diagnose::conclude(report_);
  for (Entry& entry : entries) {
    const auto finding = std::ranges::find(report_.findings, entry.finding, &Finding::id);
    if (finding != report_.findings.end() && finding->acknowledged) entry.page = false;
    journal_.note(std::move(entry));
  }
  if (track::update_alerts(alerts_, report_, step.wall)) {
    journal_.keep("alerts", alerts_);
    must_commit_ = true;
  }
  learn(step);
}

void Monitor::learn(const track::Step& step) {
  if (!options_.baselines.empty()) return;
  std::optional<Node> fresh = learner_.advance(report_, lives_, step, learned_ ? &*learned_ : nullptr);
  if (!fresh || (learned_ && wire::encode(*fresh) == wire::encode(*learned_))) return;
  note(learned_ ? "The baseline was brought up to date." : "The node's healthy shape was learned as its baseline.");
  fresh->time = {Clock::wall, step.wall};
  learned_ = std::move(fresh);
  evidence_.baselines = {*learned_};
  journal_.keep("baseline", evidence_.baselines);
}

std::unique_lock<std::timed_mutex> Monitor::locked() const {
  std::unique_lock lock(mutex_, std::chrono::seconds(2));
  if (!lock) throw Unavailable("the agent is stuck");
  return lock;
}

AgentStatus Monitor::status() const {
  constexpr double longest_step = 10;
  AgentStatus status{.version = options_.version,
                     .started = started_,
                     .stalled = !ready_ || os::now() - stepped_at_ > longest_step,
                     .silence = controls_.silence,
                     .sources = watcher_.sources(),
                     .xids = events_.book.xids};
  if (controls_.paused_until) status.paused_until = os::wall_time() + *controls_.paused_until - os::now();
  if (learned_) status.baseline_learned = learned_->time.seconds;
  journal_.add_sources(status.sources);
  return status;
}

Monitor::View Monitor::view() const {
  View result{report_, status(), {}, ready_};
  const std::vector<std::string> stalled = watcher_.stalled();
  if (result.status.stalled) {
    result.trouble = ready_ ? "the agent has stopped judging" : "the agent is starting";
  } else if (evidence_.nodes[0].driver.state == DriverState::stalled) {
    result.trouble = "the driver does not answer";
  } else if (!stalled.empty()) {
    result.trouble = fmt::format("sampling has stalled: {}", listed(stalled));
  }
  result.fresh = !result.status.stalled && !watcher_.resting();
  return result;
}

}  // namespace gpuvet::agent
