#pragma once

#include "agent/monitor.hpp"

namespace gpuvet::agent {

// data/openapi.json describes what is served over TCP. The routes under /local are for this program's own commands.
http::Response answer(const http::Request& request, const std::string& token, const Options& options, Monitor& monitor);

}  // namespace gpuvet::agent
