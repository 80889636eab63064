// dcgm-exporter's names, types, units and labels, for dashboards and rules that were written against it.

#include "model/totals.hpp"
#include "present/metrics.hpp"
#include "present/metrics_writer.hpp"

namespace gpuvet::present {
namespace {

struct Field {
  std::string_view name;
  Kind kind;
  GpuKey key;
  double times = 1;
  double over = 1;
};

constexpr Field gpu_fields[] = {
    {"DCGM_FI_DEV_SM_CLOCK", Kind::gauge, "sm_clock"},
    {"DCGM_FI_DEV_MEM_CLOCK", Kind::gauge, "memory_clock"},
    {"DCGM_FI_DEV_MEMORY_TEMP", Kind::gauge, "memory_temperature"},
    {"DCGM_FI_DEV_GPU_TEMP", Kind::gauge, "temperature"},
    {"DCGM_FI_DEV_POWER_USAGE", Kind::gauge, "power"},
    {"DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION", Kind::counter, "energy", 1e3},
    {"DCGM_FI_DEV_PCIE_REPLAY_COUNTER", Kind::counter, "pcie_replays"},
    {"DCGM_FI_DEV_GPU_UTIL", Kind::gauge, "utilization"},
    {"DCGM_FI_DEV_MEM_COPY_UTIL", Kind::gauge, "memory_utilization"},
    {"DCGM_FI_DEV_POWER_VIOLATION", Kind::counter, "power_capped_time", 1e9},
    {"DCGM_FI_DEV_THERMAL_VIOLATION", Kind::counter, "thermal_slowdown_time", 1e9},
    {"DCGM_FI_DEV_ECC_SBE_VOL_TOTAL", Kind::counter, "ecc_corrected"},
    {"DCGM_FI_DEV_ECC_DBE_VOL_TOTAL", Kind::counter, "ecc_uncorrected"},
    {"DCGM_FI_DEV_ECC_SBE_AGG_TOTAL", Kind::counter, "ecc_corrected_lifetime"},
    {"DCGM_FI_DEV_ECC_DBE_AGG_TOTAL", Kind::counter, "ecc_uncorrected_lifetime"},
    {"DCGM_FI_DEV_RETIRED_SBE", Kind::counter, "retired_single_bit"},
    {"DCGM_FI_DEV_RETIRED_DBE", Kind::counter, "retired_double_bit"},
    {"DCGM_FI_DEV_RETIRED_PENDING", Kind::counter, "retirement_pending"},
    {"DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS", Kind::counter, "remaps_uncorrected"},
    {"DCGM_FI_DEV_CORRECTABLE_REMAPPED_ROWS", Kind::counter, "remaps_corrected"},
    {"DCGM_FI_DEV_ROW_REMAP_FAILURE", Kind::gauge, "remap_failed"},
    {"DCGM_FI_PROF_GR_ENGINE_ACTIVE", Kind::gauge, "graphics_activity", 1, 100},
    {"DCGM_FI_PROF_SM_ACTIVE", Kind::gauge, "sm_activity", 1, 100},
    {"DCGM_FI_PROF_SM_OCCUPANCY", Kind::gauge, "sm_occupancy", 1, 100},
    {"DCGM_FI_PROF_PIPE_TENSOR_ACTIVE", Kind::gauge, "tensor_activity", 1, 100},
    {"DCGM_FI_PROF_DRAM_ACTIVE", Kind::gauge, "dram_activity", 1, 100},
};

constexpr Labelled<Scope::link> link_counters[] = {
    {"flit_crc_errors", "DCGM_FI_DEV_NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL"},
    {"data_crc_errors", "DCGM_FI_DEV_NVLINK_CRC_DATA_ERROR_COUNT_TOTAL"},
    {"replays", "DCGM_FI_DEV_NVLINK_REPLAY_ERROR_COUNT_TOTAL"},
    {"recoveries", "DCGM_FI_DEV_NVLINK_RECOVERY_ERROR_COUNT_TOTAL"},
};

// A GPU has one for each Slurm job on it, or one with no job.
struct Row {
  const Gpu* gpu;
  Labels labels;
};

std::string nvml_spelling(const PciAddress& pci) {
  return fmt::format("{:08X}:{:02X}:{:02X}.{}", pci.domain, pci.bus, pci.device, pci.function);
}

std::vector<Row> rows_of(const Node& node, std::string_view host_label) {
  std::vector<Row> rows;
  for (const Gpu& gpu : node.gpus) {
    if (!gpu.index) continue;
    const Labels labels = Labels()
                              .add("gpu", gpu.index)
                              .add("UUID", gpu.uuid)
                              .add("pci_bus_id", gpu.pci ? nvml_spelling(*gpu.pci) : "")
                              .add("device", fmt::format("nvidia{}", *gpu.index))
                              .add("modelName", gpu.model)
                              .add(host_label, node.name)
                              .add("DCGM_FI_DRIVER_VERSION", node.driver.version);
    std::vector<std::string> jobs;
    for (const Process& process : node.processes) {
      if (process.gpus.contains(*gpu.index) && !process.slurm_job.empty()) add_once(jobs, printable(process.slurm_job));
    }
    if (jobs.empty()) rows.push_back({&gpu, labels});
    for (const std::string& job : jobs) rows.push_back({&gpu, Labels(labels).add("hpc_job", job)});
  }
  return rows;
}

int last_xid(const AgentStatus& status, const Gpu& gpu) {
  const XidCount* last = nullptr;
  for (const XidCount& xid : status.xids) {
    if (is_of(xid, gpu) && (!last || xid.last >= last->last)) last = &xid;
  }
  return last ? last->code : 0;
}

Reading mebibytes(Reading bytes) { return bytes.known() ? std::floor(bytes.value / (1 << 20)) : bytes; }

Reading free_memory(const Gpu& gpu) {
  const Reading total = gpu.signals["memory_total"], used = gpu.signals["memory_used"];
  return total.known() && used.known() ? Reading(total.value - used.value) : Reading();
}

Reading pcie_rate(const Gpu& gpu, GpuKey key) {
  const auto change = gpu.signals.change(key);
  return change ? Reading(std::round(change->per_second())) : Reading();
}

Reading nvlink_megabytes_per_second(const Gpu& gpu) {
  Reading bytes;
  for (const NvLink& link : gpu.links) {
    for (const LinkKey key : {LinkKey("tx"), LinkKey("rx")}) {
      if (const auto change = link.signals.change(key)) bytes = bytes.value_or(0) + change->per_second();
    }
  }
  return bytes.known() ? std::round(bytes.value / 1e6) : bytes;
}

}  // namespace

std::string dcgm_metrics_text(const Report& report, const AgentStatus& status, std::string_view host_label) {
  constexpr size_t bytes_of_a_row = 12000;
  const std::vector<Row> rows = rows_of(report.evidence->nodes.at(0), host_label);
  MetricsWriter out(rows.size() * bytes_of_a_row);
  out.family("DCGM_FI_DEV_XID_ERRORS", Kind::gauge, "Code of the last Xid in this boot");
  for (const Row& row : rows) {
    const int code = last_xid(status, *row.gpu);
    out.add(Labels(row.labels).add("err_code", code), code);
  }
  if (status.stalled) return out.take();

  const auto write = [&](std::string_view name, Kind kind, std::string_view help, auto reading_of) {
    out.family(name, kind, help);
    for (const Row& row : rows) out.add(row.labels, reading_of(*row.gpu));
  };
  for (const Field& field : gpu_fields) {
    write(field.name, field.kind, field.key.signal().help, [&](const Gpu& gpu) {
      const Reading reading = gpu.signals[field.key];
      return reading.known() ? reading.value * field.times / field.over : reading;
    });
  }
  for (const Labelled<Scope::link>& counter : link_counters) {
    write(counter.label, Kind::counter, counter.key.signal().help,
          [&](const Gpu& gpu) { return link_total(gpu, counter.key); });
  }
  write("DCGM_FI_DEV_FB_USED", Kind::gauge, "GPU memory in use, in MiB",
        [](const Gpu& gpu) { return mebibytes(gpu.signals["memory_used"]); });
  write("DCGM_FI_DEV_FB_FREE", Kind::gauge, "Free GPU memory, in MiB",
        [](const Gpu& gpu) { return mebibytes(free_memory(gpu)); });
  write("DCGM_FI_PROF_PCIE_TX_BYTES", Kind::gauge, "Bytes a second sent over PCIe",
        [](const Gpu& gpu) { return pcie_rate(gpu, "pcie_tx"); });
  write("DCGM_FI_PROF_PCIE_RX_BYTES", Kind::gauge, "Bytes a second received over PCIe",
        [](const Gpu& gpu) { return pcie_rate(gpu, "pcie_rx"); });
  // DCGM gives a rate, although dcgm-exporter calls it a counter.
  write("DCGM_FI_DEV_NVLINK_BANDWIDTH_TOTAL", Kind::counter, "MB a second sent and received over NVLink",
        nvlink_megabytes_per_second);
  return out.take();
}

}  // namespace gpuvet::present
