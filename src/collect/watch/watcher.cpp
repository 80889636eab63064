#include "collect/watch/watcher.hpp"

#include "collect/sources.hpp"
#include "collect/watch/board.hpp"
#include "collect/watch/ports.hpp"
#include "os/child.hpp"

namespace gpuvet::collect {
namespace {

template <class Devices>
void withdraw(Devices& devices) {
  for (auto& device : devices) device.signals.samples.clear();
}

}  // namespace

void withdraw_gpus(Node& node) {
  withdraw(node.gpus);
  for (Gpu& gpu : node.gpus) {
    withdraw(gpu.links);
    gpu.access = Access::unread;
  }
}

Watcher::Watcher(const WatchOptions& options, Node& node) : board_(std::make_shared<Board>(options)) {
  const os::Directory root(options.root);
  if (!root) throw std::runtime_error("--root " + options.root + " is not a directory");
  node.live = true;
  node.time = {Clock::wall, os::wall_time()};
  find_devices(root, node);
  read_host(root, node);
  share_host(*board_, node);
}

void Watcher::start(std::optional<uint64_t> sequence) {
  for (const auto watch : {watch_gpus, watch_host, watch_ports, watch_placement}) {
    std::thread([board = board_, watch] {
      for (;; os::sleep_until(os::now() + 1)) {
        try {
          watch(*board);
        } catch (const std::system_error&) {  // such as no thread to be had; its readings go stale until there is
          continue;
        }
      }
    }).detach();
  }
  std::thread([board = board_, sequence] { watch_kernel_log(*board, sequence); }).detach();
}

const os::Bell& Watcher::bell() const { return board_->posted; }

News Watcher::update(Node& node) {
  News news;
  for (const Board::Change& change : board_->take_changes()) change(node, news);
  if (board_->stale(Feed::gpu) && std::ranges::any_of(node.gpus, &Gpu::answered)) withdraw_gpus(node);
  if (board_->stale(Feed::pci)) {
    withdraw(node.pci.devices);
    node.seen.pci = State::failed;
  }
  if (board_->stale(Feed::port_state)) {
    node.ports.clear();
    node.nics.clear();
    node.seen.ports = State::failed;
  }
  if (board_->stale(Feed::placement)) {
    node.processes.clear();
    node.seen.processes = State::failed;
  }
  node.time = {Clock::wall, os::wall_time()};
  if (board_->booted) node.host.uptime = os::now() - *board_->booted;
  if (board_->driver_back) node.driver.back_for = os::now() - *board_->driver_back;
  complete(node);
  // A GPU that was lost before we came gives no name, but the kernel has logged it.
  for (Gpu& gpu : node.gpus) {
    for (const Event& event : gpu.uuid ? std::span<const Event>() : node.events) {
      if (event.uuid && node.gpu_at(event.device) == &gpu) gpu.uuid = event.uuid;
    }
  }
  return news;
}

void Watcher::hurry() {
  board_->hurried = true;
  board_->gpus_wanted.ring();
}

void Watcher::pause(bool paused) {
  board_->paused = paused;
  board_->resumed = !paused;
  board_->gpus_wanted.ring();
}

bool Watcher::released() const { return !board_->attached && os::still_abandoned() == 0; }

bool Watcher::resting() const { return board_->resting; }

std::vector<SourceStatus> Watcher::sources() const { return board_->statuses(); }

std::vector<std::string> Watcher::stalled() const {
  std::vector<std::string> names;
  for (const SourceStatus& source : sources()) {
    if (source.error == no_answer) names.push_back(source.name);
  }
  return names;
}

}  // namespace gpuvet::collect
