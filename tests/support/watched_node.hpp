#pragma once

// A node as an agent holds it, built by hand.

#include "model/watch.hpp"

namespace gpuvet {

struct WatchedNode {
  // GPUs whose links lead to NVSwitches, and one port. Every signal of every device reads `value`.
  explicit WatchedNode(int gpus = 2, int links = 2, double value = 1) {
    node.name = "gpu-014";
    node.live = true;
    node.seen.pci = State::measured;
    node.host = {.kernel = "6.8.0", .product = "XE9680"};
    node.driver = {.version = "580.95.05", .cuda_version = "13.0", .gpu_count = gpus};
    for (int index = 0; index < gpus; ++index) {
      Gpu& gpu = node.gpus.emplace_back(Gpu{.index = index,
                                            .uuid = GpuUuid::parse(uuid(index)),
                                            .pci = PciAddress{0, static_cast<uint8_t>(0x1a + index)},
                                            .module = index + 1,
                                            .model = "NVIDIA H100",
                                            .serial = "1650",
                                            .vbios = "96.00",
                                            .signals = reading<Scope::gpu>(value)});
      for (int link = 0; link < links; ++link) {
        gpu.links.push_back({.index = link, .remote = Remote::nvswitch, .signals = reading<Scope::link>(value)});
      }
      node.pci.devices.push_back({.address = *gpu.pci, .role = PciRole::gpu, .signals = reading<Scope::pci>(value)});
      for (int other = 0; other < index; ++other) node.pairs.push_back({other, index, {.nvlinks = links}});
    }
    node.ports.push_back({.adapter = *DeviceName::parse("mlx5_0"),
                          .pci = PciAddress{0, 0x40},
                          .interface = DeviceName::parse("ib0"),
                          .board = "MT_0838",
                          .firmware = "28.39",
                          .infiniband = true,
                          .signals = reading<Scope::port>(value)});
    report.matrices = {{.pairs = std::vector(node.pairs.size(), Health::ok)}};
  }
  WatchedNode(const WatchedNode&) = delete;

  static std::string uuid(int index) { return fmt::format("GPU-00000000-0000-0000-0000-{:012}", index); }

  template <Scope scope>
  static Window<scope> reading(double value) {
    Window<scope> window;
    window.samples.push_back({.time = {Clock::since_boot, 100}});
    window.samples.back().readings.fill(value);
    return window;
  }

  Sample<Scope::gpu>& gpu(size_t index) { return node.gpus.at(index).signals.samples.back(); }
  Sample<Scope::link>& link(size_t gpu, size_t link) { return node.gpus.at(gpu).links.at(link).signals.samples.back(); }

  Finding& add_finding(Severity severity, int gpu) {
    return report.findings.emplace_back(Finding{.severity = severity,
                                                .title = "A title.",
                                                .subjects = {{.title = fmt::format("GPU {}", gpu), .gpu = gpu}},
                                                .layer = Layer::hardware,
                                                .rule = "nvlink.errors",
                                                .id = "a1b2c3",
                                                .incident = "a1b2c3"});
  }

  Evidence evidence{.nodes = {Node()}};
  Node& node = evidence.nodes[0];
  Report report{.evidence = &evidence, .verdict = Verdict::clean};
  AgentStatus status{.version = "0.1.0", .started = 1700000000};
};

}  // namespace gpuvet
