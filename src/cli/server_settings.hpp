#pragma once

#include "cli/settings.hpp"

namespace gpuvet::agent {
struct Options;
}
namespace gpuvet::hub {
struct Options;
}

namespace gpuvet::cli {

// The agent's "tls-key" is the flag --tls-key, the variable GPUVET_TLS_KEY, and tls_key under [agent] in the settings
// file. The hub's is GPUVET_HUB_TLS_KEY, and under [hub].
struct ServerSetting {
  std::string_view name, type, help;  // one with no type is on or off
  bool repeats = false;
};

// `server` is "agent" or "hub".
std::vector<ServerSetting> server_settings(std::string_view server);
// These throw UsageError.
agent::Options agent_options(const Settings& settings);
hub::Options hub_options(const Settings& settings);

}  // namespace gpuvet::cli
