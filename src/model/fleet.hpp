#pragma once

// A fleet, as a hub knows it. Times are seconds since 1970.

#include <memory>

#include "model/watch.hpp"

namespace gpuvet {

inline constexpr size_t most_findings = 100, most_labels = 32;  // of one node

// What an agent tells its hub of the present.
struct Digest {
  Node node;  // only what names it, its parts and its past failures, with its profile
  Verdict verdict = Verdict::unknown;
  std::string summary;
  std::vector<Finding> findings;  // those that are open, each incident led by its cause
  std::vector<std::string> jobs;
  std::string domain;  // of NVLink across nodes: "CLUSTER/CLIQUE"
  bool paused = false;
  std::optional<Silence> silence;
  double interval = 10;    // seconds between its reports
  double clock_ahead = 0;  // of the hub's, which sets it
  uint32_t shape = 0;      // changes with all but figures and wording
};

inline constexpr int hub_protocol = 1;

// The first line of an agent's report. Batches of history follow it.
struct Push {
  int protocol = hub_protocol;
  double time = 0;
  std::optional<Digest> digest;  // when it has changed, and once a minute
  std::string stream;
  uint64_t first = 0, count = 0, oldest = 0;
};

struct Receipt {
  std::string stream;
  uint64_t received = 0, stored = 0;
  bool wants_digest = false;
};

// The agent makes its own token, so that it can ask again if the answer is lost.
struct Join {
  std::string node, token;
};

struct IncidentAck {
  std::string incident, note;
  double seconds = 7 * 86400;
  bool undo = false;
};

struct SilenceRequest {
  std::optional<std::vector<std::string>> nodes, rules;
  double seconds = 3600;
  std::string note, undo;
};

BOOST_DEFINE_ENUM_CLASS(Role, join, agent, reader, operates)
inline std::string name_of(Role role) { return role == Role::operates ? "operator" : name_of<Role>(role); }

// What a token allows. The token itself is never kept.
struct Grant {
  std::string name;  // "node:gpu-014" for an agent
  Role role = Role::reader;
  double created = 0;
  std::optional<double> expires;  // only a browser's session does
  bool revoked = false;
};

// What a hub keeps of a node across restarts.
struct KnownNode {
  Digest digest;
  double heard = 0;
  bool silent = false;
};

BOOST_DEFINE_ENUM_CLASS(NodeState, ok, unknown, silent, warning, critical)

struct FleetNode {
  std::shared_ptr<const Digest> digest;
  double heard = 0;
  bool silent = false, silenced = false;
  std::vector<Finding> findings;  // the agent's and the hub's, with the hub's acknowledgements and silences

  const std::string& name() const { return digest->node.name; }
  NodeState state() const;
};

// One fault, on however many nodes.
struct Incident {
  std::string id, title;
  Severity severity = Severity::info;
  std::vector<const Finding*> findings;  // led by the first node's cause; their `node` is a place in the fleet
  std::vector<size_t> nodes;

  bool needs_action() const;
};

// Its incidents point into its nodes, so it is not copied.
struct FleetView {
  double time = 0;
  std::vector<FleetNode> nodes;     // by name
  std::vector<Incident> incidents;  // worst first
  std::map<std::string, Silence> silences;
};

}  // namespace gpuvet
