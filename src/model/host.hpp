#pragma once

#include <map>

#include "model/ids.hpp"
#include "model/window.hpp"

namespace gpuvet {

BOOST_DEFINE_ENUM_CLASS(Machine, unknown, bare_metal, vm)
BOOST_DEFINE_ENUM_CLASS(CpuVendor, unknown, intel, amd, arm, power)
BOOST_DEFINE_ENUM_CLASS(Distribution, other, debian, redhat)

// From what /proc/cpuinfo, lscpu or hwloc say of the processor.
CpuVendor cpu_vendor(std::string_view text);

// What matters of a kernel command line. The rest is dropped: network boot puts tokens there.
struct Boot {
  static constexpr std::string_view kept_keys[] = {"iommu", "intel_iommu", "amd_iommu", "iommu.passthrough",
                                                   "pci",   "pcie_aspm"};

  std::vector<std::string> flags;
  bool from_network = false;
  std::string when;
  Source source;

  static Boot parse(std::string_view command_line);
  bool bypasses_iommu() const;
};

struct NumaNode {
  int id = 0;
  CpuSet cpus;
  std::optional<int> socket;
  std::optional<double> memory_bytes;
  std::vector<int> distances;  // to each node, in the order of the list
};

// A limit on what a job may use.
struct Allowance {
  static constexpr double unlimited = 1e19;

  double bytes = 0;
  std::optional<double> free_bytes;
  Source source;
};

struct Host {
  std::string kernel, product, boot_id;
  Distribution distribution = Distribution::other;
  Machine machine = Machine::unknown;
  CpuVendor cpu = CpuVendor::unknown;
  bool container = false;
  bool devices_restricted = false;  // a job's device cgroup may hide GPUs
  bool sees_all_processes = false;
  std::optional<double> uptime;
  bool going_down = false;
  std::optional<Boot> boot;
  std::vector<Boot> earlier_boots;  // oldest first

  std::vector<NumaNode> numa;
  std::optional<bool> peermem, dmabuf, gdrdrv;
  std::optional<bool> fabric_manager_running;
  bool manages_nvswitches = false;
  std::optional<Allowance> locked_memory, shared_memory;  // in saved output; a live process has its own

  size_t cpu_nodes() const;
};

BOOST_DEFINE_ENUM_CLASS(DriverState, not_seen, working, no_library, not_loaded, mismatch, denied, failed, stalled,
                        paused)

// An NVML call that took too long or crashed.
struct BadCall {
  std::string call;
  std::optional<int> gpu;
  double seconds = 0;
  bool returned = false;
  bool crashed = false;
};

struct Driver {
  DriverState state = DriverState::not_seen;
  std::string error;
  Source source;        // of the error, in saved output
  std::string version;  // of the kernel module
  std::string library_version, cuda_version;
  std::optional<bool> loaded, open_module;
  bool nvlink_disabled = false;
  bool first_attach = false;  // no client held the GPUs, so attaching them is slow
  std::optional<bool> confidential_compute, protected_pcie;
  std::optional<int> gpu_count;
  std::optional<double> back_for;  // seconds since an agent saw it return from a reload, a reset or a pause
  std::vector<BadCall> bad_calls;
  int calls = 0;
};

// The values of a port's `state` and `physical_state`.
enum class PortState { down = 1, initialising, armed, active };
enum class PhysicalState { polling = 2, disabled, link_up = 5 };

struct Port {
  static constexpr std::string_view unnamed = "port-";  // starts the name of one whose heading was cut away

  DeviceName adapter;
  int number = 1;
  std::optional<PciAddress> pci;
  std::optional<DeviceName> interface;
  std::string board, firmware, system_guid;
  bool infiniband = false;
  Window<Scope::port> signals;
  std::string chip;  // "MT4129": many boards share one
  Source source;

  std::string name() const;
  bool is_named() const { return !adapter.name().starts_with(unnamed); }
  bool active() const { return signals["state"].is(PortState::active); }
};

struct Process {
  int pid = 0, parent = 0;
  std::optional<uint32_t> user;
  std::string program, script;
  IdSet gpus;
  std::string slurm_job, pod;
  CpuSet allowed_cpus;                // what its threads may use now
  CpuSet granted_cpus;                // what its cgroup would let it use
  std::map<int, double> cpu_seconds;  // by CPU
  bool watched = false;               // the CPU time was seen over a window, not put down to each thread's last CPU
  std::optional<CpuSet> last_cpus;    // that it ran on since an agent last looked
  State memory_state = State::not_seen;
  std::map<int, double> memory_bytes;  // by NUMA node
  State environment_state = State::not_seen;
  std::map<std::string, std::string> environment;
  std::optional<Allowance> locked_memory, shared_memory;

  std::string name() const;
  // The same for all ranks of one job.
  std::string job() const;
  // Whether its launcher says so, wherever they run.
  bool has_other_ranks() const;
};

}  // namespace gpuvet
