// A job that has NVLinks, and sends its data over PCIe. NCCL logs no error for that.

#include "diagnose/fixes.hpp"
#include "diagnose/gaps.hpp"
#include "diagnose/jobs.hpp"

namespace gpuvet::diagnose {
namespace {

constexpr Threshold busy_pcie{"nvlink_idle_pcie_bytes_per_second", 1e9,
                              "PCIe traffic, in each direction, that is busy beside silent NVLinks"};
constexpr Threshold silent_links{"nvlink_idle_bytes_per_second", 1e7, "Traffic of all a GPU's NVLinks that is silence"};

std::optional<Change> sent_over_nvlink(const Gpu& gpu) {
  std::optional<Change> total;
  for (const NvLink& link : gpu.links) {
    const auto sent = link.signals.change("tx");
    if (link.up() && !sent) return std::nullopt;
    if (link.up()) total = Change{total.value_or(Change{}).count + sent->count, sent->seconds};
  }
  return total;
}

Outcome idle_in_job(const Context& context, const std::string& job, const IdSet& gpus) {
  constexpr double long_enough = 9.5;  // loading data or saving a checkpoint looks the same for a moment
  const Node& node = context.node;
  Finding finding{.subjects = {personal(job)}, .segment = Segment::gpu_to_gpu};
  std::vector<Subject> idle;
  double seconds = 0;
  for (const int index : gpus) {
    const Gpu* gpu = node.gpu(index);
    const auto linked = [&](int other) {
      return other != index && node.pair(index, other) && node.pair(index, other)->route.nvlinks > 0;
    };
    if (!gpu || !gpu->answered() || !std::ranges::any_of(gpus, linked)) continue;
    const auto nvlink = sent_over_nvlink(*gpu);
    if (!nvlink) {
      return gpu->links.at(0).signals["tx"].known() ? without_window(context)
                                                    : not_applicable("the driver does not count NVLink traffic");
    }
    if (nvlink->per_second() > context.policy[silent_links]) return passed();
    if (!gpu->busy()) continue;
    const auto sent = gpu->signals.change("pcie_tx"), received = gpu->signals.change("pcie_rx");
    if (!sent || !received) {
      return unknown(
          {"a job leaves its NVLinks silent, and its PCIe traffic was not seen", "nvidia-smi dmon -s t -c 10"});
    }
    // Input only flows in. Ranks that exchange data through the host send as much as they receive.
    if (std::min(sent->per_second(), received->per_second()) < context.policy[busy_pcie]) continue;
    idle.push_back(subject_of(*gpu));
    seconds = nvlink->seconds;
    finding.parts.push_back(idle.back().label);
    finding.evidence.push_back(
        fmt::format("{}: PCIe sent {:.1f} and received {:.1f} GB/s, and NVLink sent {:.0f} MB/s, over {:.0f} s", *gpu,
                    sent->per_second() / 1e9, received->per_second() / 1e9, nvlink->per_second() / 1e6, seconds));
  }
  if (idle.size() < 2) return passed();
  finding.title = fmt::format("$who keeps {} busy and their NVLinks silent, while PCIe is loaded", who(idle));
  finding.fix = {
      .steps = {"NCCL has probably fallen back to shared memory or the network. Its log says which, and why.",
                "Remove NCCL_P2P_DISABLE and NCCL_P2P_LEVEL. Let each rank see all the job's GPUs, and share "
                "one IPC namespace and /dev/shm between containers."},
      .commands = {log_nccl},
      .disruption = restart_job,
      .verify = "gpuvet check --window 30  # while the job runs"};
  if (seconds < long_enough) finding.severity = Severity::info;
  return found(std::move(finding));
}

Outcome idle(const Context& context) {
  const Node& node = context.node;
  if (!node.live) return not_applicable("it takes a running job");
  if (auto missing = without_processes(context)) return *missing;
  std::map<std::string, IdSet> jobs;
  for (const Process& process : node.processes) {
    const auto ranks = process.environment.find("WORLD_SIZE");
    const bool alone = ranks != process.environment.end() && ranks->second == "1" && process.gpus.size() == 1;
    if (!alone) jobs[process.job()].insert(process.gpus);
  }
  Outcome outcome;
  for (const auto& [name, gpus] : jobs) {
    if (gpus.size() > 1) outcome += idle_in_job(context, name, gpus);
  }
  return outcome + not_applicable("no job uses several GPUs");
}

}  // namespace

Rules nvlink_idle_rules() {
  return {{{"nvlink.idle",
            Layer::configuration,
            "One job keeps several linked GPUs busy, with NVLink silent and PCIe busy in both directions.",
            "Independent jobs; a job that does not communicate, or only loads data. A window under 10 s (info).",
            {&busy_pcie, &silent_links}},
           idle}};
}

}  // namespace gpuvet::diagnose
