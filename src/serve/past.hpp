#pragma once

// Evidence as the agent stores it and hands it out: the node, and then its baseline if it has one.

#include "store/store.hpp"

namespace gpuvet::serve {

struct NoRecord : std::runtime_error {
  using std::runtime_error::runtime_error;
};

std::vector<Node> nodes_of(const Evidence& evidence);
Evidence evidence_of(std::vector<Node> nodes);

// All but the samples.
std::string scene_of(const Evidence& evidence);
// Throws NoRecord or store::Error.
Evidence evidence_at(const store::History& history, double time);
// The same from any store. `replay` is as History's.
Evidence evidence_at(const std::optional<store::Scene>& scene, double time,
                     const std::function<std::optional<double>(Node&, double span)>& replay);

// Takes out what is not this user's to see of other users' processes.
void keep_to_user(std::vector<Node>& nodes, uint32_t user);
void keep_public(std::vector<Entry>& entries);

}  // namespace gpuvet::serve
