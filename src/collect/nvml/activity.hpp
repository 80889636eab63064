#pragma once

#include "collect/nvml/library.hpp"

namespace gpuvet::nvml {

// How hard one GPU works, and its PCIe traffic. The driver's own byte counters wrap several times a second on a busy
// link, so traffic is added up from rates.
class Activity {
 public:
  // From GPM, on Hopper and later. Averages take two calls.
  void measure(Library& library, Handle& gpu, Sample<Scope::gpu>& sample);
  // On other GPUs, from a glimpse of 20 ms in each direction.
  void glimpse_pcie(Handle& gpu, Sample<Scope::gpu>& sample);

 private:
  void start(Library& library, Handle& gpu);
  void add_traffic(std::array<Reading, 2> bytes_per_second, Sample<Scope::gpu>& sample);

  std::optional<Status> support_;
  GpmSample earlier_ = nullptr, later_ = nullptr;
  bool has_earlier_ = false;
  std::optional<double> counted_until_;
  std::array<double, 2> bytes_{};
};

}  // namespace gpuvet::nvml
