#include "diagnose/jobs.hpp"

#include "diagnose/fixes.hpp"
#include "diagnose/gaps.hpp"
#include "diagnose/pcie_paths.hpp"

namespace gpuvet::diagnose {
namespace {

Span span_of(const Job& job) {
  const auto number = [&](const char* name) {
    return job.setting(name) ? parse_integer(job.setting(name)->value) : std::nullopt;
  };
  const auto world = number("WORLD_SIZE") ? number("WORLD_SIZE") : number("OMPI_COMM_WORLD_SIZE");
  const auto local = number("LOCAL_WORLD_SIZE");
  if (world && local) return world == local ? Span::one_node : Span::nodes;
  if (const auto nodes = number("SLURM_JOB_NUM_NODES")) return nodes == 1 ? Span::one_node : Span::nodes;
  if (!world || (job.processes.empty() && world != 1)) return Span::unknown;
  return *world <= std::max<ptrdiff_t>(std::ssize(job.processes), 1) ? Span::one_node : Span::nodes;
}

Job saved_job(const Node& node) {
  constexpr int most_on_a_node = 16;
  const Nccl& nccl = node.nccl;
  Job job{.subject = named("the job"),
          .settings = node.settings,
          .locked_memory = node.host.locked_memory,
          .shared_memory = node.host.shared_memory};
  const auto leaves_node = [](const Connection& each) { return each.transport == Transport::net && !each.peer; };
  const bool outgrows = nccl.most_ranks > (node.driver.gpu_count  ? *node.driver.gpu_count
                                           : nccl.gpus.size() > 8 ? most_on_a_node
                                                                  : 8);
  if (nccl.most_nodes > 0) {
    job.span = nccl.most_nodes == 1 ? Span::one_node : Span::nodes;
  } else {
    job.span = outgrows || std::ranges::any_of(nccl.connections, leaves_node) ? Span::nodes : span_of(job);
  }
  for (const GpuRef& gpu : nccl.gpus) job.gpus.insert(node.gpu(gpu) ? node.gpu(gpu)->index.value_or(-1) : -1);
  return job;
}

bool has_saved_job(const Node& node) {
  return node.nccl.logged || !node.notices.empty() || !node.collectives.empty() ||
         (!node.live && !node.settings.empty()) || node.host.locked_memory || node.host.shared_memory;
}

}  // namespace

const Setting* Job::setting(std::string_view name) const {
  const auto known = std::ranges::find(settings, name, &Setting::name);
  return known == settings.end() ? nullptr : &*known;
}

const Setting* Job::set_to(std::string_view name, std::string_view values) const {
  // Saved output may hold several runs, of which some were experiments.
  const auto fits = [&](const Setting& each) { return each.name != name || has(words(values), lower(each.value)); };
  const Setting* first = setting(name);
  return first && (processes.empty() ? std::ranges::all_of(settings, fits) : fits(*first)) ? first : nullptr;
}

std::vector<Job> jobs_of(const Node& node) {
  std::map<std::string, Job> live;
  for (const Process& process : node.processes) {
    if (process.environment_state != State::measured) continue;
    Job& job = live.try_emplace(process.job(), Job{.subject = personal(process.job()),
                                                   .locked_memory = process.locked_memory,
                                                   .shared_memory = process.shared_memory})
                   .first->second;
    job.processes.push_back(&process);
    job.gpus.insert(process.gpus);
    for (const auto& [name, value] : process.environment) {
      if (!job.setting(name)) job.settings.push_back({name, value});
    }
  }
  std::vector<Job> jobs;
  for (auto& [name, job] : live) {
    job.settings.insert(job.settings.end(), node.settings.begin(), node.settings.end());
    job.span = span_of(job);
    if (job.gpus.size() > 1 || job.span != Span::one_node) jobs.push_back(std::move(job));
  }
  if (has_saved_job(node)) jobs.push_back(saved_job(node));
  return jobs;
}

Outcome without_nccl_log(const Context& context) {
  return context.node.live ? not_applicable("it reads NCCL's output, which gpuvet explain takes")
                           : unknown({context.node.nccl.logged ? "NCCL's log in the input does not show it"
                                                               : "NCCL's log is not in the input",
                                      log_nccl});
}

Outcome each_job(const Context& context, Outcome (*judge)(const Job&, const Context&)) {
  const Node& node = context.node;
  Outcome outcome;
  for (const Job& job : *context.jobs) outcome += judge(job, context);
  if (!node.live) return context.jobs->empty() ? without_nccl_log(context) : outcome;
  if (auto missing = context.jobs->empty() ? without_processes(context) : std::nullopt) return *missing;
  if (std::ranges::any_of(node.processes,
                          [](const Process& process) { return process.environment_state != State::measured; })) {
    outcome += unknown({"reading other users' NCCL settings needs root", as_root});
  }
  return outcome + not_applicable("no job uses several GPUs");
}

std::string quote(const Setting& setting) {
  return cite(fmt::format("{}={}", setting.name, setting.value), setting.source);
}

Fix unset(const char* name, const Setting& setting) {
  // NCCL logs a value from nccl.conf as if the environment had it.
  const bool in_file = setting.source.path.ends_with("nccl.conf");
  return {.steps = {fmt::format("Remove {} from {}, and start the job again.", name,
                                in_file ? "nccl.conf" : "the job's environment, and from nccl.conf if it is there")},
          .commands = {fmt::format("unset {}", name), fmt::format("grep -ns {} /etc/nccl.conf ~/.nccl.conf", name)},
          .disruption = restart_job};
}

std::optional<std::string> rdma_evidence(const Node& node) {
  for (const Port& port : node.ports) {
    if (may_serve_gpus(node, port)) return cite(fmt::format("{} is active", port), port.source);
  }
  const Nccl& nccl = node.nccl;
  for (const std::string& name : nccl.socket_interfaces) {
    if (name.starts_with("ib")) {
      return cite(fmt::format("Its sockets use {}, which is an InfiniBand port", name), nccl.interfaces_source);
    }
  }
  if (!nccl.nets.empty()) return cite(fmt::format("NCCL's topology has {}", nccl.nets[0].name), nccl.nets[0].source);
  if (!nccl.rdma_devices.empty()) return fmt::format("NCCL found {}", listed(nccl.rdma_devices, 4));
  if (!node.ports.empty()) return std::nullopt;
  // These show an adapter, though not whether it is cabled.
  if (!node.nics.empty()) return fmt::format("The topology matrix has {}", node.nics[0].nic);
  return std::nullopt;
}

std::optional<std::string> nvlink_evidence(const Node& node, const Gpu& a, const Gpu& b) {
  const Pair* pair = a.index && b.index ? node.pair(*a.index, *b.index) : nullptr;
  if (!pair || pair->route.nvlinks == 0) return std::nullopt;
  return cite(fmt::format("{} to {} is {}", a, b, pair->route), pair->source);
}

std::optional<std::string> nvlink_evidence(const Node& node, const IdSet& gpus) {
  for (const Pair& pair : node.pairs) {
    const bool in_use = gpus.empty() || (gpus.contains(pair.a) && gpus.contains(pair.b));
    if (in_use && pair.route.nvlinks > 0) return nvlink_evidence(node, *node.gpu(pair.a), *node.gpu(pair.b));
  }
  if (std::ranges::any_of(node.pairs, [](const Pair& pair) { return pair.route.known() && !pair.pcie_only; })) {
    return std::nullopt;
  }
  std::vector<Gpu> models = node.gpus.size() > 1 ? node.gpus : std::vector<Gpu>{};
  for (const Collective& run : node.collectives) models.push_back({.model = run.ranks > run.nodes ? run.model : ""});
  for (const Gpu& gpu : models) {
    if (gpu.links_up() > 0) return cite(fmt::format("{} has active NVLinks", gpu), gpu.source);
    if (platform_of(gpu).attachment == Attachment::board) {
      return fmt::format("{} GPUs are joined by NVLink", platform_of(gpu).model);
    }
  }
  return std::nullopt;
}

bool allowed_by(std::string_view filter, const Port& port) {
  const bool excludes = filter.starts_with('^');
  filter.remove_prefix(excludes ? 1 : 0);
  const bool exact = filter.starts_with('=');
  filter.remove_prefix(exact ? 1 : 0);
  const auto matches = [&](std::string_view entry) {
    const std::string_view name = before(entry, ":");
    return (exact ? port.adapter.name() == name : port.adapter.name().starts_with(name)) &&
           parse_integer(before(after(entry, ":"), ":")).value_or(port.number) == port.number;
  };
  return filter.empty() || std::ranges::any_of(split(filter, ','), matches) != excludes;
}

bool may_count_otherwise(const Node& node) {
  int highest = -1;
  for (const Connection& each : node.nccl.connections) highest = std::max(highest, each.gpu.index.value_or(-1));
  const bool by_number = std::ranges::any_of(node.gpus, [](const Gpu& gpu) { return !gpu.pci; });
  return by_number && node.gpu(0) && node.gpu(0)->pci && std::ssize(node.nccl.gpus) == highest + 1;
}

bool is_rdma(const Connection& connection) {
  return connection.transport == Transport::net && !contains(connection.network, "Socket");
}

const Source* socket_use(const Nccl& nccl) {
  const auto sends = std::ranges::find(nccl.connections, "Socket", &Connection::network);
  if (sends != nccl.connections.end()) return &sends->source;
  if (nccl.provider == "tcp" || nccl.provider.starts_with("tcp;") || nccl.provider == "sockets") {
    return &nccl.interfaces_source;
  }
  if (nccl.network == "Socket") return &nccl.network_source;
  // An excerpt may stop before the choice, but NCCL opens sockets only when nothing better works.
  return nccl.network.empty() && nccl.rdma_devices.empty() && !nccl.socket_interfaces.empty() ? &nccl.interfaces_source
                                                                                              : nullptr;
}

}  // namespace gpuvet::diagnose
