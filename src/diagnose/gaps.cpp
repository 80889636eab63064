#include "diagnose/gaps.hpp"

#include "diagnose/fixes.hpp"

namespace gpuvet::diagnose {
namespace {

Outcome gpu_state_not_in_input() { return unknown({"the GPUs' state is not in the input", "nvidia-smi -q -x"}); }

Outcome while_paused() { return unknown({"the agent is paused, and leaves the GPUs alone", "sudo gpuvet resume"}); }

std::optional<Outcome> without_sysfs(State state, std::string_view what) {
  if (state == State::measured) return std::nullopt;
  if (state == State::failed) return unknown({fmt::format("{} did not answer in time", what)});
  return unknown({"the host's /sys is not visible; mount it, or run on the host"});
}

}  // namespace

Outcome not_in_input() {
  return unknown({"processes and some counters are only in a snapshot", "sudo gpuvet snapshot -o node.json"});
}

Outcome links_not_in_input() {
  return unknown({"the NVLinks' state or counters are not in the input", "nvidia-smi nvlink -s; nvidia-smi nvlink -e"});
}

Outcome tree_not_in_input() {
  return unknown({"the PCI tree with its registers is not in the input", "sudo lspci -vvv"});
}

Outcome without_gpus(const Context& context) {
  const Node& node = context.node;
  if (!node.live) return gpu_state_not_in_input();
  if (node.seen.pci == State::measured && node.pci.with_role(PciRole::gpu).empty()) {
    return not_applicable("there is no NVIDIA GPU on the PCI bus");
  }
  switch (node.driver.state) {
    case DriverState::working:
      return unknown({"the driver shows no GPU here; run on the host, or in a job that has GPUs"});
    case DriverState::no_library:
      return unknown({node.host.container ? "this container has no NVIDIA library; give it GPUs, or run on the host"
                                          : "the NVIDIA library (libnvidia-ml.so.1) is not installed"});
    case DriverState::not_loaded:
      if (node.host.container && node.driver.loaded == true) {
        return unknown({"this container has no GPU devices; give it GPUs, or run on the host"});
      }
      return unknown({"the NVIDIA driver is not loaded"});
    case DriverState::denied: return unknown({"this user may not open the GPUs", as_root});
    case DriverState::paused: return while_paused();
    case DriverState::stalled: return unknown({"the driver did not answer"});
    default:
      return unknown(
          {node.driver.error.empty() ? "NVML crashed as it started" : "NVML did not start: " + node.driver.error});
  }
}

Outcome without_reading(const Context& context, const Gpu& gpu, GpuKey key, std::string_view what) {
  switch (gpu.signals[key].state) {
    case State::unsupported: return not_applicable(fmt::format("the GPU or its driver does not report {}", what));
    case State::denied: return unknown({fmt::format("reading {} needs root", what), as_root});
    case State::failed: return unknown({fmt::format("the driver failed to report {}", what)});
    default: break;
  }
  if (context.node.live) return unknown({fmt::format("{} could not be read in full", gpu)});
  if (!gpu.signals["temperature"].known()) return gpu_state_not_in_input();
  return unknown({"this output of nvidia-smi leaves some values out", "sudo gpuvet snapshot -o node.json"});
}

Outcome without_silent_gpus(const Context& context) {
  std::vector<Subject> silent;
  for (const Gpu& gpu : context.node.gpus) {
    if (!gpu.answered()) silent.push_back(subject_of(gpu));
  }
  if (silent.empty()) return {};
  if (context.node.driver.state == DriverState::paused) return while_paused();
  if (context.node.driver.state == DriverState::stalled) return unknown({"the driver did not answer"});
  Outcome outcome;
  for (const Subject& gpu : silent) outcome += about(gpu.pci, unknown({who(silent) + " could not be read"}));
  return outcome;
}

Outcome without_window(const Context& context) {
  if (!context.node.live) return unknown({"error rates need two captures of the counters, a minute apart"});
  return unknown({"error rates need two samples", "gpuvet check --window 10"});
}

Outcome without_counter(const Context& context, std::string why) {
  return context.node.live ? not_applicable(std::move(why)) : not_in_input();
}

Outcome unless_training(bool training, Outcome outcome) {
  if (!training || outcome.findings.empty()) return outcome;
  return unknown(
      {"the node or its driver is starting or stopping, and links may still be training; check again in 5 minutes"});
}

std::optional<Outcome> without_pci(const Context& context) {
  if (!context.node.live) return context.node.pci.devices.empty() ? std::optional(tree_not_in_input()) : std::nullopt;
  return without_sysfs(context.node.seen.pci, "the PCI devices");
}

std::optional<Outcome> without_ports(const Context& context) {
  if (!context.node.ports.empty()) return std::nullopt;
  if (!context.node.live) return unknown({"the RDMA ports are not in the input", "ibstat"});
  if (auto missing = without_sysfs(context.node.seen.ports, "the RDMA adapters")) return missing;
  return not_applicable("there is no RDMA adapter");
}

std::optional<Outcome> without_processes(const Context& context) {
  const Node& node = context.node;
  if (!node.live) return not_in_input();
  if (node.gpus.empty() || node.driver.state == DriverState::paused) return without_gpus(context);
  if (!node.processes.empty()) return std::nullopt;
  if (node.seen.processes == State::denied) return unknown({"listing GPU processes needs root here", as_root});
  if (node.seen.processes != State::measured) return unknown({"the driver did not list its processes"});
  if (!node.host.sees_all_processes) {
    return unknown(
        {"processes outside this container or user are hidden; share the host's PID namespace, or run as root on the "
         "host"});
  }
  return not_applicable("no process is using a GPU");
}

Outcome log_coverage(const Context& context) {
  const Node& node = context.node;
  if (node.seen.log == State::measured) {
    if (!node.seen.log_has_gap) return passed();
    return passed() +
           unknown({"the start of the kernel log has been overwritten", "sudo journalctl -k -b | gpuvet explain -"});
  }
  if (!node.live && node.seen.log == State::failed) {
    return unknown({"an Xid in the log could not be read; paste its whole line"});
  }
  if (!node.live) return unknown({"the kernel log is not in the input", "sudo dmesg -T"});
  if (node.seen.log == State::denied && !node.host.container) {
    return unknown({"reading the kernel log needs root", as_root});
  }
  return unknown({"the kernel log (/dev/kmsg) cannot be read here; run on the host"});
}

}  // namespace gpuvet::diagnose
