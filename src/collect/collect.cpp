#include "collect/collect.hpp"

#include <unistd.h>

#include "collect/nvml/child.hpp"
#include "collect/nvml/protocol.hpp"
#include "collect/nvml/session.hpp"
#include "collect/processes.hpp"
#include "collect/sources.hpp"
#include "collect/watch/ports.hpp"
#include "model/text.hpp"
#include "os/child.hpp"
#include "os/time.hpp"
#include "wire/wire.hpp"

namespace gpuvet::collect {
namespace {

// Seconds that a source may take beyond the window. They all run at once.
constexpr double source_limit = 1.6;
constexpr std::string_view rdma_command = "rdma-child";

template <class Sample>
void sample_over(double window, Sample sample) {
  const double start = os::now();
  sample();
  if (window == 0) return;
  os::sleep_until(start + window);
  sample();
}

void sweep_gpus(const Options& options, Node& node, nvml::Session& session) {
  using namespace nvml::part;
  session.await_sweep();
  const double window = session.window_within(options.window), until = os::now() + window;
  watch_processes(options.root, node, until);
  if (window > 0) {
    os::sleep_until(until);
    session.start_sweep(nvml::Parts().set(links).set(link_counters).set(load).set(activity));
    session.await_sweep();
  }
  session.finish();
}

// In a child: a read from a sick adapter sleeps where no signal reaches it, and such a thread would keep us from
// exiting.
std::optional<Node> read_adapters(const Options& options, double deadline) {
  constexpr size_t most_output = size_t{16} << 20;
  if (os::Directory(options.root).list("sys/class/infiniband").empty()) return Node{};
  const auto output =
      os::output_of({os::this_program, std::string(rdma_command), options.root, fmt::format("{:f}", options.window)},
                    deadline, most_output);
  return output && output->ends_with('\n') ? std::optional(wire::decode(*output)) : std::nullopt;
}

int serve_adapters(const os::Directory& root, double window) {
  Node node = find_adapters(root);
  sample_over(node.ports.empty() ? 0 : window, [&] { sample_ports(root, node.ports); });
  return os::write_all(STDOUT_FILENO, wire::encode(node) + '\n') ? 0 : 1;
}

}  // namespace

std::optional<int> run_as_child(const std::vector<std::string>& arguments) {
  if (!arguments.empty() && arguments[0] == nvml::child_command) {
    return nvml::serve({arguments.begin() + 1, arguments.end()});
  }
  if (arguments.size() == 2 && arguments[0] == ports_command) return serve_ports(arguments[1]);
  if (arguments.size() == 3 && arguments[0] == rdma_command) {
    return serve_adapters(os::Directory(arguments[1]), leading_number(arguments[2]).value_or(0));
  }
  return std::nullopt;
}

Node collect(const Options& options) {
  const auto root = std::make_shared<os::Directory>(options.root);
  if (!*root) throw std::runtime_error("--root " + options.root + " is not a directory");
  Node node{.live = true, .time = {Clock::wall, os::wall_time()}};
  const double start = os::now(), deadline = start + options.window + source_limit;
  os::Abandonable<Node> log([path = options.root, start] { return read_kernel_log(path, start + 1); });

  // Before NVML starts: attaching changes what these say of the GPUs.
  find_devices(*root, node);
  read_host(*root, node);
  nvml::Session session(node, nvml::Parts().set(nvml::part::activity, options.window > 0), {options.progress});

  const double window = node.pci.devices.empty() ? 0 : options.window;
  os::Abandonable<PciTree> pci([root, window, devices = node.pci]() mutable {
    sample_over(window, [&] { sample_pci(*root, devices); });
    return std::move(devices);
  });
  os::Abandonable<std::optional<Node>> rdma([options, deadline] { return read_adapters(options, deadline); });
  os::Abandonable<std::vector<Boot>> boots([path = options.root, start, wanted = node.pci.translates_dma()] {
    return wanted ? read_earlier_boots(path, start + 1) : std::vector<Boot>{};
  });
  sweep_gpus(options, node, session);

  std::optional<PciTree> sampled = pci.take(deadline);
  if (!sampled) node.seen.pci = State::failed;
  if (sampled) node.pci = std::move(*sampled);

  std::optional<Node> adapters = rdma.take(deadline).value_or(std::nullopt);
  node.seen.ports = !adapters ? State::failed : root->has("sys/class") ? State::measured : State::unsupported;
  if (adapters) node.ports = std::move(adapters->ports);

  Node logged = log.take(deadline).value_or(Node{.seen = {.log = State::failed}});
  node.seen.log = logged.seen.log;
  node.seen.log_has_gap = logged.seen.log_has_gap;
  node.events = std::move(logged.events);
  node.host.earlier_boots = boots.take(deadline).value_or(std::vector<Boot>{});

  node.host.manages_nvswitches = node.host.manages_nvswitches || (adapters && adapters->host.manages_nvswitches);
  std::string manager;
  read_fabric_manager(options.root, node, manager);
  complete(node);
  return node;
}

}  // namespace gpuvet::collect
