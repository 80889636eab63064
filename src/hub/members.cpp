#include "hub/members.hpp"

#include "os/time.hpp"
#include "serve/routing.hpp"

namespace gpuvet::hub {
namespace {

bool same_traits(const Node& a, const Node& b) {
  return a.labels == b.labels &&
         std::ranges::equal(a.profile->traits, b.profile->traits, [](const auto& x, const auto& y) {
           return x.first == y.first && x.second.value == y.second.value;
         });
}

}  // namespace

Members::Members(store::Ledger& ledger) : ledger_(ledger) {
  for (auto& [name, known] : read_table<KnownNode>(ledger, "nodes")) {
    // The time that the hub was away is not the nodes' silence.
    const double ago = known.silent ? std::max(os::wall_time() - known.heard, 0.0) : 0;
    members_[name] = {std::make_shared<const Digest>(std::move(known.digest)), os::now() - ago, known.silent};
  }
}

bool Members::allows(const std::string& node) {
  constexpr double at_once = 30, each_second = 6;
  const double now = os::now();
  const std::lock_guard lock(mutex_);
  Member& member = members_[node];
  member.allowance = std::min(member.allowance + (now - std::exchange(member.asked, now)) * each_second, at_once);
  if (member.allowance < 1) return false;
  --member.allowance;
  return true;
}

Members::Heard Members::hear(const std::string& node, std::optional<Digest> digest) {
  std::shared_ptr<const Digest> fresh = digest ? std::make_shared<const Digest>(std::move(*digest)) : nullptr;
  const std::lock_guard lock(mutex_);
  Member& member = members_[node];
  // An agent that has stopped judging may still send history. A digest is due every sixth report.
  if (!fresh && (!member.current || os::now() - member.digested > 12 * member.digest->interval)) {
    return {.wants_digest = !member.current};
  }
  const bool changed = member.silent || (fresh && (!member.digest || member.digest->shape != fresh->shape ||
                                                   !same_traits(member.digest->node, fresh->node)));
  member.heard = os::now();
  if (fresh) member.digested = member.heard;
  member.silent = false;
  member.unsaved = member.unsaved || changed;
  member.current = true;
  if (fresh) member.digest.swap(fresh);
  return {.changed = changed};
}

bool Members::remove(const std::string& node) {
  const std::lock_guard lock(mutex_);
  removed_.push_back(node);
  return members_.erase(node) > 0;
}

std::optional<double> Members::silent_for(const std::string& node) const {
  const std::lock_guard lock(mutex_);
  const auto known = members_.find(node);
  return known == members_.end() || !known->second.digest ? std::nullopt
                                                          : std::optional(os::now() - known->second.heard);
}

std::vector<FleetNode> Members::list() {
  const double now = os::now(), wall = os::wall_time();
  std::vector<FleetNode> nodes;
  const std::lock_guard lock(mutex_);
  nodes.reserve(members_.size());
  for (auto& [name, member] : members_) {
    if (!member.digest) continue;
    if (!member.silent && now - member.heard > 3 * member.digest->interval + 5) member.silent = member.unsaved = true;
    nodes.push_back({member.digest, wall - (now - member.heard), member.silent});
  }
  return nodes;
}

void Members::save() {
  store::States changes;
  std::vector<FleetNode> unsaved;
  {
    const std::lock_guard lock(mutex_);
    for (const std::string& name : std::exchange(removed_, {})) changes[name];
    for (auto& [name, member] : members_) {
      if (!member.digest || !std::exchange(member.unsaved, false)) continue;
      unsaved.push_back({member.digest, os::wall_time() - (os::now() - member.heard), member.silent});
    }
  }
  for (const FleetNode& node : unsaved) {
    changes[node.name()] = wire::encode(KnownNode{*node.digest, node.heard, node.silent});
  }
  try {
    if (!changes.empty()) ledger_.write("nodes", changes, false);
  } catch (const store::Error&) {
    const std::lock_guard lock(mutex_);
    for (const auto& [name, text] : changes) {
      members_.contains(name) ? void(members_[name].unsaved = true) : removed_.push_back(name);
    }
    throw;
  }
}

bool is_node_name(std::string_view name) {
  const auto plain = [](unsigned char c) { return c >= ' ' && c != 0x7f; };
  return !name.empty() && name.size() <= 253 && !name.starts_with('(') && std::ranges::all_of(name, plain) &&
         printable(name) == name;
}

void validate(const Digest& digest) {
  const Node& node = digest.node;
  const auto whole = [](const Finding& finding) {
    return finding.life && finding.layer && !finding.subjects.empty() && !finding.evidence.empty() &&
           !finding.title.empty();
  };
  const bool small = digest.findings.size() <= most_findings && node.labels.size() <= most_labels &&
                     node.gpus.size() <= most_gpus && node.profile &&
                     node.profile->traits.size() + node.profile->measures.size() <= 200 && node.failures.size() <= 200;
  const bool bare =
      node.pairs.empty() && node.ports.empty() && node.events.empty() && node.processes.empty() &&
      node.pci.devices.empty() &&
      std::ranges::all_of(node.gpus, [](const Gpu& gpu) { return gpu.links.empty() && gpu.signals.samples.empty(); });
  if (!small || !bare || digest.interval < 1 || digest.interval > 600 || !std::ranges::all_of(digest.findings, whole)) {
    throw serve::Refusal(400, "the digest is not one that an agent sends");
  }
}

}  // namespace gpuvet::hub
