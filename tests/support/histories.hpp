#pragma once

// What the tests of a node's history and of a fleet's share.

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <fstream>
#include <random>

#include "model/text.hpp"
#include "os/file.hpp"
#include "store/store.hpp"

namespace gpuvet::store {

inline constexpr double start = 1'800'000'000, for_ever = 1e12, mebi = 1 << 20;
using Points = std::vector<std::pair<double, double>>;

inline Instant at(double second) { return {start + second, 1000 + second}; }

// Each device has one blank sample.
inline Node node_with(int gpus, int links, int bridges = 0, int ports = 0) {
  Node node;
  for (int index = 0; index < gpus; ++index) {
    Gpu& gpu = node.gpus.emplace_back(Gpu{.index = index});
    gpu.signals.samples.resize(1);
    for (int link = 0; link < links; ++link) gpu.links.emplace_back(NvLink{.index = link}).signals.samples.resize(1);
  }
  for (int bus = 0; bus < bridges; ++bus) {
    node.pci.devices.emplace_back(PciDevice{.address = {.bus = static_cast<uint8_t>(bus)}}).signals.samples.resize(1);
  }
  for (int port = 0; port < ports; ++port) {
    node.ports.emplace_back(Port{*DeviceName::parse(fmt::format("mlx5_{}", port))}).signals.samples.resize(1);
  }
  return node;
}

inline auto& newest(auto& device) { return device.signals.samples.back(); }

// A busy node: each gauge and each rate of traffic varies by 30%.
inline void work_for_a_second(Node& node, std::mt19937_64& random) {
  std::uniform_real_distribution<double> noise(0.7, 1.3);
  const auto rise = [&](Reading& total, double rate) { total = total.value + rate * noise(random); };
  for (Gpu& gpu : node.gpus) {
    auto& sample = newest(gpu);
    for (const GpuKey key : {GpuKey("temperature"), GpuKey("memory_temperature"), GpuKey("utilization"),
                             GpuKey("sm_activity"), GpuKey("tensor_activity"), GpuKey("dram_activity")}) {
      sample[key] = 70 * noise(random);
    }
    sample["power"] = 500 * noise(random);
    rise(sample["energy"], 500);
    rise(sample["pcie_tx"], 5e9);
    rise(sample["pcie_rx"], 5e9);
    for (NvLink& link : gpu.links) {
      for (const LinkKey key : {LinkKey("tx"), LinkKey("rx")}) rise(newest(link)[key], 5e9);
      for (const LinkKey key : {LinkKey("tx_packets"), LinkKey("rx_packets")}) rise(newest(link)[key], 2e7);
    }
  }
  for (Port& port : node.ports) {
    for (const PortKey key : {PortKey("tx"), PortKey("rx")}) rise(newest(port)[key], 2e10);
  }
}

inline Entry finding(int64_t id, std::string title, double time = start) {
  return {.id = id, .time = time, .kind = EntryKind::opened, .title = std::move(title), .rule = "nvlink.errors"};
}

inline std::string contents(const std::string& path) { return os::read_file(path, size_t{1} << 26).text; }

inline void overwrite(const std::string& path, int64_t offset, size_t length) {
  std::fstream(path, std::ios::in | std::ios::out | std::ios::binary).seekp(offset) << std::string(length, '\xa5');
}

inline void limit_file_size(rlim_t bytes) {
  rlimit limit{};
  ::getrlimit(RLIMIT_FSIZE, &limit);
  limit.rlim_cur = std::min(bytes, limit.rlim_max);
  ::setrlimit(RLIMIT_FSIZE, &limit);
}

// Gives its wait status, which is 0 if it ended with no failed expectation.
inline int in_child(const std::function<void()>& work) {
  std::fflush(nullptr);
  const pid_t child = ::fork();
  if (child == 0) {
    [&]() noexcept { work(); }();
    limit_file_size(RLIM_INFINITY);
    std::fflush(nullptr);
    ::_exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  return status;
}

}  // namespace gpuvet::store
