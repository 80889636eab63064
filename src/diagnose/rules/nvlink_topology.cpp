// Links and routes that should be there, and are not.

#include "diagnose/gaps.hpp"
#include "diagnose/logged.hpp"
#include "diagnose/shape.hpp"

namespace gpuvet::diagnose {
namespace {

std::optional<Outcome> links_off_by_design(const Context& context) {
  const Node& node = context.node;
  for (const Gpu& gpu : node.gpus) {
    if (gpu.signals["virtualization"].is(Virtualization::vgpu_guest)) {
      return not_applicable("a vGPU does not show its links");
    }
  }
  if (std::ranges::any_of(node.gpus, [](const Gpu& gpu) { return gpu.signals["mig"].positive(); })) {
    const auto cut_off = [](const Gpu& gpu) {
      return gpu.signals["mig"].zero() && gpu.links_up() == 0 && !gpu.links.empty();
    };
    return std::ranges::any_of(node.gpus, cut_off)
               ? unknown({"links are down on a GPU without MIG, which MIG on another GPU can cause"})
               : not_applicable("NVLink is off while a GPU uses MIG");
  }
  if (node.driver.nvlink_disabled) return not_applicable("the driver's NvLinkDisable option is set");
  if (node.driver.confidential_compute == true) return not_applicable("confidential computing turns NVLink off");

  return std::nullopt;
}

bool any_link_up(const Node& node) {
  return std::ranges::any_of(node.gpus, [](const Gpu& gpu) { return gpu.links_up() > 0; }) ||
         std::ranges::any_of(node.pairs, [](const Pair& pair) { return pair.route.nvlinks > 0; });
}

// An excerpt may hold one GPU of many.
bool is_of_large_board(const Node& node) {
  return std::ranges::any_of(node.gpus, [](const Gpu& gpu) { return gpu.index >= 4; });
}

bool has_part_of_board(const Context& context) {
  constexpr size_t whole_board = 8;
  // In saved output, a board's GPUs with no link at all may well be in a VM that does not say so.
  const Node& node = context.node;
  const bool all_unlinked =
      !node.gpus.empty() && platform_of(node.gpus[0]).attachment == Attachment::board && !any_link_up(node);
  const bool may_be_vm = context.in_vm() || (node.host.machine == Machine::unknown && !node.live && all_unlinked &&
                                             !is_of_large_board(node));
  return may_be_vm && node.gpus.size() < whole_board;
}

// Links to GPUs of other guests are down, and so are all links where the guest has no switch.
bool links_lead_elsewhere(const Context& context) {
  return has_part_of_board(context) && !(switched(context.node) && any_link_up(context.node));
}

int expected_links(const Context& context, const Gpu& gpu) {
  const Platform& platform = platform_of(gpu);
  // A guest with some of the GPUs may have only some of the switches.
  int expected = has_part_of_board(context) ? 0 : platform.links.value_or(0);
  for (const Gpu* other : context.siblings(gpu)) expected = std::max(expected, other->links_up());
  const bool optional = platform.attachment == Attachment::bridge ||
                        (platform.attachment == Attachment::unknown && !switched(context.node));
  const bool lone =
      platform.attachment == Attachment::superchip && context.node.gpus.size() == 1 && !switched(context.node);
  const Gpu* past = context.baseline ? context.baseline->gpu_at(gpu.pci) : nullptr;
  return std::max((optional || lone) && gpu.links_up() == 0 ? 0 : expected, past ? past->links_up() : 0);
}

// nvidia-smi lists no link at all then. A small VM looks the same, so it takes a whole board or a sibling to tell.
Outcome all_inactive(const Context& context, const Gpu& gpu, std::vector<BadLink>& bad) {
  const std::string evidence = fact(gpu, "nvlinks_inactive", "all its links are inactive");
  const Attachment attachment = platform_of(gpu).attachment;
  if (expected_links(context, gpu) == 0 && (context.in_vm() || attachment != Attachment::board)) return passed();
  if (any_link_up(context.node) || is_of_large_board(context.node) ||
      context.node.host.machine == Machine::bare_metal) {
    bad.push_back({&gpu, nullptr, Severity::critical, evidence});
    return passed();
  }
  return found({Severity::info,
                "No NVLink is active on $who, which is by design only in a VM given part of a board",
                {subject_of(gpu)},
                {evidence},
                {.steps = {"On a whole board, see whether Fabric Manager runs."},
                 .commands = {"systemd-detect-virt", "systemctl status nvidia-fabricmanager"}}});
}

// A pasted list may stop in the middle of a GPU.
bool lists_all_links(const Context& context, const Gpu& gpu) {
  const auto longer = [&](const Gpu* other) { return other->links.size() > gpu.links.size(); };
  const bool follows_on = gpu.links.back().index == std::ssize(gpu.links) - 1;
  const bool has_spares =
      platform_of(gpu).attachment == Attachment::bridge && gpu.links.size() > 12 && gpu.links.size() < 18;
  return follows_on && !has_spares && std::ssize(gpu.links) >= platform_of(gpu).links.value_or(0) &&
         std::ranges::none_of(context.siblings(gpu), longer);
}

Outcome links_of(const Context& context, const Gpu& gpu, std::vector<BadLink>& bad) {
  const auto unread = [](const NvLink& link) {
    return !link.signals["state"].known() && link.signals["state"].state != State::unsupported;
  };
  if (gpu.signals["nvlinks_inactive"].positive()) return all_inactive(context, gpu, bad);
  if (gpu.signals["nvlinks"].state == State::not_seen || std::ranges::any_of(gpu.links, unread)) {
    return context.node.live ? unknown({fmt::format("{} could not be read in full", gpu)}) : links_not_in_input();
  }
  if (!context.node.live && !gpu.links.empty() && !lists_all_links(context, gpu)) return links_not_in_input();
  const int up = gpu.links_up(), expected = expected_links(context, gpu);
  if (expected == 0 && up == 0) return not_applicable("no NVLink is fitted or bridged");
  if (up >= expected) return passed();
  if (links_lead_elsewhere(context)) return not_applicable("a VM given part of a board has inactive links");

  IdSet down;
  for (const NvLink& link : gpu.links) {
    if (link.signals["state"].zero()) down.insert(link.index);
  }
  if (down.empty()) return unknown({"the driver does not report the state of every NVLink"});
  // Some cards have spare links, which cannot be told from failed ones.
  const bool which_known = std::ssize(down) == expected - up;
  const std::string evidence = fact(
      gpu, "nvlinks",
      fmt::format("{} of {} links are active{}", up, expected, which_known ? fmt::format("; down: {}", down) : ""));
  for (const NvLink& link : gpu.links) {
    if (which_known && down.contains(link.index)) bad.push_back({&gpu, &link, Severity::critical, evidence});
  }
  if (!which_known) {
    bad.insert(bad.end(), static_cast<size_t>(expected - up), {&gpu, nullptr, Severity::critical, evidence});
  }
  return passed();
}

// The widest bond in the matrix. In a mesh, bonds of one to three links differ by design.
int full_bond(const Node& node) {
  constexpr int widest_in_a_mesh = 3;
  int widest = 0;
  for (const Pair& pair : node.pairs) widest = std::max(widest, pair.route.nvlinks);
  return widest > widest_in_a_mesh ? widest : 0;
}

int linked_peers(const Node& node, int gpu) {
  return static_cast<int>(
      std::ranges::count_if(node.pairs, [&](const Pair& pair) { return pair.has(gpu) && pair.route.nvlinks > 0; }));
}

// With only a matrix, narrow bonds are all that shows of lost links.
Outcome narrow_bonds(const Context& context) {
  const Node& node = context.node;
  const int full = full_bond(node);
  std::vector<BadLink> bad;
  const auto add = [&](int gpu, int missing, const Pair& pair, int expected) {
    const std::string evidence = cite(
        fmt::format("GPU {} to GPU {} is {}, and should be NV{}", pair.a, pair.b, pair.route, expected), pair.source);
    bad.insert(bad.end(), static_cast<size_t>(missing), {node.gpu(gpu), nullptr, Severity::critical, evidence});
  };
  if (switched(context.node)) {
    // Switched GPUs have 6, 8, 12, 18 or 36 links. A pair shows the lesser of its two, so a GPU has its best pair's.
    constexpr int complements[] = {6, 8, 12, 18, 36};
    const int* complement = std::ranges::lower_bound(complements, full);
    const int expected = complement == std::end(complements) || has_part_of_board(context) ? full : *complement;
    for (const Gpu& gpu : node.gpus) {
      const Pair* best = nullptr;
      for (const Pair& pair : node.pairs) {
        if (gpu.index && pair.has(*gpu.index) && (!best || pair.route.nvlinks > best->route.nvlinks)) best = &pair;
      }
      if (best && best->route.nvlinks > 0 && best->route.nvlinks < expected) {
        add(*gpu.index, expected - best->route.nvlinks, *best, expected);
      }
    }
  } else {
    // Two bridged pairs may be different cards, so such a pair is held only to the bonds that exist.
    constexpr int bonds[] = {1, 2, 3, 4, 6, 8, 12, 18};
    for (const Pair& pair : node.pairs) {
      const int links = pair.route.nvlinks;
      if (links == 0 || links > std::ranges::max(bonds)) continue;
      const int expected = linked_peers(node, pair.a) > 1 ? full : *std::ranges::lower_bound(bonds, links);
      if (links >= expected) continue;
      for (const int end : {pair.a, pair.b}) add(end, expected - links, pair, expected);
    }
  }
  return (any_link_up(node) ? passed() : Outcome{}) + by_shape(context, bad, "partly down", true);
}

Outcome down(const Context& context) {
  const Outcome logged = from_xids(context, "nvlink.down", "An NVLink of $who failed");
  if (auto excused = links_off_by_design(context)) return *excused + logged;
  const bool has_links =
      std::ranges::any_of(context.node.gpus, [](const Gpu& gpu) { return gpu.signals["nvlinks"].known(); });
  if (!context.node.live && !has_links) return links_not_in_input() + narrow_bonds(context) + logged;
  std::vector<BadLink> bad;
  const Outcome outcome =
      each_gpu(context, [&](const Gpu& gpu, const Context&) { return links_of(context, gpu, bad); });
  return unless_training(context.links_training(), outcome + by_shape(context, bad, "down", true)) + logged;
}

// Which pairs the machine's design links.
class Design {
 public:
  explicit Design(const Context& context) : node_(context.node), switched_(switched(context.node)) {
    for (const Pair& pair : node_.pairs) {
      if (pair.route.nvlinks == 0) continue;
      peers_[pair.a].insert(pair.b);
      peers_[pair.b].insert(pair.a);
    }
    const size_t linked = peers_.size();
    // One GPU more than a whole board is a display card. Bridges join two or four GPUs, never three.
    const bool with_display = (linked == 4 || linked == 8 || linked == 16) && node_.gpus.size() == linked + 1;
    const bool board_of_four = node_.gpus.size() == 4 && full_bond(node_) > 0 &&
                               std::ranges::any_of(peers_, [](auto& gpu) { return gpu.second.size() > 1; });
    all_to_all_ = switched_ ? !with_display : board_of_four;
  }

  bool isolated(int gpu) const { return !peers_.contains(gpu); }

  bool links(const Pair& pair) const {
    // Two boards in one machine may be islands, each whole.
    const auto on_whole_board = [&](int gpu) {
      return !isolated(gpu) && peers_.at(gpu).size() + 1 >= (switched_ ? 8 : 4);
    };
    if (on_whole_board(pair.a) && on_whole_board(pair.b) && peers_.at(pair.a).within(peers_.at(pair.b)).empty()) {
      return false;
    }
    const Platform &a = platform_of(*node_.gpu(pair.a)), &b = platform_of(*node_.gpu(pair.b));
    const Attachment attachment = a.attachment;
    const auto id_a = node_.gpu(pair.a)->device_id, id_b = node_.gpu(pair.b)->device_id;
    if ((id_a && id_b && id_a != id_b) || (!a.model.empty() && !b.model.empty() && a.model != b.model)) return false;
    if (a.model.empty() || b.model.empty()) return all_to_all_;
    return attachment == Attachment::board || (attachment == Attachment::superchip && switched_);
  }

 private:
  const Node& node_;
  bool switched_, all_to_all_;
  std::map<int, IdSet> peers_;
};

Finding fallback_of(const Context& context, const std::vector<const Pair*>& pairs, const Gpu* gpu) {
  Finding finding{.severity = Severity::critical, .segment = Segment::gpu_to_gpu};
  std::vector<std::string> routes;
  for (const Pair* pair : pairs) {
    finding.marks.push_back({Health::failed, pair->a, pair->b});
    routes.push_back(gpu ? fmt::format("GPU {} ({})", pair->a == gpu->index ? pair->b : pair->a, pair->route)
                         : fmt::format("{}-{} ({})", pair->a, pair->b, pair->route));
  }
  const int full = full_bond(context.node);
  const std::string evidence =
      fmt::format("{} {}{}", gpu ? gpu->name() + " goes over PCIe to" : "Over PCIe:", listed(routes, 15),
                  full > 0 ? fmt::format("; other pairs are NV{}", full) : "");
  finding.evidence = {cite(evidence, gpu && !gpu->source.path.empty() && !gpu->pci ? gpu->source : pairs[0]->source)};
  if (gpu) {
    finding.title = fmt::format("$who lost NVLink to {}, and fell back to PCIe", counted(pairs.size(), "peer"));
    finding.subjects = {subject_of(*gpu)};
    finding.shape = Shape::gpu;
    finding.fix = then(reset_gpu(finding.subjects[0]), "If its links stay down, have it reseated or replaced.");
    finding.fix.commands.insert(finding.fix.commands.begin(), query_gpu("nvlink --status", finding.subjects[0]));
    if (!gpu->signals["mig"].known()) {
      finding.fix.steps.insert(finding.fix.steps.begin(),
                               "First rule out MIG, which turns a GPU's links off by design.");
    }
  } else {
    finding.title = fmt::format("{} that should use NVLink fell back to PCIe", counted(pairs.size(), "GPU pair"));
    finding.shape = pairs.size() == 1 ? Shape::link : Shape::fabric;
    finding.subjects = {named("the NVLink fabric")};
    if (pairs.size() == 1) {
      finding.subjects = {subject_of(*context.node.gpu(pairs[0]->a)), subject_of(*context.node.gpu(pairs[0]->b))};
    }
    finding.fix = then(reboot_node(), "If the links stay down, have the board serviced.");
  }
  finding.fix.verify = "gpuvet topo";
  return finding;
}

Outcome pcie_fallback(const Context& context) {
  const Node& node = context.node;
  if (auto excused = links_off_by_design(context)) return *excused;
  if (node.pairs.empty() && node.gpus.size() == 1) return not_applicable("there is one GPU");
  if (node.pairs.empty()) {
    return node.live ? without_gpus(context)
                     : unknown({"the topology matrix is not in the input, or is cut short", "nvidia-smi topo -m"});
  }
  if (links_lead_elsewhere(context)) return not_applicable("a VM given part of a board has inactive links");

  Outcome outcome;
  const Design design(context);
  std::vector<const Pair*> fallen;
  for (const Pair& pair : node.pairs) {
    if (!pair.route.known() || pair.pcie_only) {
      outcome += node.live
                     ? without_silent_gpus(context)
                     : unknown({"the topology matrix is not in the input, or is cut short", "nvidia-smi topo -m"});
    } else if (pair.route.nvlinks == 0 && design.links(pair)) {
      fallen.push_back(&pair);
    } else {
      outcome += passed();
    }
  }
  // While other pairs keep their links, a GPU that has none is the one at fault.
  IdSet at_fault;
  for (const Gpu& gpu : any_link_up(node) ? node.gpus : std::span<const Gpu>()) {
    std::vector<const Pair*> own;
    std::ranges::copy_if(fallen, std::back_inserter(own),
                         [&](const Pair* pair) { return gpu.index && pair->has(*gpu.index); });
    if (own.empty() || !design.isolated(*gpu.index) || gpu.links_up() > 0) continue;
    outcome += found(fallback_of(context, own, &gpu));
    at_fault.insert(*gpu.index);
  }
  std::erase_if(fallen, [&](const Pair* pair) { return at_fault.contains(pair->a) || at_fault.contains(pair->b); });
  if (!fallen.empty()) outcome += found(fallback_of(context, fallen, nullptr));
  return unless_training(context.links_training(), std::move(outcome));
}

}  // namespace

Rules nvlink_topology_rules() {
  using enum Layer;
  return {
      {{"nvlink.down",
        hardware,
        "Fewer active links than the platform, its siblings or the baseline have; Xid 74 or 144-150 that took a link "
        "down.",
        "Unbridged cards, spare links, sleeping links, MIG, a VM given part of a board, link training after boot.",
        {&boot_grace, &return_grace}},
       down},
      {{"nvlink.pcie-fallback",
        hardware,
        "A pair that should be joined by NVLink is PIX, PXB, PHB, NODE or SYS.",
        "Cube meshes, bridged pairs, PCIe-only machines, MIG.",
        {&boot_grace, &return_grace}},
       pcie_fallback},
  };
}

}  // namespace gpuvet::diagnose
