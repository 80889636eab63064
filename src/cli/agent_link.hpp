#pragma once

// Finding this machine's agent or hub, and asking it.

#include "cli/settings.hpp"
#include "http/http.hpp"
#include "model/watch.hpp"

namespace gpuvet::cli {

// This user's, which is the one to write to, and unless a folder was chosen the system's.
std::vector<std::string> state_folders(const Settings& settings);

struct Reply {
  int status = 0;
  std::string body;
  bool from_own_folder = false;

  // Throws UsageError with the agent's reason for anything but success.
  const std::string& accepted() const;
};

// Nothing if no such server runs. `server` is "agent" or "hub".
std::optional<Reply> ask(std::string_view server, const Settings& settings, const std::string& target,
                         const http::Call& call = {});
// The same, but then it throws UsageError, as it does for a refusal.
std::string require(std::string_view server, const Settings& settings, const std::string& target,
                    const http::Call& call = {});

// The agent's, where it has fresh samples of the same machine.
std::optional<Evidence> evidence_from_agent(const Settings& settings);
// These read the history themselves if no agent runs.
Evidence evidence_in_history(const Settings& settings, double time);
std::vector<Entry> entries_in_history(const Settings& settings, double since, double until, size_t most);

}  // namespace gpuvet::cli
