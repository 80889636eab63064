// Where a finding is on its node, so that a view need not read that out of its words.

#include "model/marks.hpp"
#include "present/json.hpp"

namespace gpuvet::present {
namespace {

template <class... Cell>
bool marked(const Finding& finding, const Cell&... cell) {
  return std::ranges::any_of(finding.marks, [&](const Mark& mark) { return covers(mark, cell...); });
}

bool names(const Finding& finding, const std::string& key) {
  return std::ranges::count(finding.subjects, key, &Subject::key) > 0;
}

}  // namespace

json::object marks_json(const Node& node, const Finding& finding) {
  std::vector<int> gpus;
  std::vector<std::string> addresses;
  for (const Subject& subject : finding.subjects) {
    if (subject.gpu) add_once(gpus, *subject.gpu);
    if (subject.pci) add_once(addresses, subject.pci->name());
  }
  json::array ports, pids, links, pairs, nics;
  for (const Port& port : node.ports) {
    if (names(finding, port.name())) ports.emplace_back(port.name());
  }
  for (const Process& process : node.processes) {
    if (names(finding, process.name())) pids.emplace_back(process.pid);
  }
  for (const auto& [gpu, link] : finding.links) links.push_back(json::object{{"gpu", gpu}, {"link", link}});
  for (const Pair& pair : node.pairs) {
    if (marked(finding, pair)) pairs.push_back(json::object{{"a", pair.a}, {"b", pair.b}});
  }
  for (const NicRoutes& row : node.nics) {
    for (int gpu = 0; gpu < std::ssize(row.to_gpu); ++gpu) {
      if (marked(finding, row.nic, gpu)) nics.push_back(json::object{{"nic", row.nic}, {"gpu", gpu}});
    }
  }
  return {{"gpus", to_json(gpus)},   {"pci", to_json(addresses)}, {"ports", std::move(ports)},
          {"pids", std::move(pids)}, {"links", std::move(links)}, {"pairs", std::move(pairs)},
          {"nics", std::move(nics)}};
}

}  // namespace gpuvet::present
