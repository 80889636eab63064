// Keeps an NVML session going, and decides when to end it or start another.

#include "collect/nvml/session.hpp"
#include "collect/watch/board.hpp"
#include "os/child.hpp"

namespace gpuvet::collect {
namespace {

namespace part = nvml::part;

constexpr std::pair<Feed, size_t> parts_of_feeds[] = {{Feed::nvlink, part::links},
                                                      {Feed::nvlink_counters, part::link_counters},
                                                      {Feed::gpu, part::load},
                                                      {Feed::gpu_processes, part::processes},
                                                      {Feed::gpu_settings, part::settings},
                                                      {Feed::pcie_traffic, part::pcie_traffic}};

struct Paused {};

// After a reset or a reload the old handles only give errors.
bool gives_readings(const Gpu& gpu) {
  return gpu.answered() &&
         (gpu.signals["temperature"].state != State::failed || gpu.signals["sm_clock"].state != State::failed);
}

bool awaits_reset(const Gpu& gpu) {
  const Reading action = gpu.signals["recovery_action"];
  return gpu.access == Access::needs_reset || action.is(RecoveryAction::reset) ||
         action.is(RecoveryAction::drain_p2p) || action.is(RecoveryAction::drain_and_reset) ||
         gpu.signals["remap_pending"].positive() || gpu.signals["retirement_pending"].positive() ||
         gpu.signals["repair_pending"].positive();
}

void adopt_links(Gpu& gpu, Gpu& past) {
  bool rewired = false;
  adopt(
      past.links, gpu.links, [](const NvLink& a, const NvLink& b) { return a.index == b.index; },
      [&](NvLink& link, const NvLink&) {
        const auto& samples = link.signals.samples;
        rewired = rewired || (samples.size() > 1 && samples[samples.size() - 2]["state"].positive() != link.up());
      });
  gpu.links = std::move(past.links);
  // A link that was down for part of the window would seem to carry too little.
  for (NvLink& link : gpu.links) {
    auto& samples = link.signals.samples;
    for (size_t i = 0; rewired && i + 1 < samples.size(); ++i) samples[i]["tx"] = samples[i]["rx"] = {};
  }
}

void adopt_gpus(Node& node, std::vector<Gpu>& gpus) {
  for (Gpu& gpu : gpus) {
    // One that no longer gives its name is still the one that was there.
    const Gpu* past = gpus.size() == node.gpus.size() && !gpu.uuid ? node.gpu(*gpu.index) : nullptr;
    if (!past) continue;
    std::tie(gpu.uuid, gpu.pci, gpu.device_id, gpu.model, gpu.serial) =
        std::tie(past->uuid, past->pci, past->device_id, past->model, past->serial);
  }
  const auto same = [](const Gpu& a, const Gpu& b) { return a.index == b.index && a.uuid == b.uuid; };
  if (adopt(node.gpus, gpus, same, adopt_links)) node.nics.clear();
}

class GpuWatch {
 public:
  explicit GpuWatch(Board& board) : board_(board) {}

  void take_turn() {
    try {
      if (board_.paused) throw Paused();
      const bool resumed = board_.resumed.exchange(false);
      if (resumed) start_at_ = retry_after_ = 0;
      if (session_ && should_start_again()) end_session();
      if (session_) {
        sweep(due_parts());
      } else if (board_.module.get().driver.loaded == false && sessions_ > 0 && !resumed) {
        note_unloaded();  // starting NVML would load the module, in the middle of an upgrade
      } else if (may_start()) {
        start_session();
      }
      await_turn();
    } catch (const Paused&) {
      pause();
    } catch (const std::exception& error) {  // such as no memory for a child
      end_session();
      fail(error.what());
      os::sleep_until(os::now() + 5);
    }
  }

 private:
  bool should_start_again() const {
    // A new child tells a hang in the library from one in the kernel, and ends whatever the library has leaked.
    constexpr double retry_hang = 600, recycle = 86400;
    const double now = os::now();
    if (session_->stuck()) {
      return now - well_at_ > retry_hang && now - started_ > retry_hang && os::still_abandoned() == 0;
    }
    return (!well_ && now >= start_at_) || !module_.same_as(board_.module.get()) || now - started_ > recycle;
  }

  bool may_start() const {
    constexpr int most_stuck = 3;
    return (os::now() >= start_at_ || !module_.same_as(board_.module.get())) && os::still_abandoned() <= most_stuck;
  }

  void note_unloaded() {
    if (std::exchange(away_, true)) return;
    read_ = {.driver = board_.module.get().driver};
    read_.driver.state = DriverState::not_loaded;
    board_.resting = false;
    board_.listing.set({});
    fail("the driver is not loaded");
    publish(false);
  }

  void start_session() {
    module_ = board_.module.get();
    read_ = {.driver = module_.driver};
    // The last session may have been all that kept the GPUs attached.
    if (sessions_++ > 0 && !persistent_) read_.driver.first_attach = true;
    started_ = os::now();
    retry_after_ = std::min(2 * retry_after_ + 1, resting_interval);
    start_at_ = started_ + retry_after_;
    board_.attached = true;
    if (board_.paused) throw Paused();  // it may have been told that the driver is free
    const nvml::Parts parts = nvml::Parts().set();
    for (const auto& [feed, which] : parts_of_feeds) board_.take_turn(feed);
    session_.emplace(
        read_, parts,
        nvml::Session::Hooks{.between_waits = [this] { between_waits(); }, .bell = board_.gpus_wanted.descriptor()});
    conclude(parts);
  }

  void end_session() {
    session_.reset();
    board_.attached = false;
  }

  nvml::Parts due_parts() {
    nvml::Parts parts;
    for (const auto& [feed, which] : parts_of_feeds) parts[which] = board_.take_turn(feed);
    if (parts[part::link_counters]) parts.set(part::links);
    return parts;
  }

  void sweep(nvml::Parts parts) {
    if (parts.none()) return;
    session_->recover();
    session_->start_sweep(parts.set(part::activity, parts[part::load]).set(part::events));
    conclude(parts);
  }

  void conclude(nvml::Parts parts) {
    session_->await_sweep();
    session_->finish();
    const bool working = read_.driver.state == DriverState::working;
    well_ = working && session_->can_sweep() && std::ranges::all_of(read_.gpus, gives_readings);
    if (well_) well_at_ = os::now();
    if (well_ && well_at_ - started_ > resting_interval) retry_after_ = 0;
    if (well_) persistent_ = !read_.gpus.empty() && read_.gpus[0].signals["persistence"].positive();
    report(parts);

    const bool idle = read_.seen.processes == State::measured && read_.processes.empty() &&
                      std::ranges::none_of(read_.gpus, &Gpu::busy);
    const bool rests = working && idle && std::ranges::any_of(read_.gpus, awaits_reset);
    const bool rested = board_.resting.exchange(rests);
    const bool is_back = working && (std::exchange(away_, false) || (rested && !rests));
    away_ = !working && read_.driver.state != DriverState::stalled;
    share_processes();
    publish(is_back);
    session_->forget();
    if (rests) start_at_ = os::now() + resting_interval;
    if (away_) start_at_ = std::min(start_at_, os::now() + 10);
    if ((rests || !working) && !session_->stuck()) end_session();
  }

  // A GPU that fails no longer lists its processes, and those are the ones that it hit.
  void share_processes() {
    constexpr double remembered = 30;
    Listing listing{read_.seen.processes, read_.processes};
    if (well_) listed_ = read_.processes;
    for (const Process& past : os::now() - well_at_ < remembered ? listed_ : std::span<const Process>()) {
      const auto is_unread = [&](int gpu) { return !read_.gpu(gpu) || !gives_readings(*read_.gpu(gpu)); };
      if (std::ranges::none_of(past.gpus, is_unread)) continue;
      std::erase_if(listing.processes, [&](const Process& process) { return process.pid == past.pid; });
      listing.processes.push_back(past);
    }
    board_.listing.set(std::move(listing));
  }

  void report(nvml::Parts parts) {
    if (std::ranges::none_of(read_.gpus, gives_readings)) {
      const Driver& driver = read_.driver;
      return fail(driver.state == DriverState::stalled ? "the driver does not answer"
                  : driver.error.empty()               ? "no GPU could be read"
                                                       : driver.error);
    }
    const bool has_gpm = std::ranges::any_of(
        read_.gpus, [](const Gpu& gpu) { return gpu.signals["sm_activity"].state != State::unsupported; });
    for (const auto& [feed, which] : parts_of_feeds) {
      if (feed == Feed::pcie_traffic && has_gpm) {
        board_.drop(feed);
      } else if (parts[which]) {
        board_.succeeded(feed,
                         session_->spent_on(which) + (which == part::load ? session_->spent_on(part::activity) : 0));
      }
    }
    session_->subscribed() ? board_.succeeded(Feed::nvml_events)
                           : board_.failed(Feed::nvml_events, "the driver sends no events");
  }

  void fail(const std::string& why) {
    for (const auto& [feed, which] : parts_of_feeds) {
      feed == Feed::pcie_traffic ? board_.drop(feed) : board_.failed(feed, why);
    }
    board_.failed(Feed::nvml_events, why);
  }

  void publish(bool is_back) {
    std::vector<Gpu> gpus = read_.gpus;
    board_.post([&board = board_, gpus = std::move(gpus), driver = read_.driver, pairs = read_.pairs, is_back](
                    Node& node, News& news) mutable {
      adopt_gpus(node, gpus);
      node.driver = std::move(driver);
      node.pairs = std::move(pairs);
      if (is_back) board.driver_back = os::now();
      news.sampled = true;
    });
    board_.posted.ring();
  }

  void between_waits() {
    board_.gpus_wanted.rang();
    if (!read_.events.empty()) {
      board_.post([events = std::exchange(read_.events, {})](Node&, News& news) mutable {
        std::ranges::move(events, std::back_inserter(news.signalled));
      });
      board_.posted.ring();
    }
    if (board_.paused) throw Paused();
  }

  // An Xid changes what the driver advises, so the GPUs are read again at once; in a storm, not more often.
  void await_turn() {
    for (const double turn = board_.next_turn(phase::gpus); os::now() < turn && !board_.paused && !board_.resumed;) {
      session_ ? session_->pump(turn - os::now()) : void(board_.gpus_wanted.rang(turn - os::now()));
      if (board_.hurried.exchange(false) && session_ && os::now() - hurried_at_ > 1) {
        hurried_at_ = os::now();
        sweep(nvml::Parts().set(part::load).set(part::links));
      }
    }
  }

  void pause() {
    end_session();
    away_ = true;
    board_.resting = false;
    fail("paused");
    board_.listing.set({});
    board_.post([](Node& node, News& news) {
      withdraw_gpus(node);
      node.driver = {.state = DriverState::paused, .version = node.driver.version};
      news.sampled = true;
    });
    board_.posted.ring();
    while (board_.paused) board_.gpus_wanted.rang(60);
  }

  Board& board_;
  Node read_;
  std::vector<Process> listed_;  // when all GPUs last answered
  Module module_;                // as it was when the session started
  std::optional<nvml::Session> session_;
  int sessions_ = 0;
  bool well_ = false, persistent_ = false, away_ = false;
  double started_ = 0, well_at_ = 0, start_at_ = 0, retry_after_ = 0, hurried_at_ = 0;
};

}  // namespace

void watch_gpus(Board& board) {
  for (GpuWatch watch(board);;) watch.take_turn();
}

}  // namespace gpuvet::collect
