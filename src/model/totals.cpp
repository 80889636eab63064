#include "model/totals.hpp"

namespace gpuvet {
namespace {

using Links = std::vector<const NvLink*>;

// Not `remote_errors`, which another link caused; nor discards, which are congestion.
constexpr LinkKey error_counters[] = {"flit_crc_errors", "data_crc_errors",  "replays",          "receive_errors",
                                      "symbol_errors",   "effective_errors", "integrity_errors", "malformed_packets",
                                      "header_errors",   "buffer_overruns"};

// Boards leave some links unwired, and those have no counters to wait for.
bool in_use(const NvLink& link) {
  return link.remote != Remote::unknown || !link.signals["state"].zero() || link.signals["tx"].positive();
}

template <class Test>
Links links_in_use(const Gpu& gpu, Test test) {
  Links links;
  for (const NvLink& link : gpu.links) {
    if (test(link) && in_use(link)) links.push_back(&link);
  }
  return links;
}

// Unsupported if no link has the counter, and failed if only some give it.
Reading sum(const Links& links, LinkKey key) {
  double total = 0;
  size_t measured = 0;
  for (const NvLink* link : links) {
    const Reading reading = link->signals[key];
    if (reading.state == State::failed || reading.state == State::denied) return State::failed;
    total += reading.value_or(0);
    measured += reading.known() ? 1 : 0;
  }
  if (measured == 0) return State::unsupported;
  return measured == links.size() ? Reading(total) : State::failed;
}

// Each NVLink generation has its own few of the counters.
Reading sum_errors(const Links& links) {
  Reading total;
  for (const LinkKey key : error_counters) {
    const Reading part = sum(links, key);
    if (part.state == State::failed) return part;
    if (part.known()) total = total.value_or(0) + part.value;
  }
  return total;
}

PairTotals one_end(Via via, const Links& links) {
  return {via, sum(links, "tx"), sum_errors(links), sum(links, "recoveries")};
}

PairTotals both_ends(const PairTotals& a, const PairTotals& b) {
  const auto add = [](Reading x, Reading y) { return x.known() && y.known() ? Reading(x.value + y.value) : Reading(); };
  return {a.via, add(a.traffic, b.traffic), add(a.errors, b.errors), add(a.recoveries, b.recoveries)};
}

PairTotals switched_end(const Gpu& gpu) {
  if (std::ranges::count(gpu.links, Remote::nvswitch, &NvLink::remote) == 0) return {Via::nvswitch};
  return one_end(Via::nvswitch, links_in_use(gpu, [](const NvLink& link) {
                   return link.remote == Remote::nvswitch || link.remote == Remote::unknown;
                 }));
}

Links direct_links(const Gpu& from, const Gpu& to) {
  return links_in_use(
      from, [&](const NvLink& link) { return link.remote_pci && to.pci && link.remote_pci->same_slot(*to.pci); });
}

}  // namespace

Reading link_total(const Gpu& gpu, LinkKey key) {
  return sum(links_in_use(gpu, [](const NvLink&) { return true; }), key);
}

std::vector<PairTotals> pair_totals(const Node& node) {
  std::map<const Gpu*, PairTotals> switched;
  for (const Gpu& gpu : node.gpus) switched[&gpu] = switched_end(gpu);

  std::vector<PairTotals> totals;
  for (const Pair& pair : node.pairs) {
    PairTotals& total = totals.emplace_back();
    const Gpu *a = node.gpu(pair.a), *b = node.gpu(pair.b);
    if (!a || !b) continue;
    const Links from_a = direct_links(*a, *b), from_b = direct_links(*b, *a);
    if (from_a.size() != from_b.size()) continue;  // one end of a link is unread
    total = from_a.empty() ? both_ends(switched[a], switched[b])
                           : both_ends(one_end(Via::direct, from_a), one_end(Via::direct, from_b));
  }
  return totals;
}

Health gpu_health(const Report& report, const Gpu& gpu, size_t node) {
  const auto names_it = [&](const Subject& subject) {
    return (subject.gpu && subject.gpu == gpu.index) || (subject.pci && gpu.pci && subject.pci->same_slot(*gpu.pci));
  };
  Health health = gpu.answered() && !gpu.signals.samples.empty() ? Health::ok : Health::unknown;
  for (const Finding& finding : report.findings) {
    if (finding.node != node || finding.severity < Severity::warning || finding.layer != Layer::hardware) continue;
    if (std::ranges::none_of(finding.subjects, names_it)) continue;
    health = std::max(health, finding.severity == Severity::critical ? Health::failed : Health::degraded);
  }
  return health;
}

bool is_of(const XidCount& xid, const Gpu& gpu) { return gpu.pci && gpu.pci->same_slot(xid.device); }

double xid_total(const AgentStatus& status, const Gpu& gpu) {
  uint64_t total = 0;
  for (const XidCount& xid : status.xids) total += is_of(xid, gpu) ? xid.count : 0;
  return static_cast<double>(total);
}

}  // namespace gpuvet
