// Rates that NVML works out from two readings: GPM metrics and PCIe throughput.
#include <new>

#include "nvml/call.hpp"

namespace sim::nvml {
namespace {

constexpr unsigned gpm_version = 1, metric_limit = 333;
constexpr double shortest_interval = 0.1;

struct Traffic {
  double rx = 0, tx = 0;
};

struct Sample {
  Handle gpu = nullptr;
  double seconds = 0;
  std::array<double, std::size(activities)> activity{};
  Traffic pcie, nvlink;
  std::size_t link_count = 0;
  std::array<Traffic, max_links> links;
};

bool has_gpm(const View& view) { return view.architecture() >= hopper; }

void take_sample(const View& view, Sample& sample) {
  const Gpu& gpu = view.gpu;
  sample = {.gpu = &gpu, .seconds = view.seconds};
  for (std::size_t index = 0; index < std::size(activities); ++index) {
    sample.activity[index] = gpu[activities[index].integral].at(view.seconds);
  }
  sample.pcie = {gpu["pcie_rx_bytes"].at(view.seconds), gpu["pcie_tx_bytes"].at(view.seconds)};
  for (const Link& link : gpu.links()) {
    const Traffic traffic{link["rx_bytes"].at(view.seconds), link["tx_bytes"].at(view.seconds)};
    sample.links[sample.link_count++] = traffic;
    sample.nvlink.rx += traffic.rx;
    sample.nvlink.tx += traffic.tx;
  }
}

std::optional<double> bytes_for(unsigned metric, const Sample& sample) {
  constexpr unsigned pcie_tx = 20, pcie_rx = 21, nvlink_rx = 60, first_link_rx = 62;
  if (metric == pcie_tx) return sample.pcie.tx;
  if (metric == pcie_rx) return sample.pcie.rx;
  if (sample.link_count == 0 || metric < nvlink_rx || metric >= first_link_rx + 2 * sample.link_count) return {};
  const Traffic& traffic = metric < first_link_rx ? sample.nvlink : sample.links[(metric - first_link_rx) / 2];
  return metric % 2 == 0 ? traffic.rx : traffic.tx;
}

Status compute(unsigned metric, const Sample& first, const Sample& second, double* value) {
  if (metric == 0 || metric >= metric_limit) return invalid_argument;
  const double interval = second.seconds - first.seconds;
  for (std::size_t index = 0; index < std::size(activities); ++index) {
    if (activities[index].gpm_metric != metric) continue;
    return put(value, std::clamp((second.activity[index] - first.activity[index]) / interval, 0.0, 100.0));
  }
  const std::optional<double> before = bytes_for(metric, first), after = bytes_for(metric, second);
  if (!before || !after) return not_supported;
  if (*after < *before) return unknown_error;  // A reset came between the samples.
  return put(value, (*after - *before) / interval / (1 << 20));
}

}  // namespace

NVML_API Status nvmlGpmQueryDeviceSupport(Handle gpu, GpmSupport* support) {
  return gpu_call(__func__, gpu, support, [&](const View& view) {
    return support->version == gpm_version ? put(&support->supported, has_gpm(view)) : version_mismatch;
  });
}

NVML_API Status nvmlGpmSampleAlloc(void** sample) {
  if (const Status status = enter(__func__, CallRule::no_gpu, Needs::nothing)) return status;
  if (!sample) return invalid_argument;
  void* memory = std::malloc(sizeof(Sample));
  return memory ? put(sample, new (memory) Sample) : unknown_error;
}

NVML_API Status nvmlGpmSampleFree(void* sample) {
  if (const Status status = enter(__func__, CallRule::no_gpu, Needs::nothing)) return status;
  if (!sample) return invalid_argument;
  std::free(sample);
  return success;
}

NVML_API Status nvmlGpmSampleGet(Handle gpu, void* sample) {
  return gpu_call(__func__, gpu, sample, [&](const View& view) {
    if (!has_gpm(view)) return not_supported;
    take_sample(view, *static_cast<Sample*>(sample));
    return success;
  });
}

NVML_API Status nvmlGpmMetricsGet(GpmRequest* request) {
  if (const Status status = enter(__func__)) return status;
  if (!request) return invalid_argument;
  if (request->version != gpm_version) return version_mismatch;
  const auto* first = static_cast<const Sample*>(request->first_sample);
  const auto* second = static_cast<const Sample*>(request->second_sample);
  if (!first || !second || !first->gpu || first->gpu != second->gpu) return invalid_argument;
  if (request->metric_count == 0 || request->metric_count > metric_limit) return invalid_argument;
  if (second->seconds - first->seconds <= shortest_interval) return invalid_argument;
  for (GpmMetric& metric : std::span(request->metrics(), request->metric_count)) {
    metric = {.id = metric.id};
    metric.status = compute(metric.id, *first, *second, &metric.value);
  }
  return success;
}

NVML_API Status nvmlDeviceGetPcieThroughput(Handle gpu, unsigned counter, unsigned* kilobytes_per_second) {
  constexpr unsigned tx = 0, rx = 1;
  constexpr int vgpu_guest = 2;
  constexpr double interval = 0.02;
  const Status status = gpu_call(__func__, gpu, kilobytes_per_second, [&](const View& view) {
    if (counter > rx) return invalid_argument;
    if (view.gpu.number("virtualization") == vgpu_guest) return not_supported;
    const Cell& bytes = counter == tx ? view.gpu["pcie_tx_bytes"] : view.gpu["pcie_rx_bytes"];
    const double moved = bytes.at(view.seconds + interval) - bytes.at(view.seconds);
    return put(kilobytes_per_second, std::min(moved / interval / 1024, 4e9));
  });
  if (status == success) sleep_ms(interval * 1000);
  return status;
}

}  // namespace sim::nvml
