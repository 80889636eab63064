#include "collect/nvml/activity.hpp"

#include <cmath>

#include "collect/nvml/fields.hpp"
#include "os/time.hpp"

namespace gpuvet::nvml {

void Activity::start(Library& library, Handle& gpu) {
  GpmSupport support;
  support_ = gpu.call(gpm_support, &support);
  if (support_ == Status::success && support.supported == 0) support_ = Status::not_supported;
  for (GpmSample* sample : {&earlier_, &later_}) {
    if (support_ == Status::success) support_ = library.call(gpu.index, gpm_allocate, sample);
  }
}

void Activity::add_traffic(std::array<Reading, 2> bytes_per_second, Sample<Scope::gpu>& sample) {
  constexpr GpuKey totals[] = {"pcie_tx", "pcie_rx"};
  const double now = os::now(), seconds = now - counted_until_.value_or(now);
  counted_until_ = now;
  for (size_t way = 0; way < bytes_.size(); ++way) {
    bytes_[way] += std::round(bytes_per_second[way].value_or(0) * seconds);
    sample[totals[way]] = bytes_per_second[way].known() ? bytes_[way] : bytes_per_second[way];
  }
}

void Activity::measure(Library& library, Handle& gpu, Sample<Scope::gpu>& sample) {
  constexpr double shortest_span = 0.11;  // NVML's limit is 100 ms
  if (!support_) start(library, gpu);
  if (has_earlier_ && os::now() - *counted_until_ < shortest_span) return;

  Status status = support_ == Status::success ? gpu.call(gpm_sample, later_) : *support_;
  static GpmMetrics request;
  request.count = std::size(gpm_metrics);
  request.earlier = earlier_;
  request.later = later_;
  std::swap(earlier_, later_);
  if (!std::exchange(has_earlier_, status == Status::success) && status == Status::success) {
    return add_traffic({0, 0}, sample);
  }
  for (size_t i = 0; i < request.count; ++i) {
    request.metrics[i] = {.id = gpm_metrics[i].id, .status = Status::not_supported};
  }
  if (status == Status::success) status = library.call(gpu.index, gpm_results, &request);
  for (size_t i = 0; i < request.count; ++i) {
    const GpmMetric& metric = request.metrics[i];
    const Status own = std::isfinite(metric.value) ? metric.status : Status::unknown;
    const Reading value = reading(status == Status::success ? own : status, metric.value * gpm_metrics[i].scale);
    if (support_ == Status::success || gpm_metrics[i].key.signal().kind == Kind::gauge) {
      sample[gpm_metrics[i].key] = value;
    }
  }
  if (support_ == Status::success) add_traffic({sample["pcie_tx"], sample["pcie_rx"]}, sample);
}

void Activity::glimpse_pcie(Handle& gpu, Sample<Scope::gpu>& sample) {
  if (support_ == Status::success) return;
  add_traffic({gpu.read(pcie_throughput, 0).scaled(1024), gpu.read(pcie_throughput, 1).scaled(1024)}, sample);
}

}  // namespace gpuvet::nvml
