#pragma once

// What metrics say of a whole GPU or pair, in Prometheus and OTLP alike.

#include "model/watch.hpp"

namespace gpuvet {

// Of the GPU's links that are in use. Like every total here, it is absent while a part of it is unread: a counter
// that dips looks like a reset, and its return like a burst.
Reading link_total(const Gpu& gpu, LinkKey key);

BOOST_DEFINE_ENUM_CLASS(Via, direct, nvswitch)

// Of both ends. Links to NVSwitches also carry each GPU's traffic with other GPUs.
struct PairTotals {
  Via via = Via::direct;
  Reading traffic, errors, recoveries;
};

inline constexpr std::pair<Signal, Reading PairTotals::*> pair_counters[] = {
    {{"traffic", Kind::counter, "bytes", "Data that both GPUs sent over the pair's NVLinks"}, &PairTotals::traffic},
    {{"errors", Kind::counter, "", "Errors and replays on the pair's NVLinks"}, &PairTotals::errors},
    {{"recoveries", Kind::counter, "", "Recoveries of the pair's NVLinks"}, &PairTotals::recoveries},
};

// Beside Node::pairs.
std::vector<PairTotals> pair_totals(const Node& node);

// By the hardware findings that name it. `node` is the place of its node in the evidence.
Health gpu_health(const Report& report, const Gpu& gpu, size_t node = 0);

bool is_of(const XidCount& xid, const Gpu& gpu);
double xid_total(const AgentStatus& status, const Gpu& gpu);

}  // namespace gpuvet
