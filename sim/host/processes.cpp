// /proc/PID of each GPU process. It has one thread for each of its `cpus`.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "host/render.hpp"
#include "scenario/text.hpp"

namespace sim {
namespace {

std::string nul_terminated(const std::vector<std::string>& items) {
  std::string text;
  for (const std::string& item : items) text += item + '\0';
  return text;
}

std::string command_name(const Process& process) {
  return std::filesystem::path(split(process.text("command"))[0]).filename().string().substr(0, 15);
}

int local_rank(const Process& process) {
  const std::vector<int> gpus = expand_ranges(process.text("gpus"));
  return gpus.empty() ? 0 : gpus[0];
}

std::vector<std::string> environment(const Process& process) {
  std::vector<std::string> variables = {
      "PATH=/usr/local/bin:/usr/bin", "HF_TOKEN=hunter2", "NCCL_DEBUG=WARN",
      fmt::format("LOCAL_RANK={}", local_rank(process)),
      fmt::format("CUDA_VISIBLE_DEVICES={}", fmt::join(expand_ranges(process.text("gpus")), ","))};
  if (process.is("slurm_job")) variables.push_back(fmt::format("SLURM_JOB_ID={}", process.number("slurm_job")));
  if (!process.text("pod").empty()) variables.emplace_back("KUBERNETES_SERVICE_HOST=10.96.0.1");
  for (const std::string& variable : split(process.text("env"))) {
    const std::string name = variable.substr(0, variable.find('=')) + '=';
    std::erase_if(variables, [&](const std::string& other) { return other.starts_with(name); });
    if (variable.starts_with(name)) variables.push_back(variable);
  }
  return variables;
}

std::string cgroup_of(const Process& process) {
  if (!process.text("cgroup").empty()) return std::string(process.text("cgroup"));
  if (std::string pod(process.text("pod")); !pod.empty()) {
    replace_all(pod, "-", "_");
    return fmt::format(
        "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{}.slice/cri-containerd-{:e>64}.scope", pod,
        process.number("pid"));
  }
  if (process.is("slurm_job")) {
    return fmt::format("/system.slice/slurmstepd.scope/job_{}/step_0/user/task_{}", process.number("slurm_job"),
                       local_rank(process));
  }
  return fmt::format("/user.slice/user-{}.slice/session-{}.scope", process.count("uid", 0), process.number("pid"));
}

std::string numa_maps(const Process& process) {
  std::string text;
  for (int node = 0; const long mib : split_numbers(process.text("memory_mib"))) {
    if (mib > 0) {
      text +=
          fmt::format("7f{0:02x}00000000 default anon={1} dirty={1} N{0}={1} kernelpagesize_kB=4\n", node, mib * 256);
    }
    ++node;
  }
  return text;
}

struct Task {
  int id;
  int cpu;
  std::size_t threads_counted;  // The process's own stat sums the time of all its threads.
};

void render_task(const Machine& machine, const Process& process, const std::string& folder, Task task, Tree& tree) {
  const std::string name = command_name(process);
  const std::size_t threads = expand_ranges(process.text("cpus")).size();
  const Cell& cpu_seconds = process["cpu_seconds"];
  const char* state = cpu_seconds.rate > 0 ? "R (running)" : "S (sleeping)";
  tree.line(folder + "/comm", name);
  tree.line(folder + "/status",
            fmt::format("Name:\t{}\nState:\t{}\nTgid:\t{}\nPid:\t{}\nPPid:\t1\nUid:\t{}\n"
                        "Threads:\t{}\nCpus_allowed_list:\t{}\nMems_allowed_list:\t0-{}",
                        name, state, process.number("pid"), task.id,
                        fmt::format("{0}\t{0}\t{0}\t{0}", process.count("uid", 0)), threads,
                        process.text("allowed_cpus"), std::max(0, numa_node_count(machine.host) - 1)));
  const int pid = process.number("pid");
  tree.changing(folder + "/stat", cpu_seconds.rate > 0, [=, &cpu_seconds](double seconds) {
    const auto ticks = static_cast<std::uint64_t>(cpu_seconds.at(seconds) * 100) * task.threads_counted;
    return fmt::format(
        "{0} ({1}) {2} 1 {3} {3} 0 -1 4194304 91250 0 12 0 {4} 140 0 0 20 0 {5} 0 {6} 68719476736 3145728 "
        "18446744073709551615 0 0 0 0 0 0 0 0 0 0 0 0 17 {7} 0 0 0 0 0 0 0 0 0 0 0 0 0\n",
        task.id, name, state[0], pid, ticks, threads, 3000 + pid % 997, task.cpu);
  });
}

void render_process(const Machine& machine, const Process& process, Tree& tree) {
  const int pid = process.number("pid");
  const std::string folder = fmt::format("proc/{}", pid), cgroup = cgroup_of(process);
  tree.file(folder + "/cmdline", nul_terminated(split(process.text("command"))));
  tree.file(folder + "/environ", nul_terminated(environment(process))).mode = root_only_mode(machine);
  tree.file(folder + "/numa_maps", numa_maps(process)).mode = root_only_mode(machine);
  tree.line(folder + "/cgroup", "0::" + cgroup);
  const std::string cpuset = tree.resolve("sys/fs/cgroup/" + cgroup + "/cpuset.cpus.effective");
  if (!cpuset.empty()) tree.line(cpuset, process.text("cpuset"));

  const std::vector<int> cpus = expand_ranges(process.text("cpus"));
  render_task(machine, process, folder, {pid, cpus.at(0), cpus.size()}, tree);
  for (int id = pid; const int cpu : cpus) {
    render_task(machine, process, fmt::format("{}/task/{}", folder, id), {id, cpu, 1}, tree);
    ++id;
  }
}

}  // namespace

void render_processes(const Machine& machine, Tree& tree) {
  if (!machine.host.is("host_pids")) return;
  for (const Process& process : machine.processes) {
    if (process.is("running")) render_process(machine, process, tree);
  }
}

}  // namespace sim
