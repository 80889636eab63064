#pragma once

// RDMA ports are read in a child: a read from a sick adapter sleeps where no signal reaches it.

#include <string>

namespace gpuvet::collect {

inline constexpr std::string_view ports_command = "ports-child";

class Board;

void watch_ports(Board& board);
// The child. A byte asks for a sample, with counters unless it is 0.
int serve_ports(const std::string& root);

}  // namespace gpuvet::collect
