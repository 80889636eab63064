#pragma once

// The part of NVML that gpuvet calls. tests/nvml_header holds it against NVIDIA's header.

#include <cstdint>

namespace gpuvet::nvml {

enum class Status : int {
  success = 0,
  invalid_argument = 2,
  not_supported = 3,
  no_permission = 4,
  not_found = 6,
  insufficient_size = 7,
  driver_not_loaded = 9,

  function_not_found = 13,
  corrupted_inforom = 14,
  gpu_is_lost = 15,
  reset_required = 16,
  operating_system = 17,
  version_mismatch = 18,
  vgpu_ecc_not_supported = 22,
  argument_version_mismatch = 25,
  deprecated = 26,
  unknown = 999,
};

using Device = struct Opaque*;

inline constexpr unsigned init_without_attaching = 2, ampere = 7, hopper = 9, blackwell = 10, most_links = 36;

struct PciInfo {
  char bus_id_legacy[16];
  unsigned domain, bus, device, device_id, subsystem_id;
  char bus_id[32];
};

enum class ValueType : int { f64, u32, ulong, u64, i64, i32, u16 };

struct FieldValue {
  unsigned id, scope;
  long long timestamp, latency;
  ValueType type;
  Status status;
  uint64_t bits;
};

struct ProcessInfo {
  unsigned pid;
  unsigned long long memory;
  unsigned gpu_instance, compute_instance;
};

struct Utilization {
  unsigned gpu, memory;
};

struct Memory {
  unsigned long long total, free, used;
};

struct RemapHistogram {
  unsigned max, high, partial, low, none;
};

struct UnrepairableMemory {
  unsigned unrepairable;
};

struct FabricInfoV1 {
  unsigned char cluster[16];
  Status status;
  unsigned clique;
  unsigned char state;
};

constexpr unsigned versioned(unsigned size, unsigned number) { return size | number << 24; }

// Version 2 is the same without the summary.
struct FabricInfo {
  unsigned version = versioned(sizeof(FabricInfo), 3);
  unsigned char cluster[16];
  Status status;
  unsigned clique;
  unsigned char state;
  unsigned health_mask;
  unsigned char health_summary;
};
inline constexpr unsigned fabric_info_v2 = versioned(36, 2);

struct SramStatus {
  unsigned version = versioned(sizeof(SramStatus), 1);
  unsigned long long counts[11];
  unsigned threshold_exceeded;
};

struct RepairStatus {
  unsigned version = versioned(sizeof(RepairStatus), 1);
  unsigned channel_pending, tpc_pending;
};

struct ConfidentialSettings {
  unsigned version = versioned(sizeof(ConfidentialSettings), 1);
  unsigned environment, feature, dev_tools, multi_gpu_mode;
};

struct Temperature {
  unsigned version = versioned(sizeof(Temperature), 1);
  unsigned sensor;
  int celsius;
};

struct MarginTemperature {
  unsigned version = versioned(sizeof(MarginTemperature), 1);
  int celsius;
};

using EventSet = struct OpaqueEventSet*;
inline constexpr unsigned long long xid_events = 0x8;

struct EventData {
  Device device;
  unsigned long long type, data;
  unsigned gpu_instance, compute_instance;
};

using GpmSample = struct OpaqueSample*;

struct GpmSupport {
  unsigned version = 1, supported = 0;
};

struct GpmMetric {
  unsigned id;
  Status status;
  double value;
  const char* names[3];
};

// Older libraries have a shorter array, and look at no more than `count` of it.
struct GpmMetrics {
  unsigned version = 1, count = 0;
  GpmSample earlier = nullptr, later = nullptr;
  GpmMetric metrics[333]{};
};

template <class... Arguments>
struct Function {
  const char* name;
};

template <class... Arguments>
using Query = Function<Device, Arguments...>;
using Count = Query<unsigned*>;
using Choice = Query<unsigned, unsigned*>;  // one of several sensors, clocks or links
using Text = Query<char*, unsigned>;
using Affinity = Query<unsigned, unsigned long*, unsigned>;
using Processes = Query<unsigned*, ProcessInfo*>;

inline constexpr Function<> init{"nvmlInit_v2"};
inline constexpr Function<unsigned> init_with_flags{"nvmlInitWithFlags"};
inline constexpr Function<char*, unsigned> driver_version{"nvmlSystemGetDriverVersion"};
inline constexpr Function<char*, unsigned> library_version{"nvmlSystemGetNVMLVersion"};
inline constexpr Function<int*> cuda_version{"nvmlSystemGetCudaDriverVersion_v2"};
inline constexpr Function<ConfidentialSettings*> confidential_settings{"nvmlSystemGetConfComputeSettings"};
inline constexpr Function<unsigned*> device_count{"nvmlDeviceGetCount_v2"};
inline constexpr Function<unsigned, Device*> handle{"nvmlDeviceGetHandleByIndex_v2"};

inline constexpr Text uuid{"nvmlDeviceGetUUID"};
inline constexpr Text model{"nvmlDeviceGetName"};
inline constexpr Text serial{"nvmlDeviceGetSerial"};
inline constexpr Text vbios{"nvmlDeviceGetVbiosVersion"};
inline constexpr Text inforom{"nvmlDeviceGetInforomImageVersion"};
inline constexpr Query<PciInfo*> pci_info{"nvmlDeviceGetPciInfo_v3"};
inline constexpr Count module_id{"nvmlDeviceGetModuleId"};
inline constexpr Count architecture{"nvmlDeviceGetArchitecture"};
inline constexpr Affinity cpu_affinity{"nvmlDeviceGetCpuAffinityWithinScope"};
inline constexpr Affinity memory_affinity{"nvmlDeviceGetMemoryAffinity"};
inline constexpr Count numa_node{"nvmlDeviceGetNumaNodeId"};
inline constexpr Query<Device, unsigned*> common_ancestor{"nvmlDeviceGetTopologyCommonAncestor"};
inline constexpr Query<Device, unsigned, unsigned*> p2p_status{"nvmlDeviceGetP2PStatus"};
inline constexpr Query<int, FieldValue*> field_values{"nvmlDeviceGetFieldValues"};

inline constexpr Choice link_state{"nvmlDeviceGetNvLinkState"};
inline constexpr Choice link_version{"nvmlDeviceGetNvLinkVersion"};
inline constexpr Choice link_remote_type{"nvmlDeviceGetNvLinkRemoteDeviceType"};
inline constexpr Query<unsigned, PciInfo*> link_remote_pci{"nvmlDeviceGetNvLinkRemotePciInfo_v2"};
inline constexpr Query<unsigned, unsigned, unsigned long long*> link_errors{"nvmlDeviceGetNvLinkErrorCounter"};
inline constexpr Query<FabricInfo*> fabric_info{"nvmlDeviceGetGpuFabricInfoV"};
inline constexpr Query<FabricInfoV1*> fabric_info_v1{"nvmlDeviceGetGpuFabricInfo"};

inline constexpr Query<unsigned, unsigned, unsigned, unsigned long long*> memory_errors{
    "nvmlDeviceGetMemoryErrorCounter"};
inline constexpr Query<SramStatus*> sram_status{"nvmlDeviceGetSramEccErrorStatus"};
inline constexpr Query<unsigned*, unsigned*, unsigned*, unsigned*> remapped_rows{"nvmlDeviceGetRemappedRows"};
inline constexpr Query<RemapHistogram*> remap_histogram{"nvmlDeviceGetRowRemapperHistogram"};
inline constexpr Query<RepairStatus*> repair_status{"nvmlDeviceGetRepairStatus"};
inline constexpr Query<UnrepairableMemory*> unrepairable_memory{"nvmlDeviceGetUnrepairableMemoryFlag_v1"};
inline constexpr Query<Memory*> memory_info{"nvmlDeviceGetMemoryInfo"};

inline constexpr Count pcie_generation{"nvmlDeviceGetCurrPcieLinkGeneration"};
inline constexpr Count pcie_width{"nvmlDeviceGetCurrPcieLinkWidth"};
inline constexpr Count pcie_generation_max{"nvmlDeviceGetMaxPcieLinkGeneration"};
inline constexpr Count pcie_generation_gpu_max{"nvmlDeviceGetGpuMaxPcieLinkGeneration"};
inline constexpr Count pcie_width_max{"nvmlDeviceGetMaxPcieLinkWidth"};

inline constexpr Query<Temperature*> temperature{"nvmlDeviceGetTemperatureV"};
inline constexpr Choice temperature_v1{"nvmlDeviceGetTemperature"};
inline constexpr Choice temperature_threshold{"nvmlDeviceGetTemperatureThreshold"};
inline constexpr Query<MarginTemperature*> temperature_margin{"nvmlDeviceGetMarginTemperature"};
inline constexpr Count power{"nvmlDeviceGetPowerUsage"};
inline constexpr Count power_limit{"nvmlDeviceGetEnforcedPowerLimit"};
inline constexpr Count power_limit_default{"nvmlDeviceGetPowerManagementDefaultLimit"};
inline constexpr Choice clock{"nvmlDeviceGetClockInfo"};
inline constexpr Choice clock_max{"nvmlDeviceGetMaxClockInfo"};
inline constexpr Choice application_clock{"nvmlDeviceGetApplicationsClock"};
inline constexpr Choice application_clock_default{"nvmlDeviceGetDefaultApplicationsClock"};
inline constexpr Count performance_state{"nvmlDeviceGetPerformanceState"};
inline constexpr Query<unsigned long long*> clock_reasons{"nvmlDeviceGetCurrentClocksEventReasons"};
inline constexpr Query<unsigned long long*> throttle_reasons{"nvmlDeviceGetCurrentClocksThrottleReasons"};
inline constexpr Query<Utilization*> utilization{"nvmlDeviceGetUtilizationRates"};

inline constexpr Count virtualization{"nvmlDeviceGetVirtualizationMode"};
inline constexpr Count persistence{"nvmlDeviceGetPersistenceMode"};
inline constexpr Query<unsigned*, unsigned*> mig_mode{"nvmlDeviceGetMigMode"};
inline constexpr Processes compute_processes{"nvmlDeviceGetComputeRunningProcesses_v3"};
inline constexpr Processes compute_processes_v2{"nvmlDeviceGetComputeRunningProcesses_v2"};
inline constexpr Processes mps_processes{"nvmlDeviceGetMPSComputeRunningProcesses_v3"};

inline constexpr Choice pcie_throughput{"nvmlDeviceGetPcieThroughput"};
inline constexpr Query<GpmSupport*> gpm_support{"nvmlGpmQueryDeviceSupport"};
inline constexpr Function<GpmSample*> gpm_allocate{"nvmlGpmSampleAlloc"};
inline constexpr Query<GpmSample> gpm_sample{"nvmlGpmSampleGet"};
inline constexpr Function<GpmMetrics*> gpm_results{"nvmlGpmMetricsGet"};

inline constexpr Function<EventSet*> create_event_set{"nvmlEventSetCreate"};
inline constexpr Query<unsigned long long, EventSet> register_events{"nvmlDeviceRegisterEvents"};
inline constexpr Function<EventSet, EventData*, unsigned> wait_for_event{"nvmlEventSetWait_v2"};

}  // namespace gpuvet::nvml
