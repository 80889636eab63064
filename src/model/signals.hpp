#pragma once

// The signal table. Reports, snapshots and docs/signals.md are driven from it.

#include <boost/describe/enum.hpp>
#include <span>
#include <string_view>

namespace gpuvet {

BOOST_DEFINE_ENUM_CLASS(Scope, gpu, link, pci, port)
BOOST_DEFINE_ENUM_CLASS(Kind, gauge, counter, flag, code)

struct Signal {
  std::string_view id;
  Kind kind;
  std::string_view unit;
  std::string_view help;
  int bits = 0;  // of a counter that sticks at its maximum
};

inline constexpr Signal gpu_signals[] = {
    {"temperature", Kind::gauge, "celsius", "GPU temperature"},
    {"temperature_limit", Kind::gauge, "celsius", "GPU temperature at which the driver lowers clocks"},
    {"temperature_margin", Kind::gauge, "celsius", "Headroom under the GPU's temperature limit"},
    {"memory_temperature", Kind::gauge, "celsius", "Memory temperature"},
    {"memory_temperature_limit", Kind::gauge, "celsius", "Memory temperature at which the driver lowers clocks"},
    {"power", Kind::gauge, "watts", "Power draw"},
    {"power_limit", Kind::gauge, "watts", "Enforced power limit"},
    {"power_limit_default", Kind::gauge, "watts", "Default power limit"},
    {"energy", Kind::counter, "joules", "Energy used since the driver loaded"},
    {"sm_clock", Kind::gauge, "megahertz", "SM clock"},
    {"sm_clock_max", Kind::gauge, "megahertz", "Highest SM clock"},
    {"memory_clock", Kind::gauge, "megahertz", "Memory clock"},
    {"application_clock", Kind::gauge, "megahertz", "Application clock setting"},
    {"application_clock_default", Kind::gauge, "megahertz", "Default application clock"},
    {"clock_reasons", Kind::code, "", "Why clocks are held down, as NVML's bit mask"},
    {"performance_state", Kind::code, "", "0 (fastest) to 15"},
    {"power_capped_time", Kind::counter, "seconds", "Time held at the power limit"},
    {"thermal_slowdown_time", Kind::counter, "seconds", "Time slowed by heat"},
    {"utilization", Kind::gauge, "percent", "Share of time that a kernel ran"},
    {"memory_utilization", Kind::gauge, "percent", "Share of time that memory was read or written"},
    {"graphics_activity", Kind::gauge, "percent", "Share of time that the compute engine had work"},
    {"sm_activity", Kind::gauge, "percent", "Share of SMs that were busy"},
    {"sm_occupancy", Kind::gauge, "percent", "Share of the SMs' warp slots that were in use"},
    {"tensor_activity", Kind::gauge, "percent", "Share of time that tensor cores worked"},
    {"dram_activity", Kind::gauge, "percent", "Share of memory bandwidth in use"},
    {"memory_total", Kind::gauge, "bytes", "GPU memory"},
    {"memory_used", Kind::gauge, "bytes", "GPU memory in use"},
    {"persistence", Kind::flag, "", "Persistence mode is on"},
    {"mig", Kind::flag, "", "MIG mode is on"},
    {"virtualization", Kind::code, "", "0 none, 1 passthrough, 2 vGPU guest, 3 vGPU host"},
    {"recovery_action", Kind::code, "", "0 none, 1 reset, 2 reboot, 3 drain P2P, 4 drain and reset, 5 recover IMEX"},
    {"inforom_corrupt", Kind::flag, "", "The infoROM is corrupt"},
    {"ecc_mode", Kind::flag, "", "ECC is on"},
    {"ecc_mode_pending", Kind::flag, "", "ECC will be on after the next reset"},
    {"ecc_corrected", Kind::counter, "", "Corrected ECC errors since the last reset"},
    {"ecc_uncorrected", Kind::counter, "", "Uncorrectable ECC errors since the last reset"},
    {"ecc_corrected_lifetime", Kind::counter, "", "Corrected ECC errors in the GPU's life"},
    {"ecc_uncorrected_lifetime", Kind::counter, "", "Uncorrectable ECC errors in the GPU's life"},
    {"ecc_corrected_dram", Kind::counter, "", "Corrected errors in device memory"},
    {"ecc_uncorrected_dram", Kind::counter, "", "Uncorrectable errors in device memory"},
    {"ecc_corrected_sram", Kind::counter, "", "Corrected errors in SRAM"},
    {"ecc_uncorrected_sram", Kind::counter, "", "Uncorrectable errors in SRAM"},
    {"ecc_corrected_l1", Kind::counter, "", "Corrected errors in the L1 cache"},
    {"ecc_uncorrected_l1", Kind::counter, "", "Uncorrectable errors in the L1 cache"},
    {"ecc_corrected_l2", Kind::counter, "", "Corrected errors in the L2 cache"},
    {"ecc_uncorrected_l2", Kind::counter, "", "Uncorrectable errors in the L2 cache"},
    {"ecc_corrected_registers", Kind::counter, "", "Corrected errors in the register file"},
    {"ecc_uncorrected_registers", Kind::counter, "", "Uncorrectable errors in the register file"},
    {"ecc_corrected_texture", Kind::counter, "", "Corrected errors in texture memory"},
    {"ecc_uncorrected_texture", Kind::counter, "", "Uncorrectable errors in texture memory"},
    {"sram_threshold_exceeded", Kind::flag, "", "Uncorrectable SRAM errors passed the vendor's service limit"},
    {"retired_single_bit", Kind::counter, "", "Pages retired for single-bit errors"},
    {"retired_double_bit", Kind::counter, "", "Pages retired for double-bit errors"},
    {"retirement_pending", Kind::flag, "", "A page retirement waits for a reset"},
    {"remaps_corrected", Kind::counter, "", "Rows remapped for corrected errors"},
    {"remaps_uncorrected", Kind::counter, "", "Rows remapped for uncorrectable errors"},
    {"remap_pending", Kind::flag, "", "A row remap waits for a reset"},
    {"remap_failed", Kind::flag, "", "A row remap failed"},
    {"banks_without_spares", Kind::gauge, "", "Memory banks with no spare row left"},
    {"repair_pending", Kind::flag, "", "A channel or TPC repair waits for a reset"},
    {"memory_unrepairable", Kind::flag, "", "Memory has a fault that cannot be repaired"},
    {"pcie_generation", Kind::gauge, "", "PCIe generation now"},
    {"pcie_generation_max", Kind::gauge, "", "Highest PCIe generation of the GPU and its slot together"},
    {"pcie_generation_gpu_max", Kind::gauge, "", "Highest PCIe generation of the GPU alone"},
    {"pcie_width", Kind::gauge, "lanes", "PCIe width now"},
    {"pcie_width_max", Kind::gauge, "lanes", "Highest PCIe width"},
    {"pcie_tx", Kind::counter, "bytes", "Data sent over PCIe since gpuvet attached"},
    {"pcie_rx", Kind::counter, "bytes", "Data received over PCIe since gpuvet attached"},
    {"pcie_replays", Kind::counter, "", "PCIe replays"},
    {"pcie_replay_rollovers", Kind::counter, "", "Runs of four replays, which retrain the link"},
    {"pcie_recoveries", Kind::counter, "", "Entries into PCIe recovery, speed changes included"},
    {"pcie_correctable_errors", Kind::counter, "", "Correctable PCIe errors"},
    {"pcie_naks_received", Kind::counter, "", "PCIe NAKs received"},
    {"pcie_naks_sent", Kind::counter, "", "PCIe NAKs sent"},
    {"pcie_receiver_errors", Kind::counter, "", "PCIe receiver errors"},
    {"pcie_bad_tlps", Kind::counter, "", "Bad TLPs"},
    {"pcie_bad_dllps", Kind::counter, "", "Bad DLLPs"},
    {"pcie_lcrc_errors", Kind::counter, "", "PCIe LCRC errors"},
    {"pcie_nonfatal_errors", Kind::counter, "", "Non-fatal PCIe errors"},
    {"pcie_fatal_errors", Kind::counter, "", "Fatal PCIe errors"},
    {"pcie_unsupported_requests", Kind::counter, "", "Unsupported PCIe requests"},
    {"nvlinks", Kind::gauge, "", "NVLinks present, active or not"},
    {"nvswitch_links", Kind::gauge, "", "NVLinks that lead to a switch"},
    {"nvlinks_inactive", Kind::flag, "", "nvidia-smi says that no NVLink is active"},
    {"nvlink_crc_errors", Kind::counter, "", "CRC errors of all NVLinks together, as DCGM gives them"},
    {"nvlink_replays", Kind::counter, "", "Replays of all NVLinks together"},
    {"nvlink_recoveries", Kind::counter, "", "Recoveries of all NVLinks together"},
    {"nvlink_recoveries_failed", Kind::counter, "", "Failed recoveries of all NVLinks together"},
    {"fabric_state", Kind::code, "", "0 unsupported, 1 not started, 2 in progress, 3 complete"},
    {"fabric_status", Kind::code, "", "NVML's result of fabric registration; 0 is success"},
    {"fabric_clique", Kind::code, "", "NVLink partition within the fabric"},
    {"fabric_health_mask", Kind::code, "", "NVML's fabric health fields"},
    {"fabric_health", Kind::code, "", "0 unsupported, 1 healthy, 2 unhealthy, 3 limited capacity"},
    {"c2c", Kind::flag, "", "The GPU reaches its CPU over C2C"},
    {"c2c_links", Kind::gauge, "", "C2C links present"},
    {"c2c_links_up", Kind::gauge, "", "C2C links active"},
    {"c2c_bandwidth", Kind::gauge, "bytes_per_second", "Speed of all C2C links together"},
    {"c2c_crc_errors", Kind::counter, "", "C2C CRC errors"},
    {"c2c_replays", Kind::counter, "", "C2C replays"},
};

inline constexpr Signal link_signals[] = {
    {"state", Kind::code, "", "0 inactive, 1 active, 2 asleep"},
    {"version", Kind::gauge, "", "NVLink version, such as 4.0"},
    {"speed", Kind::gauge, "bytes_per_second", "Speed in each direction"},
    {"tx", Kind::counter, "bytes", "Data sent"},
    {"rx", Kind::counter, "bytes", "Data received"},
    {"flit_crc_errors", Kind::counter, "", "Flit CRC errors"},
    {"data_crc_errors", Kind::counter, "", "Data CRC errors"},
    {"replays", Kind::counter, "", "Replays"},
    {"recoveries", Kind::counter, "", "Link recoveries"},
    {"recoveries_succeeded", Kind::counter, "", "Successful recoveries"},
    {"recoveries_failed", Kind::counter, "", "Failed recoveries"},
    {"tx_packets", Kind::counter, "", "Packets sent"},
    {"rx_packets", Kind::counter, "", "Packets received"},
    {"malformed_packets", Kind::counter, "", "Malformed packets"},
    {"buffer_overruns", Kind::counter, "", "Buffer overruns"},
    {"receive_errors", Kind::counter, "", "Receive errors"},
    {"remote_errors", Kind::counter, "", "Packets marked bad upstream"},
    {"header_errors", Kind::counter, "", "Header mismatches"},
    {"integrity_errors", Kind::counter, "", "Link integrity errors"},
    {"tx_discards", Kind::counter, "", "Packets discarded before sending"},
    {"effective_errors", Kind::counter, "", "Errors left after FEC"},
    {"symbol_errors", Kind::counter, "", "Symbol errors"},
    {"raw_ber", Kind::gauge, "ratio", "Bit error rate before FEC"},
    {"effective_ber", Kind::gauge, "ratio", "Bit error rate after FEC"},
    {"symbol_ber", Kind::gauge, "ratio", "Bit error rate after FEC and retransmission"},
};

inline constexpr Signal pci_signals[] = {
    {"speed", Kind::gauge, "gigatransfers_per_second", "Link speed now"},
    {"speed_max", Kind::gauge, "gigatransfers_per_second", "Highest speed of this end"},
    {"width", Kind::gauge, "lanes", "Link width now"},
    {"width_max", Kind::gauge, "lanes", "Highest width of this end"},
    {"downgraded", Kind::flag, "", "lspci says that the link is narrower than this end can be"},
    {"bandwidth", Kind::gauge, "bytes_per_second", "Speed and width together, where a source gives only that"},
    {"correctable_errors", Kind::counter, "", "Correctable AER errors since boot"},
    {"nonfatal_errors", Kind::counter, "", "Non-fatal AER errors since boot"},
    {"fatal_errors", Kind::counter, "", "Fatal AER errors since boot"},
    {"acs_control", Kind::code, "", "The ACS control register"},
};

inline constexpr Signal port_signals[] = {
    {"state", Kind::code, "", "1 down, 2 initialising, 3 armed, 4 active"},
    {"physical_state", Kind::code, "", "2 polling, 3 disabled, 5 link up"},
    {"rate", Kind::gauge, "gigabits_per_second", "Line rate"},
    {"lanes", Kind::gauge, "lanes", "Link width"},
    {"sm_lid", Kind::code, "", "Address of the subnet manager; 0 is none"},
    {"tx", Kind::counter, "bytes", "Data sent"},
    {"rx", Kind::counter, "bytes", "Data received"},
    {"symbol_errors", Kind::counter, "", "Symbol errors", 16},
    {"link_recoveries", Kind::counter, "", "Link error recoveries", 8},
    {"integrity_errors", Kind::counter, "", "Link integrity errors", 4},
    {"receive_errors", Kind::counter, "", "Receive errors", 16},
    {"remote_errors", Kind::counter, "", "Packets marked bad upstream", 16},
    {"buffer_overruns", Kind::counter, "", "Buffer overruns", 4},
    {"link_downs", Kind::counter, "", "Times that the link went down", 8},
    {"tx_discards", Kind::counter, "", "Packets discarded before sending", 16},
    {"tx_wait", Kind::counter, "", "Ticks with data waiting to be sent", 32},
    {"out_of_sequence", Kind::counter, "", "Packets received out of sequence"},
    {"ack_timeouts", Kind::counter, "", "Acknowledgements that timed out"},
    {"retransmissions", Kind::counter, "", "Adaptive RoCE retransmissions"},
    {"congestion_notices", Kind::counter, "", "Congestion notifications handled"},
    {"phy_bits", Kind::counter, "", "Bits received"},
    {"phy_corrected_bits", Kind::counter, "", "Bits corrected by FEC"},
    {"phy_symbol_errors", Kind::counter, "", "Errors left after FEC"},
    {"phy_crc_errors", Kind::counter, "", "Frames with a bad CRC"},
    {"phy_link_downs", Kind::counter, "", "Physical link-down events"},
    {"phy_discards", Kind::counter, "", "Packets dropped on receipt"},
    {"paused_time", Kind::counter, "seconds", "Time paused by the network, summed over priorities"},
    {"pause_storms", Kind::counter, "", "Pause storms"},
};

constexpr std::span<const Signal> signals_of(Scope scope) {
  switch (scope) {
    case Scope::gpu: return gpu_signals;
    case Scope::link: return link_signals;
    case Scope::pci: return pci_signals;
    case Scope::port: return port_signals;
  }
  return {};
}

// A signal's place in its table, found while compiling: `link.signals["replays"]` costs an array index,
// and a misspelt name does not build.
template <Scope scope>
struct Key {
  size_t index = 0;

  consteval Key(const char* id) {
    while (index < signals_of(scope).size() && signals_of(scope)[index].id != id) ++index;
    if (index == signals_of(scope).size()) throw "no such signal";
  }
  constexpr explicit Key(size_t place) : index(place) {}
  constexpr const Signal& signal() const { return signals_of(scope)[index]; }
};

// A signal with a word for it, in a table of them.
template <Scope scope>
struct Labelled {
  Key<scope> key;
  std::string_view label;
};

using GpuKey = Key<Scope::gpu>;
using LinkKey = Key<Scope::link>;
using PciKey = Key<Scope::pci>;
using PortKey = Key<Scope::port>;

}  // namespace gpuvet
