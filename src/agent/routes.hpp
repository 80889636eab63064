#pragma once

#include "agent/monitor.hpp"
#include "os/shared.hpp"
#include "serve/routing.hpp"
#include "serve/tokens.hpp"

namespace gpuvet::agent {

// What requests are answered from.
struct Door {
  const Options& options;
  Monitor& monitor;
  serve::Tokens tokens;
  serve::Origins origins;
  os::Shared<std::string> url;
};

// data/openapi.json describes what is served over TCP. The routes under /local are for this program's own commands.
std::variant<size_t, http::Response> admit(const http::Request& request, const Door& door);
http::Response answer(const http::Request& request, Door& door);

}  // namespace gpuvet::agent
