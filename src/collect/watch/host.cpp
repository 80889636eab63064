// The PCI tree, and the facts of the host.

#include "collect/sources.hpp"
#include "collect/watch/board.hpp"

namespace gpuvet::collect {
namespace {

class HostWatch {
 public:
  explicit HostWatch(Board& board) : board_(board), root_(board.root) {}

  void take_turns() {
    // Nothing tells of a device's return, so after a loss and during a pause the tree is looked at often.
    const double now = os::now();
    if (board_.paused) expect_changes_until_ = std::max(expect_changes_until_, now + 30);
    const bool look_again = now < expect_changes_until_ && now - opened_at_ > 1.5;
    if (board_.take_turn(Feed::devices) || std::exchange(tree_changed_, false) || look_again) {
      board_.timed(Feed::devices, [&] { open_devices(); });
    }
    if (board_.take_turn(Feed::pci)) board_.timed(Feed::pci, [&] { sample_devices(); });
    if (board_.take_turn(Feed::host) || manages_nvswitches_ != board_.manages_nvswitches) {
      board_.timed(Feed::host, [&] { read_facts(); });
    }
  }

 private:
  void open_devices() {
    find_devices(root_, found_);
    opened_at_ = os::now();
    if (found_.pci.devices.size() < files_.size()) expect_changes_until_ = opened_at_ + 600;
    files_.clear();
    for (const PciDevice& device : found_.pci.devices) files_.emplace_back(files_of(root_, device)).keep_files_open();
  }

  void sample_devices() {
    for (size_t i = 0; i < files_.size(); ++i) {
      PciDevice& device = found_.pci.devices[i];
      auto& samples = device.signals.samples;
      const Sample<Scope::pci> sample = sample_device(files_[i], device);
      if (samples.empty()) samples.push_back(sample);
      // The files of a device that was removed stay dead, even if it comes back.
      tree_changed_ = tree_changed_ || (samples[0]["width"].known() && !sample["width"].known());
      samples[0].overlay(sample);
    }
    board_.post([devices = found_.pci.devices, seen = found_.seen.pci, going_down = is_going_down(root_)](
                    Node& node, News&) mutable {
      node.host.going_down = going_down;
      const auto same = [](const PciDevice& a, const PciDevice& b) { return a.address == b.address; };
      if (adopt(node.pci.devices, devices, same, [](auto&, auto&) {})) node.nics.clear();
      node.seen.pci = seen;
    });
  }

  void read_facts() {
    Node facts{.pci = found_.pci};
    read_host(root_, facts);
    // The GPUs' driver and interrupts come and go with the module.
    tree_changed_ = tree_changed_ || facts.driver.version != board_.module.get().driver.version;
    share_host(board_, facts);
    manages_nvswitches_ = board_.manages_nvswitches;
    facts.host.manages_nvswitches = facts.host.manages_nvswitches || manages_nvswitches_;
    read_fabric_manager(board_.root, facts, manager_);
    if (!earlier_boots_ && facts.pci.translates_dma()) earlier_boots_ = read_earlier_boots(board_.root, os::now() + 1);
    facts.host.earlier_boots = earlier_boots_.value_or(std::vector<Boot>{});

    board_.post([&board = board_, facts = std::move(facts), now = os::now()](Node& node, News&) mutable {
      if (facts.host.uptime) board.booted = now - *facts.host.uptime;
      node.name = std::move(facts.name);
      node.host = std::move(facts.host);
      node.settings = std::move(facts.settings);
      node.seen.numa = facts.seen.numa;
      std::erase_if(node.events, [](const Event& event) { return !event.source.path.empty(); });
      std::ranges::move(facts.events, std::back_inserter(node.events));
    });
  }

  Board& board_;
  os::Directory root_;
  Node found_;  // its PCI devices, each with its last sample
  std::vector<os::Directory> files_;
  bool tree_changed_ = false, manages_nvswitches_ = false;
  double opened_at_ = 0, expect_changes_until_ = 0;
  std::string manager_;
  std::optional<std::vector<Boot>> earlier_boots_;
};

}  // namespace

void share_host(Board& board, const Node& node) {
  board.several_numa_nodes = node.host.cpu_nodes() > 1;
  const auto bound = [](const PciDevice* device) { return device->driver == "nvidia"; };
  board.module.set({node.driver, static_cast<size_t>(std::ranges::count_if(node.pci.with_role(PciRole::gpu), bound))});
}

void watch_host(Board& board) {
  board.expect(Feed::pci);
  for (HostWatch watch(board);; os::sleep_until(board.next_turn(phase::host))) watch.take_turns();
}

}  // namespace gpuvet::collect
