// What Linux would show of a machine.
#pragma once

#include "host/tree.hpp"
#include "scenario/timeline.hpp"

namespace sim {

Tree render_host(const Machine& machine, const Timeline& timeline);

void render_pci(const Machine& machine, Tree& tree);
void render_rdma(const Machine& machine, Tree& tree);
void render_system(const Machine& machine, Tree& tree);
void render_processes(const Machine& machine, Tree& tree);

inline std::string folder_of(const PciDevice& device) { return "sys/devices/" + std::string(device.text("path")); }
inline int root_only_mode(const Machine& machine) { return machine.host.is("root") ? 0644 : 0; }
std::string driver_banner(const Host& host);
int numa_node_count(const Host& host);

// Replaces {gpu2}, {gpu2.xid}, {gpu2.uuid}, {gpu2-port}, {mlx5_0}, {rank0.pid} and their like.
std::string fill_placeholders(const Machine& machine, std::string text);

}  // namespace sim
