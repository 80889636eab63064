#include "model/host.hpp"

#include "model/text.hpp"

namespace gpuvet {

CpuVendor cpu_vendor(std::string_view text) {
  if (contains(text, "GenuineIntel")) return CpuVendor::intel;
  if (contains(text, "AuthenticAMD") || contains(text, "HygonGenuine")) return CpuVendor::amd;
  if (contains(text, "CPU implementer")) return CpuVendor::arm;
  return contains(text, "POWER") ? CpuVendor::power : CpuVendor::unknown;
}

Boot Boot::parse(std::string_view command_line) {
  const std::vector<std::string_view> network{"BOOTIF", "nfsroot", "netboot", "netroot", "wwid", "cloud-config-url"};
  Boot boot;
  for (const std::string_view flag : words(command_line)) {
    const std::string_view key = before(flag, "=");
    if (std::ranges::count(kept_keys, key) > 0) boot.flags.emplace_back(flag);
    const bool fetched = (key == "root" || key == "initrd" || key == "BOOT_IMAGE") && contains(flag, "://");
    boot.from_network = boot.from_network || fetched || has(network, key);
  }
  return boot;
}

bool Boot::bypasses_iommu() const {
  return has(flags, "iommu=pt") || has(flags, "iommu=off") || has(flags, "iommu.passthrough=1") ||
         has(flags, "intel_iommu=off") || has(flags, "amd_iommu=off");
}

size_t Host::cpu_nodes() const {
  return static_cast<size_t>(std::ranges::count_if(numa, [](const NumaNode& node) { return !node.cpus.empty(); }));
}

std::string Port::name() const { return number == 1 ? adapter.name() : fmt::format("{}:{}", adapter, number); }

std::string Process::name() const {
  if (program.empty()) return fmt::format("PID {}", pid);
  return fmt::format("{}{}{} (PID {})", program, script.empty() ? "" : " ", script, pid);
}

bool Process::has_other_ranks() const {
  return std::ranges::any_of(environment, [](const auto& variable) {
    return (variable.first == "WORLD_SIZE" || variable.first == "OMPI_COMM_WORLD_SIZE") &&
           parse_integer(variable.second) > 1;
  });
}

std::string Process::job() const {
  if (!slurm_job.empty()) return "Slurm job " + slurm_job;
  if (!pod.empty()) return "pod " + pod;
  const bool launched = parent > 1 && (environment.contains("RANK") || environment.contains("OMPI_COMM_WORLD_RANK"));
  return fmt::format("the job of PID {}", launched ? parent : pid);
}

}  // namespace gpuvet
