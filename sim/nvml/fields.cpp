// nvmlDeviceGetFieldValues: which driver branch and generation answers each field id, and with what.
#include "nvml/gauges.hpp"

namespace sim::nvml {
namespace {

struct Reading {
  Status status = not_supported;
  ValueType type = u64;
  std::uint64_t value = 0;
};

constexpr Reading unsupported;
constexpr unsigned all_links = ~0U;

Reading wide(std::uint64_t value) { return {success, u64, value}; }
Reading narrow(std::uint64_t value) { return {success, u32, static_cast<std::uint32_t>(value)}; }
Reading margin(int celsius) { return {success, i32, static_cast<std::uint32_t>(celsius)}; }
Reading when(bool supported, Reading reading) { return supported ? reading : unsupported; }
bool within(unsigned id, unsigned first, unsigned last) { return id >= first && id <= last; }

int first_branch(unsigned id) {
  constexpr std::pair<unsigned, int> branch_from_id[] = {{289, 595}, {251, 590}, {230, 570}, {201, 555}, {197, 550},
                                                         {173, 535}, {170, 530}, {161, 520}, {146, 460}};
  for (const auto& [first_id, branch] : branch_from_id) {
    if (id >= first_id) return branch;
  }
  return 0;
}

Reading ecc_field(const View& view, unsigned id) {
  const bool uncorrected = id % 2 == 0;
  const bool is_total = id <= 6;
  Reading sum;
  for (unsigned location = l1; location <= sram; ++location) {
    std::uint64_t count = 0;
    if (!is_total && location != (id - 7) / 2) continue;
    if (ecc_count(view, uncorrected, within(id, 5, 6), location, &count) == success) sum = wide(sum.value + count);
  }
  return sum;
}

Reading power_field(const View& view, unsigned scope, double watts) {
  const auto milliwatts = static_cast<std::uint64_t>(watts * 1000);
  // A Grace module is two GPUs and their CPU.
  if (scope == 1) return when(view.gpu.is("c2c_links"), narrow(2 * milliwatts + 100'000));
  return when(scope == 0, narrow(milliwatts));
}

Reading c2c_field(const View& view, unsigned id, unsigned link) {
  const unsigned links = view.gpu.number("c2c_links");
  if (links == 0) return unsupported;
  if (id == 170) return narrow(links);
  if (link >= links) return {invalid_argument};
  const bool first = link == 0;
  switch (id) {
    case 171: return narrow(link >= view.count("c2c_links_down"));
    case 172: return narrow(view.count("c2c_mbps"));
    case 231: return wide(first ? view.count("c2c_crc_errors") : 0);
    case 232: return wide(first ? view.count("c2c_replays") : 0);
    case 233: return wide(first ? view.count("c2c_back_to_back_replays") : 0);
    default: return narrow(0);
  }
}

Reading nvlink5_field(const Link& link, unsigned id, double seconds) {
  constexpr unsigned packet_bytes = 256;
  const auto count = [&](Link::Key key) { return link.count(key, seconds); };
  // Each FEC bin holds far fewer blocks than the one before it.
  if (within(id, 236, 250)) return wide(count("fec_corrected") >> 4 * (id - 236));
  switch (id) {
    case 201:
    case 294: return wide(count("tx_bytes") / packet_bytes);
    case 202: return wide(count("tx_bytes"));
    case 203:
    case 235: return wide(count("rx_bytes") / packet_bytes);
    case 204: return wide(count("rx_bytes"));
    case 206: return wide(count("malformed_packets"));
    case 207: return wide(count("buffer_overruns"));
    case 208: return wide(count("receive_errors"));
    case 209: return wide(count("remote_errors"));
    case 210: return wide(count("general_errors"));
    case 211: return wide(count("integrity_errors"));
    case 212: return wide(count("tx_discards"));
    case 213: return wide(count("recoveries_succeeded"));
    case 214: return wide(count("recoveries_failed"));
    case 215: return wide(count("recoveries_succeeded") + count("recoveries_failed"));
    case 219: return wide(count("effective_errors"));
    case 220: return wide(count("effective_ber"));
    case 221: return wide(count("symbol_errors"));
    case 222: return wide(count("symbol_ber"));
    case 289:
    case 290: return wide(count("raw_errors") / 2);
    case 291:
    case 292:
    case 293: return wide(count("raw_ber"));
    case 295: return wide(count("retried_blocks"));
    default: return unsupported;
  }
}

Reading one_link_field(const View& view, const Link& link, unsigned id) {
  const auto count = [&](Link::Key key) { return link.count(key, view.seconds); };
  const auto with_overhead = [](std::uint64_t payload) { return payload + payload / 8; };
  const bool nvlink5 = view.architecture() >= blackwell;
  switch (id) {
    case 138: return wide(count("tx_bytes") / 1024);
    case 139: return wide(count("rx_bytes") / 1024);
    case 140: return wide(with_overhead(count("tx_bytes")) / 1024);
    case 141: return wide(with_overhead(count("rx_bytes")) / 1024);
    case 146: return when(link.is("state"), narrow(count("peer_link")));
    case 161: return when(!nvlink5, wide(count("replays")));
    case 162: return when(!nvlink5, wide(count("recoveries")));
    case 163: return when(!nvlink5, wide(count("flit_crc")));
    case 164: return when(link.is("state"), narrow(count("mbps")));
    case 165: return narrow(count("state"));
    case 166: return narrow(view.count("nvlink_version"));
    case 167: return when(view.architecture() >= hopper, narrow(link.number("state") == 2));
    default: return when(nvlink5, nvlink5_field(link, id, view.seconds));
  }
}

// A BER is a coefficient in bits 8-11 and a negated exponent in bits 0-7.
std::uint64_t worse_ber(std::uint64_t first, std::uint64_t second) {
  const auto rank = [](std::uint64_t ber) { return std::pair(255 - (ber & 0xff), ber >> 8); };
  return std::ranges::max(first, second, {}, rank);
}

Reading link_field(const View& view, unsigned id, unsigned scope) {
  const auto links = view.gpu.links();
  if (links.empty()) return unsupported;
  if (scope < links.size()) return one_link_field(view, links[scope], id);
  if (scope != all_links || id == 146 || within(id, 164, 167)) return {invalid_argument};

  constexpr std::uint64_t device_symbol_ber_floor = 15 << 8 | 238;
  const bool is_ber = id == 220 || id == 222 || within(id, 291, 293);
  Reading all = wide(id == 222 ? device_symbol_ber_floor : is_ber ? 0xff : 0);
  for (const Link& link : links) {
    const Reading one = one_link_field(view, link, id);
    if (one.status != success) return one;
    all.value = is_ber ? worse_ber(all.value, one.value) : all.value + one.value;
  }
  return all;
}

// Ids 32-59, 96-119 and 148-160 hold one id a link for links 0-11, and totals.
Reading legacy_link_field(const View& view, unsigned id) {
  static constexpr Link::Key counters[] = {"flit_crc", "data_crc", "replays", "recoveries", "data_ecc"};
  constexpr unsigned total = 12;
  if (view.gpu.links().empty() || view.architecture() >= blackwell) return unsupported;
  if (view.architecture() == hopper) return wide(0);
  const auto [counter, link] = [&]() -> std::pair<unsigned, unsigned> {
    if (id >= 148) return {4, id - 148};
    if (id >= 96) return {(id - 96) / 6, 6 + (id - 96) % 6};
    return {(id - 32) / 7, (id - 32) % 7 == 6 ? total : (id - 32) % 7};
  }();
  Reading sum;
  for (unsigned index = 0; index < view.gpu.links().size(); ++index) {
    if (link != total && link != index) continue;
    sum = wide(sum.value + view.gpu.links()[index].count(counters[counter], view.seconds));
  }
  return sum;
}

Reading common_link_speed(const View& view) {
  const auto links = view.gpu.links();
  const auto active = std::ranges::find_if(links, [](const Link& link) { return link.is("state"); });
  return active == links.end() ? unsupported : narrow(active->number("mbps"));
}

Reading gpu_field(const View& view, unsigned id, unsigned scope) {
  static constexpr Gpu::Key pcie_errors[] = {"pcie_correctable", "pcie_naks_received", "pcie_receiver_errors",
                                             "pcie_bad_tlps",    "pcie_naks_sent",     "pcie_bad_dllps",
                                             "pcie_nonfatal",    "pcie_fatal",         "pcie_unsupported_requests",
                                             "pcie_lcrc_errors", "pcie_lane_errors"};
  if (within(id, 173, 183)) return narrow(view.count(pcie_errors[id - 173]));

  const Gpu& gpu = view.gpu;
  const auto retires_pages = [&] { return view.architecture() < ampere && gpu.is("ecc"); };
  const auto remaps = [&](Gpu::Key key) { return when(remap_support(view) == success, narrow(view.count(key))); };
  const auto limit = [&](Gpu::Key key) {
    return when(view.architecture() >= ada, margin(gpu.number("max_temperature") - gpu.number(key)));
  };
  const int action = gpu.number("recovery_action");
  switch (id) {
    case 1: return narrow(gpu.is("ecc"));
    case 2: return narrow(gpu.is("ecc_pending"));
    case 29: return when(retires_pages(), narrow(view.count("retired_single_bit")));
    case 30: return when(retires_pages(), narrow(view.count("retired_double_bit")));
    case 31: return when(retires_pages(), narrow(gpu.is("retirement_pending")));
    case 74: return wide(view.count("power_cap_ns"));
    case 75: return wide(view.count("sw_thermal_ns") + view.count("hw_thermal_ns"));
    case 82: return when(gpu.is("max_memory_temperature"), narrow(temperature(view, "memory_temperature")));
    case 83: return wide(view.count("energy_mj"));
    case 90: return common_link_speed(view);
    case 91: return narrow(gpu.links().size());
    case 94: return narrow(view.count("pcie_replays"));
    case 95: return narrow(view.count("pcie_replay_rollovers"));
    case 142: return remaps("remapped_corrected");
    case 143: return remaps("remapped_uncorrected");
    case 144: return remaps("remap_pending");
    case 145: return remaps("remap_failed");
    case 147: return when(!gpu.links().empty(), narrow(view.count("switch_links")));
    case 169: return narrow(view.count("pcie_recoveries"));
    case 185: return when(view.architecture() > ampere, power_field(view, scope, power_watts(view)));
    case 186: return power_field(view, scope, power_watts(view));
    case 189: return power_field(view, scope, gpu["default_power_limit_w"].value);
    case 190: return power_field(view, scope, gpu["power_limit_w"].value);
    case 193: return limit("shutdown_temperature");
    case 194: return limit("slowdown_temperature");
    case 195: return when(gpu.is("max_memory_temperature"), limit("max_temperature"));
    case 196: return limit("max_temperature");
    case 197: return narrow(view.count("pcie_tx_bytes"));
    case 198: return narrow(view.count("pcie_rx_bytes"));
    case 226: return narrow(action == 1 || action == 2);
    case 227: return narrow(action == 4);
    case 230: return narrow(action);
    case 269: return wide(view.count("sw_thermal_ns"));
    case 270: return wide(view.count("hw_thermal_ns"));
    case 271: return wide(view.count("power_brake_ns"));
    default: return unsupported;
  }
}

Reading read_field(const View& view, unsigned id, unsigned scope) {
  if (view.branch() < first_branch(id)) return unsupported;
  if (within(id, 138, 141) || id == 146 || within(id, 161, 167) || within(id, 201, 222) || within(id, 235, 250) ||
      within(id, 289, 295)) {
    return link_field(view, id, scope);
  }
  if (within(id, 3, 16)) return ecc_field(view, id);
  if (within(id, 32, 59) || within(id, 96, 119) || within(id, 148, 160)) return legacy_link_field(view, id);
  if (within(id, 170, 172) || within(id, 231, 234)) return c2c_field(view, id, scope);
  return gpu_field(view, id, scope);
}

}  // namespace

NVML_API Status nvmlDeviceGetFieldValues(Handle gpu, int count, FieldValue* fields) {
  if (Shared* run = current_run()) run->field_entries += std::max(count, 0);
  return gpu_call(__func__, gpu, count > 0 ? fields : nullptr, [&](const View& view) {
    const auto now_us = static_cast<std::int64_t>(clock_seconds(CLOCK_REALTIME) * 1e6);
    for (FieldValue& field : std::span(fields, count)) {
      const Reading reading = read_field(view, field.id, field.scope);
      field = {field.id, field.scope, now_us, 0, reading.type, reading.status, reading.value};
    }
    return success;
  });
}

}  // namespace sim::nvml
