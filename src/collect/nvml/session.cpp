#include "collect/nvml/session.hpp"

#include <cstring>

#include "collect/nvml/api.hpp"
#include "model/text.hpp"
#include "os/bell.hpp"
#include "os/child.hpp"
#include "os/time.hpp"

namespace gpuvet::nvml {
namespace {

// Seconds. A replacement starts early, to read the other GPUs; the stalled call is judged as late as an
// answer within 3 s allows.
constexpr double replace_after = 0.7, judge_by = 2.5, least_patience = 1.5;
constexpr double sweep_limit = 15, attach_limit = 10, attach_all_limit = 60;
constexpr double poll_interval = 0.05;
constexpr size_t most_crashes = 4;

bool is_init(std::string_view call) { return call == init.name || call == init_with_flags.name; }

std::vector<std::string> command_line(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {os::this_program, std::string(child_command)});
  return arguments;
}

}  // namespace

struct Session::Worker {
  explicit Worker(std::vector<std::string> skips)
      : arguments(std::move(skips)), child(command_line(arguments), page.descriptor()) {}

  // The call in progress, or the last one.
  BadCall call() const {
    const auto& announced = page.as<Announcement>();
    const int gpu = announced.gpu;
    const double started = announced.started;
    return {.call = {announced.call, strnlen(announced.call, sizeof(announced.call))},
            .gpu = gpu == no_gpu ? std::nullopt : std::optional(gpu),
            .seconds = started > 0 ? os::now() - started : 0};
  }
  void sweep(Parts parts) {
    sweeping = true;
    child.send(std::string(1, static_cast<char>(parts.to_ulong())));
  }
  int calls() const { return page.as<Announcement>().calls; }
  bool still_stalled() const { return stall && !stall->returned && !stall->crashed; }

  std::vector<std::string> arguments;
  os::SharedPage page;
  os::Child child;
  std::string unread;
  bool sweeping = false, alive = true, read_a_gpu = false;
  std::optional<BadCall> stall;
  int stalled_call = 0;
  size_t open_files = 0;
  double stall_started = 0, last_opened = 0;
};

Session::Session(Node& node, Parts parts, Hooks hooks)
    : node_(node), parts_(parts), hooks_(std::move(hooks)), started_(os::now()), patience_(replace_after) {
  sweep_started_ = started_;
  spawn({});
}

Session::~Session() = default;

void Session::spawn(std::vector<std::string> arguments) {
  current_ = &workers_.emplace_back(std::move(arguments));
  current_->sweep(parts_);
}

void Session::start_sweep(Parts parts) {
  parts_ = parts;
  if (!current_) return;
  sweep_started_ = os::now();
  current_->sweep(parts_);
}

void Session::await_sweep() {
  const double limit = sweep_limit + (node_.driver.first_attach ? attach_all_limit : 0);
  while (current_ && current_->sweeping) {
    pump(poll_interval);
    show_progress();
    if (!current_->alive) {
      if (!replace_crashed()) current_ = nullptr;
    } else if (os::now() - sweep_started_ > limit) {
      node_.driver.error = fmt::format("NVML was too slow to finish in {} s", limit);
      current_ = nullptr;
    } else if (current_->stall) {  // and it could not be replaced
      if (resume_slow_worker() || os::now() < last_chance()) continue;
      node_.driver.state = DriverState::stalled;
      current_ = nullptr;
    } else if (has_stalled(*current_) && !resume_slow_worker()) {
      replace_stalled(*current_->stall);
    }
  }
}

void Session::pump(double seconds) {
  std::vector<int> descriptors{hooks_.bell};
  for (const Worker& worker : workers_) {
    if (worker.alive) descriptors.push_back(worker.child.descriptor());
  }
  os::wait_for_input(descriptors, seconds);
  for (Worker& worker : workers_) {
    if (!worker.alive) continue;
    worker.alive = worker.child.receive(worker.unread);
    collect::each_message(worker.unread, [&](std::string_view message) {
      if (message.empty()) return void(worker.sweeping = false);
      Node piece = read_piece(message);
      worker.read_a_gpu = worker.read_a_gpu || (!piece.gpus.empty() && !piece.gpus[0].signals.samples.empty());
      if (&worker != &workers_.back()) piece.events.clear();  // each child hears the same Xids
      absorb(std::move(piece));
    });
    if (worker.still_stalled()) {
      worker.stall->seconds = os::now() - worker.stall_started;
      worker.stall->crashed = !worker.alive;
      worker.stall->returned = worker.calls() != worker.stalled_call || worker.call().seconds == 0;
    }
  }
  if (hooks_.between_waits) hooks_.between_waits();
}

void Session::absorb(Node piece) {
  if (Driver& driver = node_.driver; piece.driver.state != DriverState::not_seen) {
    driver.state = piece.driver.state;
    driver.error = piece.driver.error;
    if (!piece.driver.version.empty()) driver.version = piece.driver.version;
    driver.library_version = piece.driver.library_version;
    driver.cuda_version = piece.driver.cuda_version;
    driver.confidential_compute = piece.driver.confidential_compute;
    driver.protected_pcie = piece.driver.protected_pcie;
    driver.gpu_count = std::max(driver.gpu_count, piece.driver.gpu_count);
  }
  for (Gpu& gpu : piece.gpus) {
    if (gpu.signals["persistence"].positive()) node_.driver.first_attach = false;
    for (auto& sample : gpu.signals.samples) sample.epoch = epoch_;
    for (NvLink& link : gpu.links) link.signals.samples.at(0).epoch = epoch_;
    auto known = std::ranges::lower_bound(node_.gpus, gpu.index, {}, &Gpu::index);
    if (known == node_.gpus.end() || known->index != gpu.index) known = node_.gpus.emplace(known);
    merge(*known, std::move(gpu));
  }
  for (const Pair& pair : piece.pairs) {
    std::erase_if(node_.pairs, [&](const Pair& known) { return known.a == pair.a && known.b == pair.b; });
    node_.pairs.push_back(pair);
  }
  std::ranges::move(piece.events, std::back_inserter(node_.events));
  for (const Process& process : piece.processes) {
    auto known = std::ranges::find(node_.processes, process.pid, &Process::pid);
    if (known == node_.processes.end()) known = node_.processes.insert(known, process);
    known->gpus.insert(process.gpus);
  }
  // The worst answer stands for the whole list.
  node_.seen.processes = std::max(node_.seen.processes, piece.seen.processes);
}

bool Session::has_stalled(Worker& worker) const {
  const BadCall call = worker.call();
  double limit = patience_, waited = call.seconds;
  if (is_init(call.call)) {
    // Starting opens one GPU after another, which can take seconds in all on a healthy node.
    const size_t files = worker.child.open_files();
    if (std::exchange(worker.open_files, files) != files) worker.last_opened = os::now();
    waited = std::min(waited, os::now() - worker.last_opened);
  }
  if (node_.driver.first_attach && (is_init(call.call) || call.call == handle.name)) limit = attach_limit;
  if (waited <= limit) return false;
  worker.stall = call;
  worker.stalled_call = worker.calls();
  worker.stall_started = os::now() - call.seconds;
  return true;
}

// When calls stall in more than one place and do return, the driver is only slow: go on with the child that
// skips least, and with more patience.
bool Session::resume_slow_worker() {
  const auto slow = std::ranges::find_if(
      workers_, [](const Worker& worker) { return worker.alive && worker.stall && worker.stall->returned; });
  if (slow == workers_.end()) return false;
  patience_ = std::max(patience_, 2 * slow->stall->seconds);
  node_.driver.bad_calls.push_back(*std::exchange(slow->stall, {}));
  for (auto later = std::next(slow); later != workers_.end(); later = workers_.erase(later)) {
    node_.driver.calls += later->calls();
  }
  current_ = &*slow;
  return true;
}

// If a child that skips a hung GPU stalls too, without having read any GPU, the driver is at fault.
void Session::replace_stalled(const BadCall& stall) {
  constexpr size_t most_workers = 3 + most_crashes;
  const bool skipping_gpu = std::ranges::any_of(workers_, [&](const Worker& worker) {
    return &worker != current_ && worker.still_stalled() && worker.stall->gpu;
  });
  const bool essential = stall.call == init_with_flags.name || stall.call == device_count.name;
  if ((skipping_gpu && !current_->read_a_gpu) || essential || workers_.size() >= most_workers) return;

  std::vector<std::string> arguments = current_->arguments;
  // Starting may attach every GPU, so that one hung GPU stalls it.
  if (stall.call == init.name) {
    arguments.emplace_back(without_attaching);
  } else {
    arguments.push_back(stall.gpu ? fmt::format("{}:*", *stall.gpu) : "*:" + stall.call);
  }
  spawn(std::move(arguments));
}

// Skips as little as it can: the call on that GPU; then, if it crashes again, that call or that GPU altogether.
bool Session::replace_crashed() {
  BadCall crash = current_->call();
  crash.crashed = true;
  std::vector<BadCall>& crashes = node_.driver.bad_calls;
  const bool call_again = std::ranges::count(crashes, crash.call, &BadCall::call) > 0;
  const bool gpu_again = crash.gpu && std::ranges::count(crashes, crash.gpu, &BadCall::gpu) > 0;
  crashes.push_back(crash);
  if (crash.seconds == 0 || is_init(crash.call) || crashes.size() > most_crashes) return false;

  std::vector<std::string> arguments = current_->arguments;
  arguments.push_back(fmt::format("{}:{}", crash.gpu && !call_again ? std::to_string(*crash.gpu) : "*",
                                  gpu_again && !call_again ? "*" : crash.call));
  ++epoch_;  // without persistence mode, the driver forgets its counters when its last client goes
  spawn(std::move(arguments));
  return true;
}

double Session::window_within(double wanted) const {
  if (!current_ || node_.gpus.empty()) return 0;
  if (!stuck()) return wanted;
  // Waiting on a hung GPU must not push the answer past 3 s for the default window.
  return std::clamp(started_ + least_patience + wanted - os::now(), 0.0, wanted);
}

double Session::last_chance() const {
  const auto first = std::ranges::find_if(workers_, &Worker::still_stalled);
  return first == workers_.end() ? 0 : std::max(started_ + judge_by, first->stall_started + least_patience);
}

void Session::show_progress() {
  const double now = os::now();
  const double quiet_for = node_.driver.first_attach ? 0.5 : judge_by + 0.5;
  if (!hooks_.progress || now - sweep_started_ < quiet_for || now - progress_shown_ < 1) return;
  progress_shown_ = now;
  const std::string done =
      node_.driver.gpu_count ? fmt::format(": {} of {} read", node_.gpus.size(), *node_.driver.gpu_count) : "";
  hooks_.progress(node_.driver.first_attach ? "Attaching the GPUs, which is slow without persistence mode" + done
                                            : "The driver is answering slowly" + done);
}

bool Session::stuck() const { return std::ranges::any_of(workers_, &Worker::still_stalled); }

bool Session::subscribed() const { return current_ && current_->page.as<Announcement>().subscribed; }

double Session::spent_on(size_t part) const {
  return current_ ? current_->page.as<Announcement>().spent[part].load() : 0;
}

void Session::recover() {
  constexpr double most_patience = 3;
  const auto catching_up = [](const Worker& worker) { return worker.alive && worker.sweeping; };
  if (!current_ || std::ranges::any_of(workers_, catching_up) || !resume_slow_worker()) return;
  patience_ = std::min(patience_, most_patience);
  node_.driver.bad_calls.pop_back();  // the last sweep has told of it
}

void Session::forget() {
  for (Gpu& gpu : node_.gpus) {
    gpu.signals.samples.clear();
    for (NvLink& link : gpu.links) link.signals.samples.clear();
    if (gpu.access == Access::stalled || gpu.access == Access::unread) gpu.access = Access::answered;
  }
  node_.processes.clear();
  node_.seen.processes = State::not_seen;
  node_.driver.calls = 0;
  std::erase_if(node_.driver.bad_calls, [](const BadCall& call) { return !call.crashed; });
}

void Session::finish() {
  const auto catching_up = [&](const Worker& worker) {
    return worker.alive && worker.sweeping && worker.stall && worker.stall->returned;
  };
  const double catch_up_by = std::max(os::now(), started_ + judge_by) + 0.2;
  while (os::now() < last_chance() || (os::now() < catch_up_by && std::ranges::any_of(workers_, catching_up))) {
    pump(poll_interval);
  }

  Driver& driver = node_.driver;
  for (const Worker& worker : workers_) {
    driver.calls += worker.calls();
    if (worker.stall) driver.bad_calls.push_back(*worker.stall);
  }
  if (stuck() && driver.gpu_count.value_or(0) == 0) driver.state = DriverState::stalled;

  for (int index = 0; index < driver.gpu_count.value_or(0); ++index) {
    if (!node_.gpu(index)) absorb({.gpus = {{.index = index}}});
  }
  for (Gpu& gpu : node_.gpus) {
    // One whose calls return, too slowly for it to be read in time, is stalled too.
    const bool hung = std::ranges::any_of(workers_, [&](const Worker& worker) {
      return worker.stall && worker.stall->gpu == gpu.index &&
             (worker.still_stalled() || (worker.stall->returned && gpu.signals.samples.empty()));
    });
    if (gpu.answered() && (hung || gpu.signals.samples.empty())) gpu.access = hung ? Access::stalled : Access::unread;
  }
}

}  // namespace gpuvet::nvml
