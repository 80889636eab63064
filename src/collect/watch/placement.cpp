// Where each GPU process has run in the last minute.

#include "collect/processes.hpp"
#include "collect/watch/board.hpp"
#include "model/text.hpp"

namespace gpuvet::collect {
namespace {

// A read of a process that is stuck in the driver never returns. Each holds a thread, so there are never many.
class SlowRead {
 public:
  template <class Work>
  void start(const Work& work) {
    constexpr int most_stuck = 64;
    static std::atomic<int> running = 0;
    if (read_ || running >= most_stuck) return;
    read_.emplace([work] {
      ++running;
      Process result = work();
      --running;
      return result;
    });
  }

  std::optional<Process> take(double deadline) {
    std::optional<Process> result = read_ ? read_->take(deadline) : std::nullopt;
    if (result) read_.reset();
    return result;
  }

 private:
  std::optional<os::Abandonable<Process>> read_;
};

class Placement {
 public:
  Placement(const std::string& root, int pid)
      : root_(root), files_(std::make_shared<os::Directory>(fmt::format("{}/proc/{}", root, pid))), threads_(files_) {
    process_.program = before(files_->line("comm"), " ");
  }

  const Process& look(const Process& listed, bool several_nodes, double deadline) {
    const double age = os::now() - started_;
    if (age >= next_allowed_) check_allowed(age);
    if (age >= next_slow_) {
      identity_.start([root = root_, files = files_] { return read_identity(root, *files); });
      // Walking a large process's pages takes long and holds its lock, so it is done seldom.
      if (several_nodes) memory_.start([files = files_] { return read_memory(*files); });
      next_slow_ = age + (age < 30 ? 30 : 300);
    }
    if (std::optional<Process> found = identity_.take(deadline)) {
      if (found->program.empty()) found->program = process_.program;
      found->allowed_cpus = std::move(process_.allowed_cpus);
      found->memory_state = process_.memory_state;
      found->memory_bytes = std::move(process_.memory_bytes);
      process_ = std::move(*found);
    }
    if (std::optional<Process> found = memory_.take(deadline)) {
      process_.memory_state = found->memory_state;
      process_.memory_bytes = std::move(found->memory_bytes);
    }
    count_time(age);
    process_.pid = listed.pid;
    process_.gpus = listed.gpus;
    return process_;
  }

 private:
  void check_allowed(double age) {
    if (next_allowed_ == 0) threads_.look(true);  // its time before we came is not known to be recent
    next_allowed_ = age + 5;
    const CpuSet earlier = std::exchange(process_.allowed_cpus, threads_.allowed_cpus());
    if (earlier.without(process_.allowed_cpus).empty()) return;
    // It has been pinned, so where it ran before no longer counts.
    threads_.look(false);
    recent_.clear();
    older_.clear();
    next_slow_ = std::min(next_slow_, age + 30);
  }

  void count_time(double age) {
    if (age >= next_half_) {
      older_ = std::exchange(recent_, {});
      next_half_ = age + sliding_span / 2;
    }
    const bool at_all = age >= next_listing_;
    if (at_all) next_listing_ = age + (age < 60 ? 5 : 30);
    process_.last_cpus.emplace();
    for (const auto& [cpu, seconds] : threads_.look(at_all)) {
      recent_[cpu] += seconds;
      process_.last_cpus->insert(cpu);
    }
    process_.watched = true;
    process_.cpu_seconds = older_;
    for (const auto& [cpu, seconds] : recent_) process_.cpu_seconds[cpu] += seconds;
  }

  std::string root_;
  std::shared_ptr<os::Directory> files_;
  Threads threads_;
  SlowRead identity_, memory_;
  Process process_;
  std::map<int, double> recent_, older_;  // CPU seconds in two halves of the span
  double started_ = os::now(), next_allowed_ = 0, next_slow_ = 0, next_half_ = 0, next_listing_ = 5;
};

}  // namespace

void watch_placement(Board& board) {
  std::map<int, Placement> known;
  for (;; os::sleep_until(board.next_turn(phase::placement))) {
    if (!board.take_turn(Feed::placement)) continue;
    board.timed(Feed::placement, [&] {
      Listing listing = board.listing.get();
      std::erase_if(known, [&](const auto& entry) {
        return std::ranges::count(listing.processes, entry.first, &Process::pid) == 0;
      });
      const double deadline = os::now() + 0.05;
      for (Process& process : listing.processes) {
        Placement& placement = known.try_emplace(process.pid, board.root, process.pid).first->second;
        process = placement.look(process, board.several_numa_nodes, deadline);
      }
      board.post([listing = std::move(listing)](Node& node, News&) mutable {
        node.processes = std::move(listing.processes);
        node.seen.processes = listing.state;
      });
    });
  }
}

}  // namespace gpuvet::collect
