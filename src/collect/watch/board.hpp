#pragma once

// What the sources' threads share: whose turn it is, and what they have read.

#include <atomic>
#include <functional>
#include <mutex>

#include "collect/watch/pace.hpp"
#include "collect/watch/watcher.hpp"
#include "os/shared.hpp"
#include "os/time.hpp"

namespace gpuvet::collect {

// Those up to `nvml_events` are read through NVML.
BOOST_DEFINE_ENUM_CLASS(Feed, nvlink, nvlink_counters, gpu, gpu_processes, gpu_settings, pcie_traffic, nvml_events,
                        port_state, port_counters, pci, devices, host, placement, kernel_log)

// The sources take turns within each second, since waking together disturbs a job more. The GPUs come last, at 0.
namespace phase {
inline constexpr double gpus = 0, host = 0.6, ports = 0.7, placement = 0.9;
}

// What the kernel says of the driver.
struct Module {
  Driver driver;
  size_t gpus = 0;  // bound to it

  bool same_as(const Module& other) const { return driver.version == other.driver.version && gpus == other.gpus; }
};

struct Listing {
  State state = State::not_seen;
  std::vector<Process> processes;
};

class Board {
 public:
  using Change = std::function<void(Node&, News&)>;

  explicit Board(const WatchOptions& options);

  // The next time at that phase of a second.
  double next_turn(double phase) const;
  // If it is due, its interval starts again.
  bool take_turn(Feed feed);
  void succeeded(Feed feed, double seconds = 0);
  void failed(Feed feed, std::string why);
  void expect(Feed feed) { failed(feed, ""); }
  // For a source that this machine does not have.
  void drop(Feed feed);
  bool stale(Feed feed) const;
  std::vector<SourceStatus> statuses() const;

  template <class Read>
  void timed(Feed feed, Read read) {
    const double start = os::now();
    read();
    succeeded(feed, os::now() - start);
  }

  // Changes are made in order, by the thread that owns the node.
  void post(Change change);
  std::vector<Change> take_changes();

  const std::string root;
  os::Bell posted, gpus_wanted;
  std::atomic<bool> paused = false, attached = false, resting = false, hurried = false, resumed = false,
                    manages_nvswitches = false, several_numa_nodes = false;
  os::Shared<Module> module;
  os::Shared<Listing> listing;
  std::optional<double> booted, driver_back;  // on the steady clock; only the owner of the node uses them

 private:
  struct Source {
    Pace pace;
    std::array<double, 3> costs{};  // the last few, so that one slow read stretches nothing
    size_t reads = 0;
    double interval = 0, turn_taken = -1e9;
    std::optional<double> last_success;
    std::string error;
    bool present = false;
  };

  double interval_of(Feed feed) const;
  bool is_stale(Feed feed) const;
  Source& source(Feed feed) { return sources_[static_cast<size_t>(feed)]; }

  const double budget_, origin_ = os::now();
  mutable std::mutex mutex_;
  std::vector<Source> sources_;
  std::vector<Change> changes_;
};

inline constexpr double resting_interval = 60;
inline constexpr const char* no_answer = "it does not answer";

// Takes a source's devices for the node's, and slides each one's newest sample into the window that it had. A device
// that comes with no sample has its readings withdrawn. True if any came or went.
template <class Device, class Same, class Then>
bool adopt(std::vector<Device>& known, std::vector<Device>& fresh, Same same, Then then) {
  bool changed = known.size() != fresh.size();
  for (size_t i = 0; i < fresh.size(); ++i) {
    Device& device = fresh[i];
    const auto is_it = [&](const Device& other) { return same(other, device); };
    const auto past = i < known.size() && is_it(known[i]) ? known.begin() + static_cast<ptrdiff_t>(i)
                                                          : std::ranges::find_if(known, is_it);
    auto& samples = device.signals.samples;
    changed = changed || past == known.end();
    if (samples.size() > 1) samples.erase(samples.begin(), samples.end() - 1);
    if (past == known.end()) continue;
    if (!samples.empty() && !past->signals.samples.empty()) {
      auto& last = past->signals.samples.back();
      samples.back().time.since(last.time) > 0 ? past->signals.slide(samples.back()) : void(last = samples.back());
      device.signals = std::move(past->signals);
    }
    then(device, *past);
  }
  known = std::move(fresh);
  return changed;
}

// Each runs for ever.
void watch_gpus(Board& board);
void watch_host(Board& board);
void watch_placement(Board& board);
void watch_kernel_log(Board& board, std::optional<uint64_t> sequence);

void share_host(Board& board, const Node& node);
// The GPUs stay listed, as unread.
void withdraw_gpus(Node& node);

}  // namespace gpuvet::collect
