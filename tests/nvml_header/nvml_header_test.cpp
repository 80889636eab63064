// Holds our declarations against NVIDIA's header.

#include <gtest/gtest.h>
#include <nvml.h>

#include <map>

#include "collect/nvml/api.hpp"
#include "collect/nvml/fields.hpp"
#include "model/gpu.hpp"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace gpuvet::nvml {
namespace {

template <class Type, class... Others>
constexpr bool is_one_of = (std::is_same_v<Type, Others> || ...);

// An argument's size or, for a pointer, minus the size of what it points to. Handles are opaque.
template <class Argument>
long shape() {
  if constexpr (is_one_of<Argument, Device, nvmlDevice_t, EventSet, nvmlEventSet_t, GpmSample, nvmlGpmSample_t>) {
    return 0;
  } else {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a pointer to a device is measured on purpose
    return static_cast<long>(sizeof(std::remove_pointer_t<Argument>)) * (std::is_pointer_v<Argument> ? -1 : 1);
  }
}

template <class... Ours, class... Theirs>
void expect_match(Function<Ours...> ours, const char* name, nvmlReturn_t (*)(Theirs...)) {
  EXPECT_STREQ(ours.name, name);
  EXPECT_EQ(std::vector<long>{shape<Ours>()...}, std::vector<long>{shape<Theirs>()...}) << name;
}

#define EXPECT_MATCH(ours, theirs) expect_match(ours, #theirs, decltype(&(theirs)){})

using Names = std::map<unsigned, std::string_view>;

Names by_id(const auto& fields) {
  Names names;
  for (const auto& field : fields) names[field.id] = field.key.signal().id;
  return names;
}

long number(auto value) { return static_cast<long>(value); }

TEST(NvmlHeader, Functions) {
  EXPECT_MATCH(init, nvmlInit_v2);
  EXPECT_MATCH(init_with_flags, nvmlInitWithFlags);
  EXPECT_MATCH(driver_version, nvmlSystemGetDriverVersion);
  EXPECT_MATCH(library_version, nvmlSystemGetNVMLVersion);
  EXPECT_MATCH(cuda_version, nvmlSystemGetCudaDriverVersion_v2);
  EXPECT_MATCH(confidential_settings, nvmlSystemGetConfComputeSettings);
  EXPECT_MATCH(device_count, nvmlDeviceGetCount_v2);
  EXPECT_MATCH(handle, nvmlDeviceGetHandleByIndex_v2);
  EXPECT_MATCH(uuid, nvmlDeviceGetUUID);
  EXPECT_MATCH(model, nvmlDeviceGetName);
  EXPECT_MATCH(serial, nvmlDeviceGetSerial);
  EXPECT_MATCH(vbios, nvmlDeviceGetVbiosVersion);
  EXPECT_MATCH(inforom, nvmlDeviceGetInforomImageVersion);
  EXPECT_MATCH(pci_info, nvmlDeviceGetPciInfo_v3);
  EXPECT_MATCH(module_id, nvmlDeviceGetModuleId);
  EXPECT_MATCH(architecture, nvmlDeviceGetArchitecture);
  EXPECT_MATCH(cpu_affinity, nvmlDeviceGetCpuAffinityWithinScope);
  EXPECT_MATCH(memory_affinity, nvmlDeviceGetMemoryAffinity);
  EXPECT_MATCH(numa_node, nvmlDeviceGetNumaNodeId);
  EXPECT_MATCH(common_ancestor, nvmlDeviceGetTopologyCommonAncestor);
  EXPECT_MATCH(p2p_status, nvmlDeviceGetP2PStatus);
  EXPECT_MATCH(field_values, nvmlDeviceGetFieldValues);
  EXPECT_MATCH(link_state, nvmlDeviceGetNvLinkState);
  EXPECT_MATCH(link_version, nvmlDeviceGetNvLinkVersion);
  EXPECT_MATCH(link_remote_type, nvmlDeviceGetNvLinkRemoteDeviceType);
  EXPECT_MATCH(link_remote_pci, nvmlDeviceGetNvLinkRemotePciInfo_v2);
  EXPECT_MATCH(link_errors, nvmlDeviceGetNvLinkErrorCounter);
  EXPECT_MATCH(fabric_info, nvmlDeviceGetGpuFabricInfoV);
  EXPECT_MATCH(fabric_info_v1, nvmlDeviceGetGpuFabricInfo);
  EXPECT_MATCH(memory_errors, nvmlDeviceGetMemoryErrorCounter);
  EXPECT_MATCH(sram_status, nvmlDeviceGetSramEccErrorStatus);
  EXPECT_MATCH(remapped_rows, nvmlDeviceGetRemappedRows);
  EXPECT_MATCH(remap_histogram, nvmlDeviceGetRowRemapperHistogram);
  EXPECT_MATCH(repair_status, nvmlDeviceGetRepairStatus);
  EXPECT_MATCH(unrepairable_memory, nvmlDeviceGetUnrepairableMemoryFlag_v1);
  EXPECT_MATCH(memory_info, nvmlDeviceGetMemoryInfo);
  EXPECT_MATCH(pcie_generation, nvmlDeviceGetCurrPcieLinkGeneration);
  EXPECT_MATCH(pcie_width, nvmlDeviceGetCurrPcieLinkWidth);
  EXPECT_MATCH(pcie_generation_max, nvmlDeviceGetMaxPcieLinkGeneration);
  EXPECT_MATCH(pcie_generation_gpu_max, nvmlDeviceGetGpuMaxPcieLinkGeneration);
  EXPECT_MATCH(pcie_width_max, nvmlDeviceGetMaxPcieLinkWidth);
  EXPECT_MATCH(temperature, nvmlDeviceGetTemperatureV);
  EXPECT_MATCH(temperature_v1, nvmlDeviceGetTemperature);
  EXPECT_MATCH(temperature_threshold, nvmlDeviceGetTemperatureThreshold);
  EXPECT_MATCH(temperature_margin, nvmlDeviceGetMarginTemperature);
  EXPECT_MATCH(power, nvmlDeviceGetPowerUsage);
  EXPECT_MATCH(power_limit, nvmlDeviceGetEnforcedPowerLimit);
  EXPECT_MATCH(power_limit_default, nvmlDeviceGetPowerManagementDefaultLimit);
  EXPECT_MATCH(clock, nvmlDeviceGetClockInfo);
  EXPECT_MATCH(clock_max, nvmlDeviceGetMaxClockInfo);
  EXPECT_MATCH(application_clock, nvmlDeviceGetApplicationsClock);
  EXPECT_MATCH(application_clock_default, nvmlDeviceGetDefaultApplicationsClock);
  EXPECT_MATCH(performance_state, nvmlDeviceGetPerformanceState);
  EXPECT_MATCH(clock_reasons, nvmlDeviceGetCurrentClocksEventReasons);
  EXPECT_MATCH(throttle_reasons, nvmlDeviceGetCurrentClocksThrottleReasons);
  EXPECT_MATCH(utilization, nvmlDeviceGetUtilizationRates);
  EXPECT_MATCH(virtualization, nvmlDeviceGetVirtualizationMode);
  EXPECT_MATCH(persistence, nvmlDeviceGetPersistenceMode);
  EXPECT_MATCH(mig_mode, nvmlDeviceGetMigMode);
  EXPECT_MATCH(compute_processes, nvmlDeviceGetComputeRunningProcesses_v3);
  EXPECT_MATCH(mps_processes, nvmlDeviceGetMPSComputeRunningProcesses_v3);
  EXPECT_MATCH(pcie_throughput, nvmlDeviceGetPcieThroughput);
  EXPECT_MATCH(gpm_support, nvmlGpmQueryDeviceSupport);
  EXPECT_MATCH(gpm_allocate, nvmlGpmSampleAlloc);
  EXPECT_MATCH(gpm_sample, nvmlGpmSampleGet);
  EXPECT_MATCH(gpm_results, nvmlGpmMetricsGet);
  EXPECT_MATCH(create_event_set, nvmlEventSetCreate);
  EXPECT_MATCH(register_events, nvmlDeviceRegisterEvents);
  EXPECT_MATCH(wait_for_event, nvmlEventSetWait_v2);
}

TEST(NvmlHeader, EventsAndGpm) {
  EXPECT_EQ(xid_events, nvmlEventTypeXidCriticalError);
  EXPECT_EQ(offsetof(EventData, data), offsetof(nvmlEventData_t, eventData));
  EXPECT_EQ(offsetof(GpmSupport, supported), offsetof(nvmlGpmSupport_t, isSupportedDevice));
  EXPECT_EQ(offsetof(GpmMetric, status), offsetof(nvmlGpmMetric_t, nvmlReturn));
  EXPECT_EQ(offsetof(GpmMetric, value), offsetof(nvmlGpmMetric_t, value));
  EXPECT_EQ(sizeof(GpmMetric), sizeof(nvmlGpmMetric_t));
  EXPECT_EQ(offsetof(GpmMetrics, earlier), offsetof(nvmlGpmMetricsGet_t, sample1));
  EXPECT_EQ(offsetof(GpmMetrics, metrics), offsetof(nvmlGpmMetricsGet_t, metrics));
  EXPECT_EQ(GpmSupport{}.version, NVML_GPM_SUPPORT_VERSION);
  EXPECT_EQ(GpmMetrics{}.version, NVML_GPM_METRICS_GET_VERSION);
  EXPECT_EQ(number(NVML_PCIE_UTIL_TX_BYTES), 0);
  EXPECT_EQ(by_id(gpm_metrics), (Names{{NVML_GPM_METRIC_GRAPHICS_UTIL, "graphics_activity"},
                                       {NVML_GPM_METRIC_SM_UTIL, "sm_activity"},
                                       {NVML_GPM_METRIC_SM_OCCUPANCY, "sm_occupancy"},
                                       {NVML_GPM_METRIC_ANY_TENSOR_UTIL, "tensor_activity"},
                                       {NVML_GPM_METRIC_DRAM_BW_UTIL, "dram_activity"},
                                       {NVML_GPM_METRIC_PCIE_TX_PER_SEC, "pcie_tx"},
                                       {NVML_GPM_METRIC_PCIE_RX_PER_SEC, "pcie_rx"}}));
}

TEST(NvmlHeader, Structs) {
  EXPECT_EQ(offsetof(PciInfo, domain), offsetof(nvmlPciInfo_t, domain));
  EXPECT_EQ(offsetof(PciInfo, bus), offsetof(nvmlPciInfo_t, bus));
  EXPECT_EQ(offsetof(PciInfo, device), offsetof(nvmlPciInfo_t, device));
  EXPECT_EQ(offsetof(PciInfo, device_id), offsetof(nvmlPciInfo_t, pciDeviceId));
  EXPECT_EQ(offsetof(PciInfo, bus_id), offsetof(nvmlPciInfo_t, busId));
  EXPECT_EQ(offsetof(FieldValue, id), offsetof(nvmlFieldValue_t, fieldId));
  EXPECT_EQ(offsetof(FieldValue, scope), offsetof(nvmlFieldValue_t, scopeId));
  EXPECT_EQ(offsetof(FieldValue, type), offsetof(nvmlFieldValue_t, valueType));
  EXPECT_EQ(offsetof(FieldValue, status), offsetof(nvmlFieldValue_t, nvmlReturn));
  EXPECT_EQ(offsetof(FieldValue, bits), offsetof(nvmlFieldValue_t, value));
  EXPECT_EQ(offsetof(ProcessInfo, pid), offsetof(nvmlProcessInfo_t, pid));
  EXPECT_EQ(offsetof(Utilization, gpu), offsetof(nvmlUtilization_t, gpu));
  EXPECT_EQ(offsetof(Utilization, memory), offsetof(nvmlUtilization_t, memory));
  EXPECT_EQ(offsetof(Memory, total), offsetof(nvmlMemory_t, total));
  EXPECT_EQ(offsetof(Memory, used), offsetof(nvmlMemory_t, used));
  EXPECT_EQ(offsetof(RemapHistogram, none), offsetof(nvmlRowRemapperHistogramValues_t, none));
  EXPECT_EQ(offsetof(FabricInfoV1, status), offsetof(nvmlGpuFabricInfo_t, status));
  EXPECT_EQ(offsetof(FabricInfoV1, clique), offsetof(nvmlGpuFabricInfo_t, cliqueId));
  EXPECT_EQ(offsetof(FabricInfoV1, state), offsetof(nvmlGpuFabricInfo_t, state));
  EXPECT_EQ(offsetof(FabricInfo, cluster), offsetof(nvmlGpuFabricInfo_v3_t, clusterUuid));
  EXPECT_EQ(offsetof(FabricInfo, status), offsetof(nvmlGpuFabricInfo_v3_t, status));
  EXPECT_EQ(offsetof(FabricInfo, clique), offsetof(nvmlGpuFabricInfo_v3_t, cliqueId));
  EXPECT_EQ(offsetof(FabricInfo, state), offsetof(nvmlGpuFabricInfo_v3_t, state));
  EXPECT_EQ(offsetof(FabricInfo, health_mask), offsetof(nvmlGpuFabricInfo_v3_t, healthMask));
  EXPECT_EQ(offsetof(FabricInfo, health_summary), offsetof(nvmlGpuFabricInfo_v3_t, healthSummary));
  EXPECT_EQ(offsetof(SramStatus, threshold_exceeded), offsetof(nvmlEccSramErrorStatus_v1_t, bThresholdExceeded));
  EXPECT_EQ(offsetof(RepairStatus, channel_pending), offsetof(nvmlRepairStatus_v1_t, bChannelRepairPending));
  EXPECT_EQ(offsetof(RepairStatus, tpc_pending), offsetof(nvmlRepairStatus_v1_t, bTpcRepairPending));
  EXPECT_EQ(offsetof(ConfidentialSettings, feature), offsetof(nvmlSystemConfComputeSettings_v1_t, ccFeature));
  EXPECT_EQ(offsetof(ConfidentialSettings, multi_gpu_mode), offsetof(nvmlSystemConfComputeSettings_v1_t, multiGpuMode));
  EXPECT_EQ(offsetof(Temperature, celsius), offsetof(nvmlTemperature_v1_t, temperature));
  EXPECT_EQ(offsetof(MarginTemperature, celsius), offsetof(nvmlMarginTemperature_v1_t, marginTemperature));
  EXPECT_EQ(FabricInfo{}.version, nvmlGpuFabricInfo_v3);
  EXPECT_EQ(fabric_info_v2, nvmlGpuFabricInfo_v2);
  EXPECT_EQ(SramStatus{}.version, nvmlEccSramErrorStatus_v1);
  EXPECT_EQ(RepairStatus{}.version, nvmlRepairStatus_v1);
  EXPECT_EQ(ConfidentialSettings{}.version, nvmlSystemConfComputeSettings_v1);
  EXPECT_EQ(Temperature{}.version, nvmlTemperature_v1);
  EXPECT_EQ(MarginTemperature{}.version, nvmlMarginTemperature_v1);
}

TEST(NvmlHeader, Fields) {
  EXPECT_EQ(by_id(gpu_fields), (Names{
                                   {NVML_FI_DEV_ECC_CURRENT, "ecc_mode"},
                                   {NVML_FI_DEV_ECC_PENDING, "ecc_mode_pending"},
                                   {NVML_FI_DEV_ECC_SBE_VOL_TOTAL, "ecc_corrected"},
                                   {NVML_FI_DEV_ECC_DBE_VOL_TOTAL, "ecc_uncorrected"},
                                   {NVML_FI_DEV_ECC_SBE_AGG_TOTAL, "ecc_corrected_lifetime"},
                                   {NVML_FI_DEV_ECC_DBE_AGG_TOTAL, "ecc_uncorrected_lifetime"},
                                   {NVML_FI_DEV_ECC_SBE_VOL_L1, "ecc_corrected_l1"},
                                   {NVML_FI_DEV_ECC_DBE_VOL_L1, "ecc_uncorrected_l1"},
                                   {NVML_FI_DEV_ECC_SBE_VOL_L2, "ecc_corrected_l2"},
                                   {NVML_FI_DEV_ECC_DBE_VOL_L2, "ecc_uncorrected_l2"},
                                   {NVML_FI_DEV_ECC_SBE_VOL_DEV, "ecc_corrected_dram"},
                                   {NVML_FI_DEV_ECC_DBE_VOL_DEV, "ecc_uncorrected_dram"},
                                   {NVML_FI_DEV_ECC_SBE_VOL_REG, "ecc_corrected_registers"},
                                   {NVML_FI_DEV_ECC_DBE_VOL_REG, "ecc_uncorrected_registers"},
                                   {NVML_FI_DEV_ECC_SBE_VOL_TEX, "ecc_corrected_texture"},
                                   {NVML_FI_DEV_ECC_DBE_VOL_TEX, "ecc_uncorrected_texture"},
                                   {NVML_FI_DEV_RETIRED_SBE, "retired_single_bit"},
                                   {NVML_FI_DEV_RETIRED_DBE, "retired_double_bit"},
                                   {NVML_FI_DEV_RETIRED_PENDING, "retirement_pending"},
                                   {NVML_FI_DEV_PERF_POLICY_POWER, "power_capped_time"},
                                   {NVML_FI_DEV_PERF_POLICY_THERMAL, "thermal_slowdown_time"},
                                   {NVML_FI_DEV_MEMORY_TEMP, "memory_temperature"},
                                   {NVML_FI_DEV_TOTAL_ENERGY_CONSUMPTION, "energy"},
                                   {NVML_FI_DEV_NVLINK_LINK_COUNT, "nvlinks"},
                                   {NVML_FI_DEV_PCIE_REPLAY_COUNTER, "pcie_replays"},
                                   {NVML_FI_DEV_PCIE_REPLAY_ROLLOVER_COUNTER, "pcie_replay_rollovers"},
                                   {NVML_FI_DEV_REMAPPED_COR, "remaps_corrected"},
                                   {NVML_FI_DEV_REMAPPED_UNC, "remaps_uncorrected"},
                                   {NVML_FI_DEV_REMAPPED_PENDING, "remap_pending"},
                                   {NVML_FI_DEV_REMAPPED_FAILURE, "remap_failed"},
                                   {NVML_FI_DEV_NVSWITCH_CONNECTED_LINK_COUNT, "nvswitch_links"},
                                   {NVML_FI_DEV_PCIE_L0_TO_RECOVERY_COUNTER, "pcie_recoveries"},
                                   {NVML_FI_DEV_C2C_LINK_COUNT, "c2c_links"},
                                   {NVML_FI_DEV_PCIE_COUNT_CORRECTABLE_ERRORS, "pcie_correctable_errors"},
                                   {NVML_FI_DEV_PCIE_COUNT_NAKS_RECEIVED, "pcie_naks_received"},
                                   {NVML_FI_DEV_PCIE_COUNT_RECEIVER_ERROR, "pcie_receiver_errors"},
                                   {NVML_FI_DEV_PCIE_COUNT_BAD_TLP, "pcie_bad_tlps"},
                                   {NVML_FI_DEV_PCIE_COUNT_NAKS_SENT, "pcie_naks_sent"},
                                   {NVML_FI_DEV_PCIE_COUNT_BAD_DLLP, "pcie_bad_dllps"},
                                   {NVML_FI_DEV_PCIE_COUNT_NON_FATAL_ERROR, "pcie_nonfatal_errors"},
                                   {NVML_FI_DEV_PCIE_COUNT_FATAL_ERROR, "pcie_fatal_errors"},
                                   {NVML_FI_DEV_PCIE_COUNT_UNSUPPORTED_REQ, "pcie_unsupported_requests"},
                                   {NVML_FI_DEV_PCIE_COUNT_LCRC_ERROR, "pcie_lcrc_errors"},
                                   {NVML_FI_DEV_POWER_AVERAGE, "power"},
                                   {NVML_FI_DEV_POWER_DEFAULT_LIMIT, "power_limit_default"},
                                   {NVML_FI_DEV_POWER_CURRENT_LIMIT, "power_limit"},
                                   {NVML_FI_DEV_GET_GPU_RECOVERY_ACTION, "recovery_action"},
                               }));
  EXPECT_EQ(by_id(link_fields), (Names{
                                    {NVML_FI_DEV_NVLINK_GET_STATE, "state"},
                                    {NVML_FI_DEV_NVLINK_GET_SPEED, "speed"},
                                    {NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX, "tx"},
                                    {NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX, "rx"},
                                }));
  EXPECT_EQ(by_id(nvlink4_fields), (Names{
                                       {NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY, "replays"},
                                       {NVML_FI_DEV_NVLINK_ERROR_DL_RECOVERY, "recoveries"},
                                       {NVML_FI_DEV_NVLINK_ERROR_DL_CRC, "flit_crc_errors"},
                                   }));
  EXPECT_EQ(by_id(nvlink5_fields),
            (Names{
                {NVML_FI_DEV_NVLINK_COUNT_XMIT_PACKETS, "tx_packets"},
                {NVML_FI_DEV_NVLINK_COUNT_XMIT_BYTES, "tx"},
                {NVML_FI_DEV_NVLINK_COUNT_RCV_PACKETS, "rx_packets"},
                {NVML_FI_DEV_NVLINK_COUNT_RCV_BYTES, "rx"},
                {NVML_FI_DEV_NVLINK_COUNT_MALFORMED_PACKET_ERRORS, "malformed_packets"},
                {NVML_FI_DEV_NVLINK_COUNT_BUFFER_OVERRUN_ERRORS, "buffer_overruns"},
                {NVML_FI_DEV_NVLINK_COUNT_RCV_ERRORS, "receive_errors"},
                {NVML_FI_DEV_NVLINK_COUNT_RCV_REMOTE_ERRORS, "remote_errors"},
                {NVML_FI_DEV_NVLINK_COUNT_RCV_GENERAL_ERRORS, "header_errors"},
                {NVML_FI_DEV_NVLINK_COUNT_LOCAL_LINK_INTEGRITY_ERRORS, "integrity_errors"},
                {NVML_FI_DEV_NVLINK_COUNT_XMIT_DISCARDS, "tx_discards"},
                {NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_SUCCESSFUL_EVENTS, "recoveries_succeeded"},
                {NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_FAILED_EVENTS, "recoveries_failed"},
                {NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS, "recoveries"},
                {NVML_FI_DEV_NVLINK_COUNT_EFFECTIVE_ERRORS, "effective_errors"},
                {NVML_FI_DEV_NVLINK_COUNT_EFFECTIVE_BER, "effective_ber"},
                {NVML_FI_DEV_NVLINK_COUNT_SYMBOL_ERRORS, "symbol_errors"},
                {NVML_FI_DEV_NVLINK_COUNT_SYMBOL_BER, "symbol_ber"},
                {NVML_FI_DEV_NVLINK_COUNT_RAW_BER_V2, "raw_ber"},
            }));
}

TEST(NvmlHeader, Constants) {
  EXPECT_EQ(number(Status::invalid_argument), number(NVML_ERROR_INVALID_ARGUMENT));
  EXPECT_EQ(number(Status::not_supported), number(NVML_ERROR_NOT_SUPPORTED));
  EXPECT_EQ(number(Status::no_permission), number(NVML_ERROR_NO_PERMISSION));
  EXPECT_EQ(number(Status::not_found), number(NVML_ERROR_NOT_FOUND));
  EXPECT_EQ(number(Status::insufficient_size), number(NVML_ERROR_INSUFFICIENT_SIZE));
  EXPECT_EQ(number(Status::driver_not_loaded), number(NVML_ERROR_DRIVER_NOT_LOADED));
  EXPECT_EQ(number(Status::function_not_found), number(NVML_ERROR_FUNCTION_NOT_FOUND));
  EXPECT_EQ(number(Status::corrupted_inforom), number(NVML_ERROR_CORRUPTED_INFOROM));
  EXPECT_EQ(number(Status::gpu_is_lost), number(NVML_ERROR_GPU_IS_LOST));
  EXPECT_EQ(number(Status::reset_required), number(NVML_ERROR_RESET_REQUIRED));
  EXPECT_EQ(number(Status::operating_system), number(NVML_ERROR_OPERATING_SYSTEM));
  EXPECT_EQ(number(Status::version_mismatch), number(NVML_ERROR_LIB_RM_VERSION_MISMATCH));
  EXPECT_EQ(number(Status::vgpu_ecc_not_supported), number(NVML_ERROR_VGPU_ECC_NOT_SUPPORTED));
  EXPECT_EQ(number(Status::argument_version_mismatch), number(NVML_ERROR_ARGUMENT_VERSION_MISMATCH));
  EXPECT_EQ(number(Status::deprecated), number(NVML_ERROR_DEPRECATED));
  EXPECT_EQ(number(ValueType::u32), number(NVML_VALUE_TYPE_UNSIGNED_INT));
  EXPECT_EQ(number(ValueType::u64), number(NVML_VALUE_TYPE_UNSIGNED_LONG_LONG));
  EXPECT_EQ(number(ValueType::i32), number(NVML_VALUE_TYPE_SIGNED_INT));
  EXPECT_EQ(number(ValueType::u16), number(NVML_VALUE_TYPE_UNSIGNED_SHORT));
  EXPECT_EQ(number(init_without_attaching), number(NVML_INIT_FLAG_NO_ATTACH));
  EXPECT_EQ(number(ampere), number(NVML_DEVICE_ARCH_AMPERE));
  EXPECT_EQ(number(hopper), number(NVML_DEVICE_ARCH_HOPPER));
  EXPECT_EQ(number(blackwell), number(NVML_DEVICE_ARCH_BLACKWELL));
  EXPECT_EQ(number(common_link_speed_field), number(NVML_FI_DEV_NVLINK_SPEED_MBPS_COMMON));
  EXPECT_EQ(number(link_version_field), number(NVML_FI_DEV_NVLINK_GET_VERSION));
  EXPECT_EQ(number(c2c_status_field), number(NVML_FI_DEV_C2C_LINK_GET_STATUS));
  EXPECT_EQ(number(c2c_bandwidth_field), number(NVML_FI_DEV_C2C_LINK_GET_MAX_BW));
  EXPECT_EQ(number(c2c_crc_field), number(NVML_FI_DEV_C2C_LINK_ERROR_INTR));
  EXPECT_EQ(number(c2c_replay_field), number(NVML_FI_DEV_C2C_LINK_ERROR_REPLAY));
  EXPECT_EQ(number(reset_required_field), number(NVML_FI_DEV_RESET_STATUS));
  EXPECT_EQ(number(drain_and_reset_field), number(NVML_FI_DEV_DRAIN_AND_RESET_STATUS));
  EXPECT_EQ(number(LinkState::asleep), number(NVML_NVLINK_STATE_SLEEP));
  EXPECT_EQ(number(RecoveryAction::drain_and_reset), number(NVML_GPU_RECOVERY_ACTION_DRAIN_AND_RESET));
  EXPECT_EQ(number(RecoveryAction::reboot), number(NVML_GPU_RECOVERY_ACTION_NODE_REBOOT));
  EXPECT_EQ(number(FabricState::complete), number(NVML_GPU_FABRIC_STATE_COMPLETED));
  EXPECT_EQ(number(Virtualization::vgpu_guest), number(NVML_GPU_VIRTUALIZATION_MODE_VGPU));
  EXPECT_EQ(number(clock_reason::power_brake), number(nvmlClocksThrottleReasonHwPowerBrakeSlowdown));
  EXPECT_EQ(number(clock_reason::hardware_thermal), number(nvmlClocksThrottleReasonHwThermalSlowdown));
  EXPECT_EQ(number(clock_reason::software_thermal), number(nvmlClocksEventReasonSwThermalSlowdown));
  EXPECT_EQ(number(fabric_field::configuration), number(NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_INCORRECT_CONFIGURATION));
  EXPECT_EQ(number(fabric_field::partition_assigned), number(NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_PARTITION_ASSIGNED));
}

}  // namespace
}  // namespace gpuvet::nvml
