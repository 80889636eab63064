#include "present/parts.hpp"

#include "model/text.hpp"

namespace gpuvet::present {

Ink ink_of(Severity severity) {
  return severity == Severity::critical ? Ink::red : severity == Severity::warning ? Ink::yellow : Ink::plain;
}

void write_verdict(Page& page, const Report& report) {
  std::string word = name_of(report.verdict);
  std::ranges::transform(word, word.begin(), [](unsigned char c) { return static_cast<char>(std::toupper(c)); });
  const Ink ink = report.worst ? ink_of(*report.worst) : report.verdict == Verdict::clean ? Ink::green : Ink::bold;
  page.write(word + ": ", ink).prose(report.summary, Ink::bold);
}

std::string transport_name(const Connection& connection) {
  if (connection.transport != Transport::net) return connection.transport == Transport::p2p ? "P2P" : "SHM";
  return connection.network + (connection.gdr ? " with GPUDirect" : "");
}

std::string transports(const Nccl& nccl, bool inside_node) {
  std::vector<std::string> names;
  for (const Connection& connection : nccl.connections) {
    if (connection.peer.has_value() == inside_node) add_once(names, transport_name(connection));
  }
  return listed(names);
}

void write_node(Page& page, const Node& node) {
  std::map<std::string, int> models;
  for (const Gpu& gpu : node.gpus) {
    if (!gpu.model.empty() || node.live) ++models[gpu.model.empty() ? "unread GPU" : gpu.model];
  }
  std::vector<std::string> facts;
  facts.reserve(models.size());
  for (const auto& [model, count] : models) facts.push_back(fmt::format("{} x {}", count, model));
  if (!node.ports.empty()) facts.push_back(counted(node.ports.size(), "RDMA port"));
  if (!node.driver.version.empty()) facts.push_back("driver " + node.driver.version);
  if (node.host.container) facts.emplace_back("in a container");
  if (node.host.machine == Machine::vm) facts.emplace_back("VM");
  if (!node.nccl.version.empty()) facts.push_back("NCCL " + node.nccl.version);
  if (const std::string inside = transports(node.nccl, true); !inside.empty()) {
    facts.push_back(inside + " inside the node");
  }
  if (const std::string outside = transports(node.nccl, false); !outside.empty()) {
    facts.push_back(outside + " to other nodes");
  }
  if (node.live) facts.push_back(utc(node.time.seconds));
  if (node.watched) facts.emplace_back("from the agent");
  if (!node.name.empty() || !facts.empty()) {
    page.prose(node.name + (node.name.empty() || facts.empty() ? "" : ": ") + join(facts, ", "), Ink::faint);
  }
}

void write_input_problems(Page& page, const Report& report) {
  // A folder may hold hundreds of other files.
  std::vector<std::tuple<bool, std::string, std::vector<std::string>>> problems;
  for (const Input& input : report.evidence->inputs) {
    for (const std::string& problem : input.problems) {
      const auto same = [&](const auto& each) {
        return std::get<0>(each) == input.formats.empty() && std::get<1>(each) == problem;
      };
      auto known = std::ranges::find_if(problems, same);
      if (known == problems.end()) known = problems.insert(known, {input.formats.empty(), problem, {}});
      std::get<2>(*known).push_back(input.path);
    }
  }
  for (const auto& [unread, problem, paths] : problems) {
    page.write(unread ? "Not read: " : "Read in part: ", Ink::yellow)
        .prose(fmt::format("{}: {}.", listed(paths, page.style().verbose ? paths.size() : 12), problem));
  }
}

}  // namespace gpuvet::present
