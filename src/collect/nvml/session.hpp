#pragma once

#include <functional>
#include <list>
#include <memory>

#include "collect/nvml/protocol.hpp"

namespace gpuvet::nvml {

// Reads NVML through children that can be abandoned: a call into a sick driver may never return, or may crash.
class Session {
 public:
  struct Hooks {
    std::function<void(const std::string&)> progress;  // hears of a long wait
    std::function<void()> between_waits;               // may throw, to give up
    int bell = -1;                                     // a descriptor that ends a wait early
  };

  // Starts the first sweep. Results go into `node`.
  Session(Node& node, Parts parts, Hooks hooks);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  void start_sweep(Parts parts);
  void await_sweep();
  // How long to wait for a second sweep: none if there can be none.
  double window_within(double wanted) const;
  // Gives stalled calls their last chance to return, and records which GPUs were not read.
  void finish();

  // For a session that lasts. Between sweeps, takes what the children send for up to `seconds`.
  void pump(double seconds);
  // Takes the last sweep's results out of the node.
  void forget();
  // Goes back to a child whose stalled call has returned, which skips nothing.
  void recover();
  bool can_sweep() const { return current_ != nullptr; }
  // Whether a child is still in a call that stalled.
  bool stuck() const;
  bool subscribed() const;
  double spent_on(size_t part) const;

 private:
  struct Worker;

  void spawn(std::vector<std::string> arguments);
  void absorb(Node piece);
  bool has_stalled(Worker& worker) const;
  bool resume_slow_worker();
  void replace_stalled(const BadCall& stall);
  bool replace_crashed();
  double last_chance() const;
  void show_progress();

  Node& node_;
  Parts parts_;
  Hooks hooks_;
  std::list<Worker> workers_;
  Worker* current_ = nullptr;  // none once NVML is given up on
  double started_, patience_, sweep_started_ = 0, progress_shown_ = 0;
  int epoch_ = 0;
};

}  // namespace gpuvet::nvml
