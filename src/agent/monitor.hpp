#pragma once

#include <mutex>

#include "agent/journal.hpp"
#include "collect/watch/watcher.hpp"
#include "track/baseline.hpp"
#include "track/events.hpp"
#include "track/jobs.hpp"

namespace gpuvet::agent {

// The agent cannot answer now. The message says why.
struct Unavailable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Takes in what the sources read, judges it, and keeps the result for any thread to look at.
class Monitor {
 public:
  explicit Monitor(const Options& options);

  void start();
  // Call it again when the bell rings, or at the steady time that it gives.
  double step();
  const os::Bell& bell() const { return watcher_.bell(); }
  void stop();

  struct View {
    const Report& report;
    AgentStatus status;
    std::string trouble;  // why sampling is not going on as it should, if so
    bool ready = false;   // it has had its first samples
    bool fresh = false;   // a new look at the driver would show no more
  };

  // All that follow throw Unavailable if the monitor is stuck.
  template <class Look>
  auto look(Look at) const {
    const auto lock = locked();
    return at(view());
  }
  std::optional<Node> learned_baseline() const;
  void flush() { journal_.flush(); }

  std::vector<Ack> acknowledge(const AckRequest& request);
  // For that many seconds; with none, it resumes.
  void pause(std::optional<double> seconds);
  bool released() const { return watcher_.released(); }
  void silence(std::optional<Silence> silence);
  void forget_baseline();

 private:
  Node& node() { return evidence_.nodes[0]; }
  std::unique_lock<std::timed_mutex> locked() const;
  View view() const;
  AgentStatus status() const;
  void note(std::string title);

  void end_what_expired();
  void drop_acks_of(const std::vector<Entry>& entries);
  void set_pause(std::optional<double> seconds);
  void take_events(collect::News& news);
  void settle_events();
  // `elapsed` is as in track::Step.
  void judge(double elapsed);
  void track(const track::Step& step);
  void learn(const track::Step& step);

  const Options& options_;
  mutable std::timed_mutex mutex_;
  Journal journal_;
  Evidence evidence_;
  Report report_;
  collect::Watcher watcher_;

  track::Events events_;
  std::vector<Tracked> lives_;
  std::vector<Firing> alerts_;
  track::Jobs jobs_;
  track::Learner learner_;
  std::optional<Node> learned_;
  Controls controls_;
  std::vector<Ack> acks_;

  double started_, stepped_at_, sampled_at_, next_sample_ = 0, kept_at_ = 0;
  std::optional<double> first_swept_;
  bool ready_ = false, events_changed_ = false, must_commit_ = false;
};

}  // namespace gpuvet::agent
