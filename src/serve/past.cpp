#include "serve/past.hpp"

#include "diagnose/diagnose.hpp"
#include "wire/wire.hpp"

namespace gpuvet::serve {

std::vector<Node> nodes_of(const Evidence& evidence) {
  std::vector<Node> nodes{evidence.nodes.at(0)};
  if (const Node* baseline = evidence.baseline_of(evidence.nodes[0])) nodes.push_back(*baseline);
  return nodes;
}

Evidence evidence_of(std::vector<Node> nodes) {
  if (nodes.empty()) throw wire::Malformed("it holds no node");
  Evidence evidence;
  evidence.nodes.push_back(std::move(nodes[0]));
  if (nodes.size() > 1) evidence.baselines.push_back(std::move(nodes[1]));
  return evidence;
}

std::string scene_of(const Evidence& evidence) {
  std::vector<Node> nodes = nodes_of(evidence);
  const auto drop_samples = [](auto& devices) {
    for (auto& device : devices) device.signals = {};
  };
  drop_samples(nodes[0].gpus);
  for (Gpu& gpu : nodes[0].gpus) drop_samples(gpu.links);
  drop_samples(nodes[0].pci.devices);
  drop_samples(nodes[0].ports);
  return wire::encode(nodes);
}

Evidence evidence_at(const store::History& history, double time) {
  return evidence_at(history.scene_at(time), time,
                     [&](Node& node, double span) { return history.replay(node, time, span); });
}

Evidence evidence_at(const std::optional<store::Scene>& scene, double time,
                     const std::function<std::optional<double>(Node&, double span)>& replay) {
  Evidence evidence = scene ? evidence_of(wire::decode<std::vector<Node>>(scene->text)) : Evidence{};
  const auto sampled = scene ? replay(evidence.nodes[0], 1.5 * sliding_span) : std::nullopt;
  if (!sampled) {
    throw NoRecord(fmt::format("the agent was not recording at {}; gpuvet history shows when it ran", utc(time)));
  }
  Node& node = evidence.nodes[0];
  const double later = std::max(*sampled - scene->time, 0.0);
  node.time.seconds = *sampled;
  for (std::optional<double>* age : {&node.host.uptime, &node.driver.back_for}) {
    if (*age) **age += later;
  }
  for (Gpu& gpu : node.gpus) {
    if (gpu.answered() && gpu.signals.samples.empty()) gpu.access = Access::unread;
  }
  complete(node);
  return evidence;
}

void keep_to_user(std::vector<Node>& nodes, uint32_t user) {
  for (Node& node : nodes) {
    if (std::erase_if(node.processes, [&](const Process& process) { return process.user != user; }) > 0) {
      node.host.sees_all_processes = false;
    }
    std::erase_if(node.events,
                  [&](const Event& event) { return event.user != user && diagnose::is_programs_fault(event); });
    for (Event& event : node.events) {
      if (event.user == user) continue;
      if (contains(lower(event.text), "pid") || (!event.process.empty() && contains(event.text, event.process))) {
        event.text = "(the line names another user's process)";
      }
      event.pid.reset();
      event.user.reset();
      event.process.clear();
    }
  }
}

void keep_public(std::vector<Entry>& entries) {
  std::erase_if(entries, [](const Entry& entry) { return entry.personal; });
  for (Entry& entry : entries) entry.details.clear();
}

}  // namespace gpuvet::serve
