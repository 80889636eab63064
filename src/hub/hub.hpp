#pragma once

#include "serve/alerting.hpp"
#include "store/fleet.hpp"
#include "track/lives.hpp"

namespace gpuvet::hub {

struct Options {
  std::string version, state;
  Policy policy;
  track::Timing timing{.open_after = 60};  // of the rules that span nodes
  store::FleetOptions history;
  serve::AlertReceivers receivers;

  http::Listeners listeners{.address = "127.0.0.1:9748"};
  std::optional<http::Url> url;  // by which browsers reach it
  bool behind_proxy = false;
  std::optional<double> rejoin_after;  // seconds of silence after which a node's name may be joined again

  std::function<void(std::string_view)> log;
};

inline std::string socket_in(const std::string& state) { return state + "/hub.sock"; }

// Serves a fleet until SIGTERM, SIGINT or SIGHUP. Throws if it cannot start.
void run(Options options);

}  // namespace gpuvet::hub
