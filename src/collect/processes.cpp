#include "collect/processes.hpp"

#include <unistd.h>

#include "collect/process_identity.hpp"
#include "collect/sources.hpp"
#include "model/text.hpp"
#include "os/time.hpp"

namespace gpuvet::collect {
namespace {

CpuSet granted_cpus(const std::string& root, std::string_view cgroup) {
  const os::Directory groups(root + "/sys/fs/cgroup");
  for (const std::string_view line : split(cgroup, '\n')) {
    const bool unified = line.starts_with("0::");
    if (!unified && !contains(line, ":cpuset:")) continue;
    // A group without the cpuset controller has its parent's CPUs.
    for (std::string path(after(after(line, ":"), ":")); !path.empty(); path.erase(path.rfind('/'))) {
      const std::string list =
          groups.line(unified ? "." + path + "/cpuset.cpus.effective" : "cpuset" + path + "/cpuset.effective_cpus");
      if (!list.empty() || !path.starts_with('/')) return CpuSet::parse(list).value_or(CpuSet{});
    }
  }
  return {};
}

Process watch_cpus(const std::shared_ptr<os::Directory>& files, double until) {
  constexpr int looks = 10;
  const double start = os::now();
  Process process{.program = files->line("comm"), .watched = until > start};
  Threads threads(files);
  const std::map<int, double> since_start = threads.look(true);
  process.allowed_cpus = threads.allowed_cpus();
  if (!process.watched) process.cpu_seconds = since_start;
  for (int look = 1; process.watched && look <= looks; ++look) {
    os::sleep_until(start + (until - start) * look / looks);
    for (const auto& [cpu, seconds] : threads.look(true)) process.cpu_seconds[cpu] += seconds;
  }
  return process;
}

}  // namespace

std::map<int, double> Threads::look(bool at_all) {
  constexpr size_t user_time = 11, system_time = 12, last_cpu = 36;  // counted from after the name
  constexpr int looks_until_idle = 30;
  static const double tick = 1.0 / static_cast<double>(::sysconf(_SC_CLK_TCK));
  const bool first = threads_.empty();
  for (const std::string& id : at_all ? files_->list("task") : std::vector<std::string>()) threads_.try_emplace(id);

  std::map<int, double> seconds;
  for (auto entry = threads_.begin(); entry != threads_.end();) {
    auto& [id, thread] = *entry++;
    if (!at_all && !thread.kept) continue;
    const std::string stat =
        (thread.kept ? thread.kept->read_at("stat", 0, 1024) : files_->read_at("task/" + id + "/stat", 0, 1024)).text;
    const auto fields = words(std::string_view(stat).substr(stat.rfind(')') + 1));
    if (fields.size() <= last_cpu) {
      threads_.erase(std::prev(entry));
      continue;
    }
    const double ticks =
        leading_number(fields[user_time]).value_or(0) + leading_number(fields[system_time]).value_or(0);
    const double ran = ticks - thread.ticks.value_or(first ? 0 : ticks);
    if (ran > 0) seconds[parse_integer(fields[last_cpu]).value_or(0)] += ran * tick;
    thread.idle_looks = ticks > thread.ticks.value_or(0) ? 0 : thread.idle_looks + 1;
    thread.ticks = ticks;
    if (thread.idle_looks == 0 && !thread.kept) thread.kept.emplace(*files_, "task/" + id).keep_files_open();
    if (thread.idle_looks > looks_until_idle) thread.kept.reset();
  }
  return seconds;
}

CpuSet Threads::allowed_cpus() {
  CpuSet all;
  for (auto& [id, thread] : threads_) {
    if (thread.kept || thread.allowed.empty()) {
      thread.allowed =
          before(after(files_->read_at("task/" + id + "/status", 0, 16384).text, "Cpus_allowed_list:"), "\n");
    }
  }
  std::vector<std::string_view> lists;
  for (const auto& [id, thread] : threads_) add_once(lists, thread.allowed);
  for (const std::string_view list : lists) all.insert(CpuSet::parse(list).value_or(CpuSet{}));
  return all;
}

Process read_memory(const os::Directory& files) {
  const os::Contents maps = files.read("numa_maps", size_t{32} << 20);
  Process process{.memory_state = state_of(maps)};
  for (const std::string_view line : split(maps.text, '\n')) {
    // Libraries and data files lie wherever the page cache first read them.
    if (contains(line, " file=") && !contains(line, " anon=") && !contains(line, " dirty=")) continue;
    const double page = leading_number(after(line, "kernelpagesize_kB=")).value_or(4) * 1024;
    for (const std::string_view word : words(line)) {
      const auto numa = word.starts_with('N') ? parse_integer(before(word.substr(1), "=")) : std::nullopt;
      if (numa) process.memory_bytes[*numa] += leading_number(after(word, "=")).value_or(0) * page;
    }
  }
  return process;
}

Process read_identity(const std::string& root, const os::Directory& files) {
  const os::Contents environment = files.read("environ");
  const std::string cgroup = files.read("cgroup").text;
  Process process{.granted_cpus = granted_cpus(root, cgroup), .environment_state = state_of(environment)};
  read_cmdline(files.read_at("cmdline", 0, 4096).text, process);
  read_environ(environment.text, process);
  read_cgroup(cgroup, process);
  const std::string limits = files.read("limits").text;
  if (const auto limit = words(after(limits, "Max locked memory")); !limit.empty()) {
    process.locked_memory = {leading_number(limit[0]).value_or(Allowance::unlimited)};
  }
  if (const auto space = files.space("root/dev/shm")) process.shared_memory = {space->first, space->second};
  const std::string status = files.read("status").text;
  process.parent = parse_integer(trim(before(after(status, "\nPPid:"), "\n"))).value_or(0);
  if (const auto users = words(before(after(status, "\nUid:"), "\n")); !users.empty()) {
    process.user = parse_integer<uint32_t>(users[0]);
  }
  return process;
}

void watch_processes(const std::string& root, Node& node, double until) {
  // Reading a process's memory, command line included, waits on a lock that a hung driver can hold for ever.
  // Walking a large process's pages takes long, and is pointless on one NUMA node.
  struct Reads {
    os::Abandonable<Process> identity, cpus, memory;
  };
  const bool several_nodes = node.host.cpu_nodes() > 1;
  const double deadline = std::max(until + 0.1, os::now() + 0.5);
  std::vector<Reads> reads;
  for (const Process& process : node.processes) {
    const auto files = std::make_shared<os::Directory>(fmt::format("{}/proc/{}", root, process.pid));
    reads.push_back({os::Abandonable<Process>([=] { return read_identity(root, *files); }),
                     os::Abandonable<Process>([=] { return watch_cpus(files, until); }),
                     os::Abandonable<Process>([=] { return several_nodes ? read_memory(*files) : Process{}; })});
  }
  for (size_t i = 0; i < reads.size(); ++i) {
    Process found = reads[i].identity.take(deadline).value_or(Process{.environment_state = State::failed});
    Process cpus = reads[i].cpus.take(deadline).value_or(Process{});
    Process memory = reads[i].memory.take(deadline).value_or(Process{.memory_state = State::failed});
    found.pid = node.processes[i].pid;
    found.gpus = node.processes[i].gpus;
    if (found.program.empty()) found.program = before(cpus.program, " ");
    found.allowed_cpus = std::move(cpus.allowed_cpus);
    found.cpu_seconds = std::move(cpus.cpu_seconds);
    found.watched = cpus.watched;
    found.memory_state = memory.memory_state;
    found.memory_bytes = std::move(memory.memory_bytes);
    node.processes[i] = std::move(found);
  }
}

}  // namespace gpuvet::collect
