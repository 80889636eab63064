#pragma once

#include "serve/alerting.hpp"
#include "store/store.hpp"
#include "track/lives.hpp"

namespace gpuvet::agent {

struct HubLink {
  http::Url url;
  std::string join_token_file, authorities;
  double interval = 10;
};

struct Options {
  std::string version, root, state;
  Policy policy;
  std::vector<Node> baselines;  // instead of a learned one
  double budget = 0.1;
  track::Timing timing;
  store::Retention retention;

  http::Listeners listeners{.address = "127.0.0.1:9747"};
  std::string token_file;
  std::string dcgm_host_label;  // none without dcgm-exporter's names

  std::map<std::string, std::string> labels;
  std::optional<HubLink> hub;
  serve::AlertReceivers receivers;
  std::optional<notify::Receiver> otlp;
  double otlp_interval = 15;

  std::function<void(std::string_view)> log;
};

// In a state folder. Every user may reach the socket, and nothing in the private folder.
inline std::string socket_in(const std::string& state) { return state + "/agent.sock"; }
inline std::string private_folder_in(const std::string& state) { return state + "/agent"; }
inline std::string history_in(const std::string& state) { return private_folder_in(state) + "/history.db"; }

// Watches this node until SIGTERM, SIGINT or SIGHUP. Throws if it cannot start.
void run(Options options);

}  // namespace gpuvet::agent
