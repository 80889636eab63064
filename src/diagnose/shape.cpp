#include "diagnose/shape.hpp"

#include <set>

#include "diagnose/fixes.hpp"

namespace gpuvet::diagnose {
namespace {

struct Group {
  Shape shape = Shape::gpu;
  std::vector<const Gpu*> gpus;  // at fault: one, or the two ends of a link
  std::optional<PciAddress> nvswitch;
  std::vector<BadLink> links;
};

std::vector<const Gpu*> owners(const std::vector<BadLink>& links) {
  std::vector<const Gpu*> gpus;
  for (const BadLink& bad : links) add_once(gpus, bad.gpu);
  return gpus;
}

std::vector<Group> by_owner(const std::vector<BadLink>& links) {
  std::vector<Group> groups;
  for (const Gpu* gpu : owners(links)) {
    Group& group = groups.emplace_back(Group{Shape::gpu, {gpu}});
    std::ranges::copy_if(links, std::back_inserter(group.links), [&](const BadLink& bad) { return bad.gpu == gpu; });
  }
  return groups;
}

// A link that is down no longer says where it led, so a dead switch is the one that no link leads to.
std::optional<PciAddress> common_switch(const Node& node, const std::vector<BadLink>& links) {
  std::set<std::optional<PciAddress>> suspects;
  for (const BadLink& bad : links) suspects.insert(bad.link ? bad.link->remote_pci : std::nullopt);
  if (suspects == std::set<std::optional<PciAddress>>{std::nullopt}) {
    suspects.clear();
    for (const PciDevice* device : node.pci.with_role(PciRole::nvswitch)) suspects.insert(device->address);
    for (const Gpu& gpu : node.gpus) {
      for (const NvLink& link : gpu.links) suspects.erase(link.up() ? link.remote_pci : std::nullopt);
    }
  }
  return suspects.size() == 1 ? *suspects.begin() : std::nullopt;
}

bool on_every_gpu(const Node& node, const std::vector<BadLink>& links) {
  const auto hit = std::ssize(owners(links));
  return hit >= 3 && hit >= std::ranges::count_if(node.gpus, &Gpu::answered);
}

std::vector<Group> group_switched(const Node& node, const std::vector<BadLink>& links) {
  const size_t hit = owners(links).size();
  const auto nvswitch = hit >= 3 ? common_switch(node, links) : std::nullopt;
  if (!nvswitch && !on_every_gpu(node, links)) return by_owner(links);
  // Where switches have no address, the same few links on every GPU are one switch's.
  std::set<int> numbers;
  for (const BadLink& bad : links) numbers.insert(bad.link ? bad.link->index : -1);
  const bool same_links = !numbers.contains(-1) && numbers.size() * hit == links.size() &&
                          2 * numbers.size() <= links[0].gpu->links.size() &&
                          node.pci.with_role(PciRole::nvswitch).empty();
  return {{nvswitch || same_links ? Shape::nvswitch : Shape::fabric, {}, nvswitch, links}};
}

std::vector<Group> group_direct(const Node& node, const std::vector<BadLink>& links) {
  const auto scattered = [&] {
    return on_every_gpu(node, links) ? std::vector<Group>{{Shape::fabric, {}, {}, links}} : by_owner(links);
  };
  const auto peer = [&](const BadLink& bad) { return bad.link ? node.gpu_at(bad.link->remote_pci) : nullptr; };
  if (std::ranges::all_of(links, peer)) {
    std::vector<const Gpu*> on_every_link;
    for (const Gpu& gpu : node.gpus) {
      const auto touches = [&](const BadLink& bad) { return bad.gpu == &gpu || peer(bad) == &gpu; };
      if (std::ranges::all_of(links, touches)) on_every_link.push_back(&gpu);
    }
    if (on_every_link.empty()) return scattered();
    return {{on_every_link.size() == 2 ? Shape::link : Shape::gpu, on_every_link, {}, links}};
  }
  // Links that are down name no peer, but each is missing at both of its ends.
  std::vector<Group> groups = by_owner(links);
  const auto worst = std::ranges::max_element(groups, {}, [](const Group& group) { return group.links.size(); });
  if (groups.size() < 2 || 2 * worst->links.size() != links.size()) return scattered();
  return {groups.size() == 2 ? Group{Shape::link, owners(links), {}, links}
                             : Group{Shape::gpu, worst->gpus, {}, links}};
}

std::vector<Mark> marks_of(const Context& context, const Group& group) {
  if (group.shape == Shape::link) return {{.gpu = group.gpus[0]->index, .peer = group.gpus[1]->index}};
  std::vector<Mark> marks;
  for (const BadLink& bad : group.links) {
    const Gpu* peer = bad.link ? context.node.gpu_at(bad.link->remote_pci) : nullptr;
    if (!peer && !switched(context.node) && group.shape == Shape::gpu && bad.gpu != group.gpus[0]) peer = group.gpus[0];
    const bool far_end_tells =
        !peer && !switched(context.node) && group.shape == Shape::gpu && owners(group.links).size() > 1;
    if (!far_end_tells) {
      marks.push_back({.gpu = bad.gpu->index,
                       .peer = peer ? peer->index : std::nullopt,
                       .over = peer ? Mark::Over::any : Mark::Over::nvlink});
    }
  }
  return marks;
}

std::string title_of(const Context& context, const Group& group, const std::vector<Mark>& marks,
                     std::string_view trouble) {
  if (group.shape == Shape::link) {
    return fmt::format("NVLinks between {} and {} are {}", *group.gpus[0], *group.gpus[1], trouble);
  }
  if (group.shape == Shape::fabric) {
    return fmt::format("NVLinks are {} on every GPU, which points at the fabric or the board", trouble);
  }
  if (group.shape == Shape::nvswitch) {
    return fmt::format("NVLinks from {} to {} are {}, which points at that switch",
                       counted(owners(group.links).size(), "GPU"),
                       group.nvswitch ? fmt::format("NVSwitch {}", *group.nvswitch) : "one NVSwitch", trouble);
  }
  const Gpu& gpu = *group.gpus[0];
  const auto pairs = std::ranges::count_if(context.node.pairs, [&](const Pair& pair) {
    return std::ranges::any_of(marks, [&](const Mark& mark) {
      return mark.gpu && pair.has(*mark.gpu) &&
             (mark.peer ? pair.has(*mark.peer) : switched(context.node) || pair.route.nvlinks > 0);
    });
  });
  const bool all_down =
      gpu.links_up() == 0 && (gpu.signals["nvlinks"].positive() || gpu.signals["nvlinks_inactive"].positive());
  const std::string slows = pairs == 0 || all_down ? ""
                            : pairs == 1           ? ", which slows 1 pair"
                                                   : fmt::format(", which slows its {} pairs", pairs);
  if (group.links.size() == 1 && group.links[0].link) {
    return fmt::format("{}'s NVLink {} is {}{}", gpu, group.links[0].link->index, trouble, slows);
  }
  const auto own = static_cast<size_t>(std::ranges::count(group.links, &gpu, &BadLink::gpu));
  const bool some = own > 1 && gpu.links_up() > 0 && own < gpu.links.size();
  return fmt::format("{}{}'s NVLinks are {}{}", some ? fmt::format("{} of ", own) : "", gpu, trouble, slows);
}

Fix fix_of(const Group& group, bool lost) {
  if (group.gpus.empty()) {
    Fix fix = then(reboot_node(), "If the links are still bad, have the GPU board or the switch tray serviced.");
    fix.commands.insert(fix.commands.begin(),
                        lost ? "nvidia-smi nvlink --status" : "nvidia-smi nvlink --errorcounters");
    return fix;
  }
  const Subject gpu = subject_of(*group.gpus[0]);
  Fix fix = then(reset_gpu(gpu),
                 group.shape == Shape::link
                     ? "If the links are still bad, reseat the bridge or both GPUs, or have the board serviced."
                     : "If the links are still bad, have the GPU reseated or replaced.");
  if (group.shape == Shape::link) fix.commands.push_back(change_gpu("--gpu-reset", subject_of(*group.gpus[1])));
  fix.commands.insert(fix.commands.begin(), query_gpu(lost ? "nvlink --status" : "nvlink --errorcounters", gpu));
  if (!lost) fix.verify = "gpuvet check --window 60  # while a job uses the links";
  return fix;
}

}  // namespace

bool switched(const Node& node) {
  constexpr int most_direct_links = 18;
  if (node.host.manages_nvswitches || !node.pci.with_role(PciRole::nvswitch).empty()) return true;
  return std::ranges::any_of(node.gpus, [&](const Gpu& gpu) {
    // Through a switch each pair shows all the GPU's links, so its row adds up to more than it has.
    int in_row = 0;
    for (const Pair& pair : node.pairs) in_row += gpu.index && pair.has(*gpu.index) ? pair.route.nvlinks : 0;
    return gpu.links_to_switches() > 0 || gpu.signals["nvswitch_links"].positive() ||
           gpu.signals["fabric_state"].positive() || ((gpu.links.empty() || !node.live) && in_row > most_direct_links);
  });
}

Outcome by_shape(const Context& context, const std::vector<BadLink>& links, std::string_view trouble, bool lost) {
  if (links.empty()) return {};
  Outcome outcome;
  for (const Group& group :
       switched(context.node) ? group_switched(context.node, links) : group_direct(context.node, links)) {
    Finding finding{.severity = std::ranges::max(group.links, {}, &BadLink::severity).severity,
                    .fix = fix_of(group, lost),
                    .marks = marks_of(context, group),
                    .segment = Segment::gpu_to_gpu,
                    .shape = group.shape};
    finding.lull = std::ranges::all_of(group.links, &BadLink::lull);
    finding.title = title_of(context, group, finding.marks, trouble);
    for (const Gpu* gpu : group.gpus) finding.subjects.push_back(subject_of(*gpu));
    if (group.nvswitch) finding.subjects.push_back(subject_at(context.node, *group.nvswitch, "NVSwitch"));
    if (finding.subjects.empty()) {
      finding.subjects.push_back(named(group.shape == Shape::fabric ? "the NVLink fabric" : "an NVSwitch"));
    }
    for (const BadLink& bad : group.links) {
      add_once(finding.evidence, bad.evidence);
      if (bad.link && has(group.gpus, bad.gpu)) {
        finding.parts.push_back(fmt::format("{} link {}", *bad.gpu, bad.link->index));
        if (bad.gpu->index) finding.links.emplace_back(*bad.gpu->index, bad.link->index);
      }
    }
    if (group.shape == Shape::nvswitch && !group.nvswitch) {  // these tell one such switch from another
      IdSet numbers;
      for (const BadLink& bad : group.links) numbers.insert(bad.link->index);
      finding.parts.push_back(fmt::format("link{} {} of each GPU", numbers.size() > 1 ? "s" : "", numbers));
    }
    outcome += found(std::move(finding));
  }
  return outcome;
}

}  // namespace gpuvet::diagnose
