#pragma once

// The signals that nvmlDeviceGetFieldValues gives, many to a call.

#include "model/signals.hpp"

namespace gpuvet::nvml {

template <Scope scope>
struct Field {
  unsigned id;
  Key<scope> key;
  double scale = 1;
};

// A scale that says: decode this as a bit error rate.
inline constexpr double packed_ber = 0;

inline constexpr unsigned memory_temperature_field = 82, common_link_speed_field = 90, link_version_field = 166,
                          c2c_status_field = 171, c2c_bandwidth_field = 172, c2c_crc_field = 231,
                          c2c_replay_field = 232, reset_required_field = 226, drain_and_reset_field = 227;

inline constexpr Field<Scope::gpu> gpu_fields[] = {
    {1, "ecc_mode"},
    {2, "ecc_mode_pending"},
    {3, "ecc_corrected"},
    {4, "ecc_uncorrected"},
    {5, "ecc_corrected_lifetime"},
    {6, "ecc_uncorrected_lifetime"},
    {7, "ecc_corrected_l1"},
    {8, "ecc_uncorrected_l1"},
    {9, "ecc_corrected_l2"},
    {10, "ecc_uncorrected_l2"},
    {11, "ecc_corrected_dram"},
    {12, "ecc_uncorrected_dram"},
    {13, "ecc_corrected_registers"},
    {14, "ecc_uncorrected_registers"},
    {15, "ecc_corrected_texture"},
    {16, "ecc_uncorrected_texture"},
    {29, "retired_single_bit"},
    {30, "retired_double_bit"},
    {31, "retirement_pending"},
    {74, "power_capped_time", 1e-9},
    {75, "thermal_slowdown_time", 1e-9},
    {memory_temperature_field, "memory_temperature"},
    {83, "energy", 1e-3},
    {91, "nvlinks"},
    {94, "pcie_replays"},
    {95, "pcie_replay_rollovers"},
    {142, "remaps_corrected"},
    {143, "remaps_uncorrected"},
    {144, "remap_pending"},
    {145, "remap_failed"},
    {147, "nvswitch_links"},
    {169, "pcie_recoveries"},
    {170, "c2c_links"},
    {173, "pcie_correctable_errors"},
    {174, "pcie_naks_received"},
    {175, "pcie_receiver_errors"},
    {176, "pcie_bad_tlps"},
    {177, "pcie_naks_sent"},
    {178, "pcie_bad_dllps"},
    {179, "pcie_nonfatal_errors"},
    {180, "pcie_fatal_errors"},
    {181, "pcie_unsupported_requests"},
    {182, "pcie_lcrc_errors"},
    {185, "power", 1e-3},
    {189, "power_limit_default", 1e-3},
    {190, "power_limit", 1e-3},
    {230, "recovery_action"},
};

// Of nvmlGpmMetricsGet. It gives traffic as a rate.
inline constexpr Field<Scope::gpu> gpm_metrics[] = {
    {1, "graphics_activity"}, {2, "sm_activity"},       {3, "sm_occupancy"},      {5, "tensor_activity"},
    {10, "dram_activity"},    {20, "pcie_tx", 1 << 20}, {21, "pcie_rx", 1 << 20},
};

inline constexpr Field<Scope::link> link_fields[] = {
    {165, "state"},
    {164, "speed", 1e6},
    {138, "tx", 1024},
    {139, "rx", 1024},
};

// Not the ids under 161: on Hopper those succeed, with zero.
inline constexpr Field<Scope::link> nvlink4_fields[] = {
    {161, "replays"},
    {162, "recoveries"},
    {163, "flit_crc_errors"},
};

inline constexpr Field<Scope::link> nvlink5_fields[] = {
    {201, "tx_packets"},          {202, "tx"},
    {203, "rx_packets"},          {204, "rx"},
    {206, "malformed_packets"},   {207, "buffer_overruns"},
    {208, "receive_errors"},      {209, "remote_errors"},
    {210, "header_errors"},       {211, "integrity_errors"},
    {212, "tx_discards"},         {213, "recoveries_succeeded"},
    {214, "recoveries_failed"},   {215, "recoveries"},
    {219, "effective_errors"},    {220, "effective_ber", packed_ber},
    {221, "symbol_errors"},       {222, "symbol_ber", packed_ber},
    {293, "raw_ber", packed_ber},
};

}  // namespace gpuvet::nvml
