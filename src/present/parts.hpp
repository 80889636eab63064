#pragma once

// What the report and the topology view share.

#include "present/present.hpp"

namespace gpuvet::present {

Ink ink_of(Severity severity);
void write_verdict(Page& page, const Report& report);
// "P2P", "SHM", "IB with GPUDirect"
std::string transport_name(const Connection& connection);
void write_node(Page& page, const Node& node);
void write_input_problems(Page& page, const Report& report);

}  // namespace gpuvet::present
