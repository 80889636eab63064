#pragma once

// Why a rule could not judge, in words shared by all rules so that reports can group them.

#include "diagnose/rule.hpp"

namespace gpuvet::diagnose {

Outcome without_gpus(const Context& context);
Outcome without_reading(const Context& context, const Gpu& gpu, GpuKey key, std::string_view what);
Outcome without_silent_gpus(const Context& context);
Outcome without_window(const Context& context);
// While links may be training, they can be found well but not faulty.
Outcome unless_training(bool training, Outcome outcome);
// For what only gpuvet's own collection holds.
Outcome not_in_input();
Outcome links_not_in_input();
Outcome tree_not_in_input();

// Nothing if the source was read.
std::optional<Outcome> without_pci(const Context& context);
std::optional<Outcome> without_ports(const Context& context);
std::optional<Outcome> without_processes(const Context& context);
Outcome log_coverage(const Context& context);

// For a counter that a port lacks: by design on a live node, and left out of saved output.
Outcome without_counter(const Context& context, std::string why);

// Judges each GPU that answered.
template <class Judge>
Outcome each_gpu(const Context& context, Judge judge) {
  if (context.node.gpus.empty()) return without_gpus(context);
  Outcome outcome;
  for (const Gpu& gpu : context.node.gpus) {
    if (gpu.answered()) outcome += about(gpu.pci, judge(gpu, context));
  }
  return outcome + without_silent_gpus(context);
}

template <Outcome judge(const Gpu&, const Context&)>
Outcome per_gpu(const Context& context) {
  return each_gpu(context, judge);
}

template <class Judge>
Outcome each_active_port(const Context& context, Judge judge) {
  if (auto missing = without_ports(context)) return *missing;
  Outcome outcome;
  for (const Port& port : context.node.ports) {
    if (port.active()) outcome += about(port.pci, judge(port, context));
  }
  return outcome + not_applicable("no RDMA port is up");
}

}  // namespace gpuvet::diagnose
