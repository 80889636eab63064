#include "diagnose/fixes.hpp"
#include "diagnose/gaps.hpp"

namespace gpuvet::diagnose {
namespace {

constexpr Threshold remote_cpu{"numa_remote_cpu_share", 0.1, "Share of a process's CPU time off its GPU's nodes"};
constexpr Threshold remote_memory{"numa_remote_memory_share", 0.5, "Share of a process's memory off its GPU's nodes"};

// Where a process belongs.
struct Home {
  std::vector<const Gpu*> gpus;
  IdSet nodes, sockets;
  CpuSet cpus;

  std::string name() const { return fmt::format("NUMA node{} {}", nodes.size() > 1 ? "s" : "", nodes); }
};

Home home_of(const Node& node, const Process& process) {
  Home home;
  for (const int index : process.gpus) {
    const Gpu* gpu = node.gpu(index);
    const IdSet local = gpu ? node.local_nodes(*gpu) : IdSet{};
    if (local.empty()) return {};
    home.gpus.push_back(gpu);
    home.nodes.insert(local);
  }
  for (const NumaNode& numa : node.host.numa) {
    if (!home.nodes.contains(numa.id)) continue;
    home.cpus.insert(numa.cpus);
    home.sockets.insert(numa.socket.value_or(-1));
  }
  return home;
}

template <class Judge>
Outcome each_process(const Context& context, Judge judge) {
  const Node& node = context.node;
  const size_t cpu_nodes = node.host.cpu_nodes();
  if (cpu_nodes == 1) return not_applicable("there is one NUMA node");
  if (auto missing = without_processes(context)) return *missing;
  if (cpu_nodes == 0) return without_pci(context).value_or(not_applicable("the kernel has no NUMA nodes"));
  Outcome outcome;
  for (const Process& process : node.processes) {
    const Home home = home_of(node, process);
    outcome += home.nodes.empty() ? unknown({"the GPUs' NUMA affinity is not known"}) : judge(process, home);
  }
  return outcome;
}

// With sub-NUMA clustering, another node of the same socket costs little.
bool leaves_socket(const Node& node, const Home& home, const IdSet& nodes) {
  return std::ranges::any_of(node.host.numa, [&](const NumaNode& numa) {
    return nodes.contains(numa.id) && !(numa.socket && home.sockets.contains(*numa.socket));
  });
}

Finding misplaced(const Process& process, const Home& home, bool serious) {
  Finding finding{.severity = serious ? Severity::warning : Severity::info, .subjects = {subject_of(process)}};
  for (const Gpu* gpu : home.gpus) {
    finding.parts.push_back(subject_of(*gpu).label);
    finding.evidence.push_back(fmt::format("{}{} is local to {}, CPUs {}", *gpu,
                                           gpu->uuid ? fmt::format(" ({})", *gpu->uuid) : "", home, home.cpus));
  }
  if (!process.slurm_job.empty() || !process.pod.empty()) {
    finding.evidence.push_back("The process belongs to " + process.job());
  }
  finding.fix.steps = {"From the next launch, put this before its command:",
                       command("numactl --cpunodebind={0} --membind={0}", home.nodes)};
  finding.fix.verify = check_again;
  return finding;
}

std::string gpus_of(const Home& home) {
  std::vector<Subject> gpus;
  for (const Gpu* gpu : home.gpus) gpus.push_back(subject_of(*gpu));
  return who(gpus);
}

void add_pinning(const Process& process, const Home& home, Fix& fix) {
  const CpuSet usable = process.granted_cpus.empty() ? home.cpus : home.cpus.within(process.granted_cpus);
  if (!usable.empty()) {
    fix.steps.insert(fix.steps.begin(), fmt::format("Move it now to {}, CPUs {}.", home, usable));
    fix.commands = {command("taskset --all-tasks --cpu-list --pid {} {}", usable, process.pid)};
    fix.disruption = "None: it keeps running. Use sudo if the process is another user's.";
    return;
  }
  // Pinning would be refused.
  const std::string_view remedy =
      !process.slurm_job.empty() ? "Submit the job with --gres-flags=enforce-binding, and check Cores= in gres.conf."
      : !process.pod.empty()     ? "Set the kubelet's topologyManagerPolicy to single-numa-node, and restart the pod."
                                 : "Give its container or service the local CPUs.";
  fix.steps = {
      fmt::format("Its cpuset ({}) holds no local CPU, so it cannot be pinned. {}", process.granted_cpus, remedy)};
  fix.disruption = "The job must be started again.";
}

Outcome cpu(const Context& context) {
  constexpr double least_seconds = 0.05;
  return each_process(context, [&](const Process& process, const Home& home) {
    if (process.allowed_cpus.empty()) {
      return unknown({"some GPU processes cannot be seen in /proc", as_root});
    }
    double total = 0, remote = 0;
    CpuSet used;
    for (const auto& [cpu, seconds] : process.cpu_seconds) {
      used.insert(cpu);
      total += seconds;
      remote += home.cpus.contains(cpu) ? 0 : seconds;
    }
    const bool shut_out = process.allowed_cpus.within(home.cpus).empty();
    if (!shut_out && (remote < least_seconds || remote < context.policy[remote_cpu] * total)) return passed();

    const CpuSet offending = (used.empty() ? process.allowed_cpus : used).without(home.cpus);
    IdSet nodes;
    size_t all_cpus = 0;
    for (const NumaNode& numa : context.node.host.numa) {
      if (!numa.cpus.within(offending).empty()) nodes.insert(numa.id);
      all_cpus += numa.cpus.size();
    }
    // One look at a process that may run anywhere does not show where it spends its time.
    const bool shown = process.watched || process.allowed_cpus.size() < all_cpus;
    Finding finding = misplaced(process, home, shown && leaves_socket(context.node, home, nodes));
    finding.title = fmt::format("{} {} CPUs {}, which are not local to {}", process,
                                used.empty() ? "is confined to" : "ran on", offending, gpus_of(home));
    finding.evidence.insert(
        finding.evidence.begin(),
        used.empty() ? fmt::format("It may use only CPUs {}", process.allowed_cpus)
                     : fmt::format("It ran on CPUs {}; {:.0f}% of its CPU time was on CPUs {}, of NUMA node {}", used,
                                   100 * remote / total, offending, nodes));
    finding.lull = !shut_out && process.last_cpus && process.last_cpus->without(home.cpus).empty();
    add_pinning(process, home, finding.fix);
    return found(finding);
  });
}

Outcome memory(const Context& context) {
  constexpr double gibibyte = 1 << 30, least_bytes = gibibyte / 4;
  return each_process(context, [&](const Process& process, const Home& home) {
    if (process.memory_state == State::failed) {
      return unknown({"a process's memory map took too long to read", "gpuvet check --window 10"});
    }
    if (process.memory_state != State::measured) {
      return unknown({"reading other users' memory placement needs root", as_root});
    }
    double total = 0, remote = 0;
    IdSet nodes;
    for (const NumaNode& numa : context.node.host.numa) {
      const auto bytes = process.memory_bytes.find(numa.id);
      if (numa.cpus.empty() || bytes == process.memory_bytes.end()) continue;  // a node without CPUs is a GPU's memory
      total += bytes->second;
      if (home.nodes.contains(numa.id)) continue;
      remote += bytes->second;
      nodes.insert(numa.id);
    }
    // An even spread is an interleave policy, chosen on purpose.
    if (remote < least_bytes || remote <= (context.policy[remote_memory] + 0.01) * total) return passed();
    Finding finding = misplaced(process, home, leaves_socket(context.node, home, nodes));
    finding.title =
        fmt::format("{} keeps its memory on NUMA node {}, which is not local to {}", process, nodes, gpus_of(home));
    finding.evidence.insert(finding.evidence.begin(), fmt::format("{:.1f} of its {:.1f} GiB are on NUMA node {}",
                                                                  remote / gibibyte, total / gibibyte, nodes));
    finding.fix.steps.insert(finding.fix.steps.begin(),
                             "Move its pages now. Buffers that are pinned for the GPU stay until it restarts.");
    finding.fix.commands = {command("migratepages {} {} {}", process.pid, nodes, home.nodes)};
    finding.fix.disruption = "It pauses while its pages move.";
    return found(finding);
  });
}

}  // namespace

Rules numa_rules() {
  constexpr std::string_view ignores =
      "One NUMA node; unknown affinity; a process that uses GPUs on both nodes; brief strays. Another node of the same "
      "socket is info.";
  return {
      {{"numa.cpu",
        Layer::placement,
        "A GPU process ran on CPUs that are not local to its GPU.",
        ignores,
        {&remote_cpu}},
       cpu},
      {{"numa.memory",
        Layer::placement,
        "A GPU process keeps its memory on a node that is not local to its GPU.",
        ignores,
        {&remote_memory}},
       memory},
  };
}

}  // namespace gpuvet::diagnose
