#pragma once

#include <span>

#include "cli/settings.hpp"

namespace gpuvet::agent {
struct Options;
}

namespace gpuvet::cli {

// "tls-key" is the flag --tls-key, the variable GPUVET_TLS_KEY, and tls_key under [agent] in the settings file.
struct AgentSetting {
  std::string_view name, type, help;
  void (*apply)(agent::Options&, const std::string&);  // throws, with what the value must be
  bool repeats = false;
};

std::span<const AgentSetting> agent_settings();
// Throws UsageError.
agent::Options agent_options(const Settings& settings);

}  // namespace gpuvet::cli
