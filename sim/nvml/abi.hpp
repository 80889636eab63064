// The binary layout of the NVML types that the simulator uses.
#pragma once

#include <cstdint>

#define NVML_API extern "C" [[gnu::visibility("default")]]

namespace sim::nvml {

enum Status : int {
  success = 0,
  uninitialized = 1,
  invalid_argument = 2,
  not_supported = 3,
  no_permission = 4,
  insufficient_size = 7,
  driver_not_loaded = 9,
  timed_out = 10,
  function_not_found = 13,
  gpu_is_lost = 15,
  version_mismatch = 25,
  unknown_error = 999,
};

using Handle = const void*;

template <class Struct>
constexpr unsigned struct_version(unsigned number) {
  return sizeof(Struct) | number << 24;
}

struct PciInfo {
  char legacy_bus_id[16];
  unsigned domain, bus, device, device_id, subsystem_id;
  char bus_id[32];
};

enum ValueType : int { u32 = 1, u64 = 3, i32 = 5 };

struct FieldValue {
  unsigned id, scope;
  std::int64_t timestamp_us, latency_us;
  ValueType type;
  Status status;
  std::uint64_t value;
};

struct ProcessInfo {
  unsigned pid;
  std::uint64_t memory_bytes;
  unsigned gpu_instance, compute_instance;
};

struct FabricInfo {
  unsigned char cluster_uuid[16];
  int status;
  unsigned clique;
  unsigned char state;
};

struct FabricInfoV2 {
  unsigned version;
  FabricInfo info;
  unsigned health_mask;
};

struct FabricInfoV3 {
  FabricInfoV2 v2;
  unsigned char health_summary;
};

struct SramCounts {
  std::uint64_t parity, sec_ded, corrected;
};

struct SramStatus {
  unsigned version;
  SramCounts lifetime, since_reset;
  std::uint64_t l2, sm, pcie, microcontroller, other;
  unsigned threshold_exceeded;
};

struct RepairStatus {
  unsigned version, channel_pending, tpc_pending;
};

struct RemapHistogram {
  unsigned max, high, partial, low, none;
};

struct Temperature {
  unsigned version, sensor;
  int celsius;
};

struct MarginTemperature {
  unsigned version;
  int celsius;
};

struct ConfComputeSettings {
  unsigned version, environment, feature, dev_tools, multi_gpu_mode;
};

struct Utilization {
  unsigned gpu, memory;
};

struct MemoryInfo {
  std::uint64_t total, free, used;
};

struct EventData {
  Handle gpu;
  std::uint64_t type, data;
  unsigned gpu_instance, compute_instance;
};

struct GpmSupport {
  unsigned version, supported;
};

struct GpmMetric {
  unsigned id;
  Status status;
  double value;
  const char *short_name, *long_name, *unit;
};

struct GpmRequest {
  unsigned version, metric_count;
  const void *first_sample, *second_sample;

  // They follow in an array whose length depends on the caller's header.
  GpmMetric* metrics() { return reinterpret_cast<GpmMetric*>(this + 1); }
};

}  // namespace sim::nvml
