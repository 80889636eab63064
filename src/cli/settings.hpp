#pragma once

#include <stdexcept>

#include "model/report.hpp"

namespace gpuvet::cli {

// Something that the user must put right. The message says what.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// What flags or GPUVET_ variables gave, as it was typed.
struct Choices {
  std::optional<std::string> config, root, state, window, expect_gpus, timeout, remote_program, baseline;
  std::vector<std::string> disable, thresholds;
  std::map<std::string_view, std::vector<std::string>> server;  // the agent's or the hub's; flags alone
};

// One of a server's settings, which only that server looks into.
struct Given {
  std::vector<std::string> values;
  std::string origin;  // "--listen", "GPUVET_LISTEN" or "config.toml:3: listen"
};

using GivenByName = std::map<std::string_view, Given>;

struct Settings {
  std::string root = "/";
  bool root_is_flag = false;
  std::optional<std::string> state, baseline;
  double window = 1;
  std::optional<double> timeout;  // for each host or tool, instead of its own
  std::string remote_program = "gpuvet";
  Policy policy;
  std::map<std::string_view, GivenByName> servers{{"agent", {}}, {"hub", {}}};
};

// Flags win over variables, and variables over the settings file. Throws UsageError.
Settings settle(const Choices& flags);

// These throw UsageError. Seconds, and seconds since 1970.
double duration(std::string_view text, double least, double most = 1e9);
double moment(std::string_view option, std::string_view text);

// The rule of that id. Throws UsageError, naming the nearest.
const RuleInfo& rule_named(std::string_view id);

}  // namespace gpuvet::cli
