#include "collect/nvml/queries.hpp"

#include "collect/nvml/fields.hpp"
#include "model/text.hpp"
#include "os/time.hpp"

namespace gpuvet::nvml {
namespace {

using GpuSample = Sample<Scope::gpu>;

constexpr unsigned graphics_clock = 0, sm_clock = 1, memory_clock = 2;

std::optional<int> as_number(Reading reading) {
  return reading.known() ? std::optional(static_cast<int>(reading.bits())) : std::nullopt;
}

// For an older way to ask, used only where the newer one is not supported.
void fall_back(Reading& reading, auto older) {
  if (reading.state == State::unsupported) reading = older();
}

void read_settings(Handle& gpu, GpuSample& sample) {
  constexpr unsigned memory_limit = 2, gpu_limit = 3;
  sample["temperature_limit"] = gpu.read(temperature_threshold, gpu_limit);
  sample["memory_temperature_limit"] = gpu.read(temperature_threshold, memory_limit);
  sample["sm_clock_max"] = gpu.read(clock_max, sm_clock);
  sample["application_clock"] = gpu.read(application_clock, graphics_clock);
  sample["application_clock_default"] = gpu.read(application_clock_default, graphics_clock);
  sample["pcie_generation_max"] = gpu.read(pcie_generation_max);
  sample["pcie_generation_gpu_max"] = gpu.read(pcie_generation_gpu_max);
  sample["pcie_width_max"] = gpu.read(pcie_width_max);
  sample["persistence"] = gpu.read(persistence);
  sample["virtualization"] = gpu.read(virtualization);
  unsigned mig = 0, pending = 0;
  const Status status = gpu.call(mig_mode, &mig, &pending);
  sample["mig"] = reading(status, mig);
}

void read_repairs(Handle& gpu, GpuSample& sample) {
  sample["sram_threshold_exceeded"] = gpu.read(sram_status, &SramStatus::threshold_exceeded);
  sample["banks_without_spares"] = gpu.read(remap_histogram, &RemapHistogram::none);
  sample["memory_unrepairable"] = gpu.read(unrepairable_memory, &UnrepairableMemory::unrepairable);
  RepairStatus repair{};
  const Status status = gpu.call(repair_status, &repair);
  sample["repair_pending"] = reading(status, repair.channel_pending != 0 || repair.tpc_pending != 0 ? 1 : 0);
}

void read_memory(Handle& gpu, GpuSample& sample) {
  Memory memory{};
  const Status status = gpu.call(memory_info, &memory);
  sample["memory_total"] = reading(status, static_cast<double>(memory.total));
  sample["memory_used"] = reading(status, static_cast<double>(memory.used));

  if (sample["remap_pending"].state == State::unsupported) {
    unsigned corrected = 0, uncorrected = 0, pending = 0, failed = 0;
    const Status rows = gpu.call(remapped_rows, &corrected, &uncorrected, &pending, &failed);
    sample["remaps_corrected"] = reading(rows, corrected);
    sample["remaps_uncorrected"] = reading(rows, uncorrected);
    sample["remap_pending"] = reading(rows, pending);
    sample["remap_failed"] = reading(rows, failed);
  }
  if (!sample["ecc_mode"].positive()) return;
  constexpr unsigned corrected = 0, uncorrected = 1, since_reset = 0, dram = 2, sram = 7;
  const auto errors = [&](unsigned type, unsigned location) {
    unsigned long long count = 0;
    const Status counted = gpu.call(memory_errors, type, since_reset, location, &count);
    return reading(counted, static_cast<double>(count));
  };
  fall_back(sample["ecc_corrected_dram"], [&] { return errors(corrected, dram); });
  fall_back(sample["ecc_uncorrected_dram"], [&] { return errors(uncorrected, dram); });
  sample["ecc_corrected_sram"] = errors(corrected, sram);
  sample["ecc_uncorrected_sram"] = errors(uncorrected, sram);
}

void read_load(Handle& gpu, GpuSample& sample) {
  sample["temperature"] = gpu.read(temperature, &Temperature::celsius);
  fall_back(sample["temperature"], [&] { return gpu.read(temperature_v1, 0); });
  sample["temperature_margin"] = gpu.read(temperature_margin, &MarginTemperature::celsius);
  fall_back(sample["power"], [&] { return gpu.read(power).scaled(1e-3); });
  fall_back(sample["power_limit"], [&] { return gpu.read(power_limit).scaled(1e-3); });
  fall_back(sample["power_limit_default"], [&] { return gpu.read(power_limit_default).scaled(1e-3); });
  sample["sm_clock"] = gpu.read(clock, sm_clock);
  sample["memory_clock"] = gpu.read(clock, memory_clock);
  sample["clock_reasons"] = gpu.read(clock_reasons);
  fall_back(sample["clock_reasons"], [&] { return gpu.read(throttle_reasons); });
  sample["performance_state"] = gpu.read(performance_state);
  if (sample["performance_state"].value > 15) sample["performance_state"] = State::unsupported;
  sample["pcie_generation"] = gpu.read(pcie_generation);
  sample["pcie_width"] = gpu.read(pcie_width);
  Utilization busy{};
  const Status status = gpu.call(utilization, &busy);
  sample["utilization"] = reading(status, busy.gpu);
  sample["memory_utilization"] = reading(status, busy.memory);
}

void read_c2c(Handle& gpu, GpuSample& sample) {
  const unsigned links = std::min(sample["c2c_links"].bits(), most_links);
  if (sample["c2c_links"].known()) sample["c2c"] = links > 0 ? 1 : 0;
  if (links == 0) return;
  constexpr Field<Scope::gpu> totals[] = {{c2c_status_field, "c2c_links_up"},
                                          {c2c_bandwidth_field, "c2c_bandwidth", 1e6},
                                          {c2c_crc_field, "c2c_crc_errors"},
                                          {c2c_replay_field, "c2c_replays"}};
  std::vector<Reading> parts(std::size(totals) * links);
  Batch batch;
  for (unsigned i = 0; i < parts.size(); ++i) {
    batch.add(totals[i / links].id, i % links, parts[i], totals[i / links].scale);
  }
  batch.run(gpu);
  for (unsigned i = 0; i < parts.size(); ++i) {
    Reading& total = sample[totals[i / links].key];
    if (i % links == 0 || !parts[i].known()) {
      total = parts[i];
    } else {
      total.value += parts[i].value;
    }
  }
}

}  // namespace

Gpu identify(Handle& gpu) {
  Gpu result{.index = gpu.index};
  if (PciInfo pci{}; gpu.call(pci_info, &pci) == Status::success) {
    result.pci = PciAddress{pci.domain, static_cast<uint8_t>(pci.bus), static_cast<uint8_t>(pci.device)};
    result.device_id = pci.device_id >> 16;
  }
  result.uuid = GpuUuid::parse(gpu.text(uuid));
  result.model = gpu.text(model);
  result.serial = gpu.text(serial);
  result.vbios = gpu.text(vbios);
  result.inforom = gpu.text(inforom);
  result.module = as_number(gpu.read(module_id));
  result.cpu_affinity = gpu.affinity(cpu_affinity);
  result.memory_affinity = gpu.affinity(memory_affinity);
  result.own_numa_node = as_number(gpu.read(numa_node));
  gpu.generation = gpu.read(architecture).bits();
  return result;
}

void sample_settings(Handle& gpu, GpuSample& sample) {
  read_settings(gpu, sample);
  read_repairs(gpu, sample);
}

GpuSample sample_gpu(Handle& gpu) {
  GpuSample sample{.time = {Clock::since_boot, os::now()}};
  Reading reset_required, drain_and_reset;
  Batch batch;
  for (const auto& field : gpu_fields) batch.add(field.id, 0, sample[field.key], field.scale);
  batch.add(reset_required_field, 0, reset_required);
  batch.add(drain_and_reset_field, 0, drain_and_reset);
  batch.run(gpu);
  if (!sample["recovery_action"].known()) {
    // Before R570 there are two flags, which cover only memory errors: clear ones do not mean "none".
    if (reset_required.positive()) sample["recovery_action"] = static_cast<double>(RecoveryAction::reset);
    if (drain_and_reset.positive()) sample["recovery_action"] = static_cast<double>(RecoveryAction::drain_and_reset);
  }
  read_load(gpu, sample);
  read_memory(gpu, sample);
  read_c2c(gpu, sample);

  sample["inforom_corrupt"] = gpu.inforom_corrupt ? 1 : 0;
  return sample;
}

void sample_fabric(Handle& gpu, GpuSample& sample, Gpu& into) {
  FabricInfo info{};
  Status status = gpu.call(fabric_info, &info);
  if (status == Status::success) sample["fabric_health"] = info.health_summary;
  if (status == Status::argument_version_mismatch) {
    info.version = fabric_info_v2;
    status = gpu.call(fabric_info, &info);
  }
  sample["fabric_health_mask"] = reading(status, info.health_mask);
  if (FabricInfoV1 old{}; status == Status::function_not_found) {
    status = gpu.call(fabric_info_v1, &old);
    std::ranges::copy(old.cluster, info.cluster);
    info.status = old.status;
    info.clique = old.clique;
    info.state = old.state;
  }
  sample["fabric_state"] = reading(status, info.state);
  if (!sample["fabric_state"].is(FabricState::complete)) return;
  sample["fabric_status"] = static_cast<double>(info.status);
  sample["fabric_clique"] = info.clique;
  into.fabric_cluster = fmt::format("{:02x}", fmt::join(info.cluster, ""));
  for (const size_t dash : {8UL, 13UL, 18UL, 23UL}) into.fabric_cluster.insert(dash, "-");
}

State list_processes(Handle& gpu, std::vector<Process>& processes) {
  const auto list = [&](Processes function) {
    std::vector<ProcessInfo> found(64);
    auto count = static_cast<unsigned>(found.size());
    Status status = gpu.call(function, &count, found.data());
    if (status == Status::insufficient_size) {
      found.resize(count += 64);  // more may start meanwhile
      status = gpu.call(function, &count, found.data());
    }
    found.resize(status == Status::success ? std::min<size_t>(count, found.size()) : 0);
    for (const ProcessInfo& info : found) {
      processes.push_back({.pid = static_cast<int>(info.pid)});
      processes.back().gpus.insert(gpu.index);
    }
    return status;
  };
  Status status = list(compute_processes);
  if (status == Status::function_not_found) status = list(compute_processes_v2);
  if (!processes.empty()) list(mps_processes);  // its server is a compute process
  return state_of(status);
}

Pair query_pair(Library& library, const Handle& a, const Handle& b, bool switched) {
  constexpr Path paths[] = {Path::PIX, Path::PIX, Path::PXB, Path::PHB, Path::NODE, Path::SYS};
  constexpr P2p answers[] = {P2p::ok,       P2p::chipset_unsupported, P2p::gpu_unsupported, P2p::topology_unsupported,
                             P2p::disabled, P2p::unsupported};
  constexpr unsigned p2p_read = 0;
  Pair pair{a.index, b.index};
  unsigned level = 0, status = 0;
  // Either GPU could stall these, so they are announced for neither.
  // Through switches the PCIe path is not the route, and this is the query most prone to hang.
  if (!switched && library.call(no_gpu, common_ancestor, a.device, b.device, &level) == Status::success &&
      level <= 50) {
    pair.route.path = paths[level / 10];
  }
  if (library.call(no_gpu, p2p_status, a.device, b.device, p2p_read, &status) == Status::success &&
      status < std::size(answers)) {
    pair.p2p = answers[status];
  }
  return pair;
}

}  // namespace gpuvet::nvml
