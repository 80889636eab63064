// Everything a scenario can set, with its default. docs/simulator.md explains each name.
#pragma once

#include "state/record.hpp"

namespace sim::property {

constexpr Property number(std::string_view name, double initial = 0) { return {name, Type::number, initial}; }
constexpr Property signed_number(std::string_view name) { return {name, Type::signed_number}; }
constexpr Property flag(std::string_view name, bool initial = false) { return {name, Type::flag, initial ? 1.0 : 0.0}; }
constexpr Property text(std::string_view name, std::string_view initial = "") { return {name, Type::text, 0, initial}; }
constexpr Property ranges(std::string_view name) { return {name, Type::ranges}; }
constexpr Property list(std::string_view name) { return {name, Type::list}; }
constexpr Property internal(std::string_view name, double initial = 0) { return {name, Type::internal, initial}; }
constexpr Property integral(std::string_view name) { return {name, Type::integral}; }
constexpr Property ber(std::string_view name, int coefficient, int exponent) {
  return {name, Type::ber, static_cast<double>(coefficient << 8 | exponent)};
}
constexpr Property counter(std::string_view name, Group group = Group::none, int bits = 63) {
  return {name, Type::counter, 0, "", group, bits};
}
constexpr Property aer(std::string_view name) { return counter(name, Group::aer_correctable); }
constexpr Property pma(std::string_view name, int bits = 63) { return counter(name, Group::port_counters, bits); }
constexpr Property hw(std::string_view name) { return counter(name, Group::port_hw_counters); }
constexpr Property ethtool(std::string_view name) { return counter(name, Group::ethtool); }

// clang-format off
inline constexpr Property host[] = {
    text("hostname"), text("sys_vendor", "Simulated"), text("product_name", "GPU server"),
    text("kernel", "6.8.0-60-generic"), text("cmdline"), text("boot_id", "5f0c1d52-7a3e-4b19-9c64-0e8d2b7a41f3"),
    counter("uptime"), text("cpu_vendor", "GenuineIntel"), flag("hypervisor"),
    list("node_cpus"), number("nodes_per_socket", 1), number("node_memory_gib", 1008), number("gpu_memory_nodes"),
    number("pcie_gen", 5),
    text("driver_version", "580.105.08"), number("cuda_version", 13000), flag("driver_loaded", true),
    flag("open_module", true), flag("library", true), flag("peermem", true), flag("gdrdrv"),
    flag("fabric_manager"), flag("persistenced", true), number("cc_feature"), number("multi_gpu_mode"),
    flag("root", true), flag("container"), flag("sysfs", true), flag("kmsg", true), flag("host_pids", true),
    number("delay_us"), number("attach_ms"), number("open_ms"), internal("driver_branch"),
    flag("nvml_events", true), number("noise"), signed_number("clock_step"),
};

inline constexpr Property gpu[] = {
    text("name"), text("uuid"), text("serial"), text("vbios"), text("inforom"), number("device_id"),
    number("subsystem_id"), number("architecture"), number("brand", 14), number("module_id", automatic),
    flag("visible", true), flag("lost"), flag("persistence", true), flag("mig"), number("virtualization"),
    number("recovery_action"), ranges("cpu_affinity"), ranges("memory_affinity"), number("memory_node", automatic),
    number("xid"), flag("reset"),

    number("nvlink_version"), number("nvlink_mbps"), list("switches"), list("peers"), number("p2p_status"),
    number("fabric_state", automatic), number("fabric_status"), number("fabric_health_mask"),
    number("fabric_health_summary", automatic), number("fabric_clique"), number("fabric_cluster"),
    number("c2c_links"), number("c2c_links_down"), number("c2c_mbps"),
    counter("c2c_crc_errors"), counter("c2c_replays"), counter("c2c_back_to_back_replays"),

    number("utilization"), number("memory_mib"), number("temperature", automatic),
    number("memory_temperature", automatic), number("max_temperature", 87), number("slowdown_temperature", 89),
    number("shutdown_temperature", 95), number("max_memory_temperature", 95),
    number("power_w", automatic), number("power_limit_w", automatic), number("default_power_limit_w"),
    number("sm_clock", automatic), number("max_sm_clock"), number("memory_clock"),
    number("application_clock", automatic), number("default_application_clock", automatic),
    number("clock_reasons", automatic), number("performance_state"), counter("energy_mj"),
    counter("power_cap_ns"), counter("sw_thermal_ns"), counter("hw_thermal_ns"), counter("power_brake_ns"),
    number("sm_activity", automatic), number("sm_occupancy", automatic), number("tensor_activity", automatic),
    number("dram_activity", automatic), integral("graphics_integral"), integral("sm_integral"),
    integral("occupancy_integral"), integral("tensor_integral"), integral("dram_integral"),

    flag("ecc", true), number("ecc_pending", automatic),
    counter("dram_corrected"), counter("dram_uncorrected"), counter("sram_corrected"), counter("sram_uncorrected"),
    counter("l1_corrected"), counter("l1_uncorrected"), counter("l2_corrected"), counter("l2_uncorrected"),
    counter("register_corrected"), counter("register_uncorrected"),
    counter("texture_corrected"), counter("texture_uncorrected"),
    counter("earlier_dram_corrected"), counter("earlier_dram_uncorrected"),
    counter("earlier_sram_corrected"), counter("earlier_sram_uncorrected"), flag("sram_threshold_exceeded"),
    counter("remapped_corrected"), counter("remapped_uncorrected"), flag("remap_pending"), flag("remap_failed"),
    number("banks", 2560), number("banks_without_spares"),
    flag("channel_repair_pending"), flag("tpc_repair_pending"), flag("unrepairable_memory"),
    counter("retired_single_bit"), counter("retired_double_bit"), flag("retirement_pending"),

    counter("pcie_replays"), counter("pcie_replay_rollovers"), counter("pcie_recoveries"),
    counter("pcie_correctable"), counter("pcie_naks_received"), counter("pcie_receiver_errors"),
    counter("pcie_bad_tlps"), counter("pcie_naks_sent"), counter("pcie_bad_dllps"), counter("pcie_nonfatal"),
    counter("pcie_fatal"), counter("pcie_unsupported_requests"), counter("pcie_lcrc_errors"),
    counter("pcie_lane_errors"), counter("pcie_tx_bytes"), counter("pcie_rx_bytes"),

    internal("pci"), internal("link_count"), internal("switch_links"), internal("in_use"), internal("memory_used_mib"),
};

inline constexpr Property link[] = {
    number("state", 1), number("mbps", automatic), counter("tx_bytes"), counter("rx_bytes"),
    counter("replays"), counter("recoveries"), counter("flit_crc"), counter("data_crc"), counter("data_ecc"),
    counter("malformed_packets"), counter("buffer_overruns"), counter("receive_errors"), counter("remote_errors"),
    counter("general_errors"), counter("integrity_errors"), counter("tx_discards"),
    counter("recoveries_succeeded"), counter("recoveries_failed"), counter("effective_errors"),
    counter("symbol_errors"), counter("raw_errors"), counter("fec_corrected"), counter("retried_blocks"),
    ber("effective_ber", 15, 255), ber("symbol_ber", 15, 255), ber("raw_ber", 2, 9),
    internal("peer_gpu", -1), internal("peer_switch", -1), internal("peer_link"), internal("peer_pci", -1),
};

inline constexpr Property pci[] = {
    flag("present", true), number("vendor"), number("device"), number("class"), text("driver"), number("numa_node"),
    number("gen", automatic), number("width", automatic), number("max_gen", automatic), number("max_width", 16),
    number("acs"), text("iommu", "identity"),
    aer("RxErr"), aer("BadTLP"), aer("BadDLLP"), aer("Rollover"), aer("Timeout"), aer("NonFatalErr"),
    aer("CorrIntErr"), aer("HeaderOF"), counter("aer_nonfatal"), counter("aer_fatal"),
    internal("role"), internal("label"), internal("address"), internal("path"), internal("parent", -1),
    internal("domain"), internal("bus"), internal("slot"), internal("function"), internal("root_bus"),
    internal("secondary_bus"), internal("subordinate_bus"), internal("local_cpus"), internal("gpu", -1),
    internal("physical_function", -1),
};

#define SIM_PAUSE_COUNTERS(priority)                                                                \
    ethtool("rx_prio" #priority "_pause"), ethtool("rx_prio" #priority "_pause_duration"),          \
    ethtool("tx_prio" #priority "_pause"), ethtool("tx_prio" #priority "_pause_duration"),          \
    ethtool("rx_prio" #priority "_discards")

inline constexpr Property port[] = {
    text("state", "4: ACTIVE"), text("phys_state", "5: LinkUp"), text("rate", "400 Gb/sec (4X NDR)"),
    text("link_layer", "InfiniBand"), number("lid", automatic), number("sm_lid", automatic),
    text("fw_ver", "28.43.1014"), text("board_id", "MT_0000000838"), text("hca_type", "MT4129"),

    pma("port_xmit_data"), pma("port_rcv_data"), pma("port_xmit_packets"), pma("port_rcv_packets"),
    pma("port_xmit_wait", 32), pma("symbol_error", 16), pma("port_rcv_errors", 16),
    pma("port_rcv_remote_physical_errors", 16), pma("port_rcv_switch_relay_errors", 16),
    pma("port_xmit_discards", 16), pma("VL15_dropped", 16), pma("link_error_recovery", 8), pma("link_downed", 8),
    pma("port_xmit_constraint_errors", 8), pma("port_rcv_constraint_errors", 8),
    pma("local_link_integrity_errors", 4), pma("excessive_buffer_overrun_errors", 4),

    hw("np_ecn_marked_roce_packets"), hw("np_cnp_sent"), hw("rp_cnp_handled"), hw("rp_cnp_ignored"),
    hw("out_of_sequence"), hw("packet_seq_err"), hw("implied_nak_seq_err"), hw("local_ack_timeout_err"),
    hw("roce_adp_retrans"), hw("out_of_buffer"), hw("rnr_nak_retry_err"), hw("duplicate_request"),
    hw("req_cqe_error"), hw("resp_cqe_error"),

    ethtool("rx_packets_phy"), ethtool("tx_packets_phy"), ethtool("rx_bytes_phy"), ethtool("tx_bytes_phy"),
    ethtool("rx_bits_phy"), ethtool("rx_corrected_bits_phy"), ethtool("rx_pcs_symbol_err_phy"),
    ethtool("rx_crc_errors_phy"), ethtool("rx_symbol_err_phy"), ethtool("rx_discards_phy"),
    ethtool("tx_discards_phy"), ethtool("tx_errors_phy"), ethtool("link_down_events_phy"),
    ethtool("rx_pause_ctrl_phy"), ethtool("tx_pause_ctrl_phy"), ethtool("rx_out_of_buffer"),
    ethtool("rx_global_pause"), ethtool("rx_global_pause_duration"),
    ethtool("tx_global_pause"), ethtool("tx_global_pause_duration"),
    ethtool("tx_pause_storm_warning_events"), ethtool("tx_pause_storm_error_events"),
    ethtool("rx_pci_signal_integrity"), ethtool("tx_pci_signal_integrity"),
    ethtool("module_unplug"), ethtool("module_high_temp"),
    SIM_PAUSE_COUNTERS(0), SIM_PAUSE_COUNTERS(1), SIM_PAUSE_COUNTERS(2), SIM_PAUSE_COUNTERS(3),
    SIM_PAUSE_COUNTERS(4), SIM_PAUSE_COUNTERS(5), SIM_PAUSE_COUNTERS(6), SIM_PAUSE_COUNTERS(7),

    internal("pci"), internal("interface"),
};

#undef SIM_PAUSE_COUNTERS

inline constexpr Property process[] = {
    list("command"), flag("running", true), number("pid", automatic), ranges("gpus"), text("context", "compute"),
    number("gpu_memory_mib", 30720), ranges("cpus"), ranges("allowed_cpus"), ranges("cpuset"), list("memory_mib"),
    counter("cpu_seconds"), list("env"), number("slurm_job"), text("pod"), text("cgroup"), number("uid", 1000),
    internal("name"), internal("gpu_mask"),
};
// clang-format on

}  // namespace sim::property
