// The NVML functions that the simulator answers.
#pragma once

#include <string_view>

namespace sim {

struct Function {
  std::string_view name;
  int first_branch = 0;  // The oldest driver branch that has it.
  bool waits = false;    // Its time is spent asleep, so it is no part of a client's cost.
};

// clang-format off
inline constexpr Function functions[] = {
    {"nvmlInit_v2"}, {"nvmlInitWithFlags"}, {"nvmlShutdown"}, {"nvmlErrorString"},
    {"nvmlSystemGetDriverVersion"}, {"nvmlSystemGetNVMLVersion"}, {"nvmlSystemGetCudaDriverVersion_v2"},
    {"nvmlSystemGetConfComputeSettings", 550},
    {"nvmlDeviceGetCount_v2"}, {"nvmlDeviceGetHandleByIndex_v2"}, {"nvmlDeviceGetUUID"}, {"nvmlDeviceGetName"},
    {"nvmlDeviceGetSerial"}, {"nvmlDeviceGetVbiosVersion"}, {"nvmlDeviceGetInforomImageVersion"},
    {"nvmlDeviceGetPciInfo_v3"}, {"nvmlDeviceGetMinorNumber"}, {"nvmlDeviceGetModuleId", 525},
    {"nvmlDeviceGetArchitecture"}, {"nvmlDeviceGetBrand"}, {"nvmlDeviceGetTopologyCommonAncestor"},
    {"nvmlDeviceGetP2PStatus"}, {"nvmlDeviceGetCpuAffinityWithinScope"}, {"nvmlDeviceGetMemoryAffinity"},
    {"nvmlDeviceGetNumaNodeId", 550}, {"nvmlDeviceGetFieldValues"},
    {"nvmlDeviceGetNvLinkState"}, {"nvmlDeviceGetNvLinkVersion"}, {"nvmlDeviceGetNvLinkRemoteDeviceType", 470},
    {"nvmlDeviceGetNvLinkRemotePciInfo_v2"}, {"nvmlDeviceGetNvLinkErrorCounter"},
    {"nvmlDeviceGetGpuFabricInfoV", 550}, {"nvmlDeviceGetGpuFabricInfo", 525},
    {"nvmlDeviceGetMemoryErrorCounter"}, {"nvmlDeviceGetSramEccErrorStatus", 550}, {"nvmlDeviceGetRemappedRows"},
    {"nvmlDeviceGetRowRemapperHistogram"}, {"nvmlDeviceGetRepairStatus", 580},
    {"nvmlDeviceGetUnrepairableMemoryFlag_v1", 590},
    {"nvmlDeviceGetCurrPcieLinkGeneration"}, {"nvmlDeviceGetCurrPcieLinkWidth"},
    {"nvmlDeviceGetMaxPcieLinkGeneration"}, {"nvmlDeviceGetMaxPcieLinkWidth"},
    {"nvmlDeviceGetGpuMaxPcieLinkGeneration", 525},
    {"nvmlDeviceGetTemperatureV", 570}, {"nvmlDeviceGetTemperature"}, {"nvmlDeviceGetTemperatureThreshold"},
    {"nvmlDeviceGetMarginTemperature", 570}, {"nvmlDeviceGetPowerUsage"}, {"nvmlDeviceGetEnforcedPowerLimit"},
    {"nvmlDeviceGetPowerManagementDefaultLimit"}, {"nvmlDeviceGetClockInfo"}, {"nvmlDeviceGetMaxClockInfo"},
    {"nvmlDeviceGetApplicationsClock"}, {"nvmlDeviceGetDefaultApplicationsClock"}, {"nvmlDeviceGetPerformanceState"},
    {"nvmlDeviceGetCurrentClocksEventReasons", 535}, {"nvmlDeviceGetCurrentClocksThrottleReasons"},
    {"nvmlDeviceGetUtilizationRates"}, {"nvmlDeviceGetMemoryInfo"}, {"nvmlDeviceGetVirtualizationMode"},
    {"nvmlDeviceGetPersistenceMode"}, {"nvmlDeviceGetMigMode"}, {"nvmlDeviceGetComputeRunningProcesses_v3", 510},
    {"nvmlDeviceGetGraphicsRunningProcesses_v3", 510}, {"nvmlDeviceGetMPSComputeRunningProcesses_v3", 510},
    {"nvmlEventSetCreate"}, {"nvmlEventSetFree"}, {"nvmlDeviceGetSupportedEventTypes"}, {"nvmlDeviceRegisterEvents"},
    {.name = "nvmlEventSetWait_v2", .waits = true},
    {"nvmlGpmQueryDeviceSupport", 520}, {"nvmlGpmSampleAlloc", 520}, {"nvmlGpmSampleFree", 520},
    {"nvmlGpmSampleGet", 520}, {"nvmlGpmMetricsGet", 520}, {"nvmlDeviceGetPcieThroughput"},
};
// clang-format on

inline constexpr std::size_t function_count = std::size(functions);

}  // namespace sim
