#include "collect/sources.hpp"
#include "model/text.hpp"

namespace gpuvet::collect {
namespace {

std::string_view field(std::string_view text, std::string_view name) {
  return trim(before(after(after(text, name), ":"), "\n"));
}

void read_processor(const os::Directory& root, Host& host) {
  // The first processor's block: the whole file makes the kernel visit every CPU.
  const std::string cpuinfo = root.read_at("proc/cpuinfo", 0, 4096).text;
  host.cpu = cpu_vendor(cpuinfo);

  host.product = trim(root.line("sys/class/dmi/id/sys_vendor") + " " + root.line("sys/class/dmi/id/product_name"));
  // Arm has no CPU flag for it, and some hypervisors hide x86's.
  constexpr std::string_view hypervisors[] = {"QEMU",
                                              "KVM",
                                              "VMware",
                                              "Virtual Machine",
                                              "Xen",
                                              "OpenStack",
                                              "Amazon EC2",
                                              "Google Compute Engine",
                                              "Cloud Hypervisor"};
  const bool named = std::ranges::any_of(hypervisors, [&](auto name) { return contains(host.product, name); });
  const bool guest = has(words(field(cpuinfo, "flags")), "hypervisor") || (named && !contains(host.product, "metal"));
  if (guest || !cpuinfo.empty()) host.machine = guest ? Machine::vm : Machine::bare_metal;
}

void read_confinement(const os::Directory& root, Host& host) {
  constexpr std::string_view first_pid_namespace = "pid:[4026531836]";
  const std::string pid_namespace = root.link("proc/self/ns/pid"), mounts = root.read("proc/self/mountinfo").text;
  const std::string cgroup = root.read("proc/self/cgroup").text;
  const bool own_pids = !pid_namespace.empty() && pid_namespace != first_pid_namespace;
  host.container = own_pids || root.has(".dockerenv") || root.has("run/.containerenv") || root.has(".singularity.d") ||
                   contains(cgroup, "kubepods") || contains(mounts, "/nvidiactl /dev/nvidiactl");
  host.sees_all_processes = !own_pids && root.has("proc/1/comm");  // `hidepid` hides the first

  const auto forbidden = [&](const std::string& name) {
    return name.starts_with("nvidia") && parse_integer(std::string_view(name).substr(6)) && root.forbids("dev/" + name);
  };
  host.devices_restricted =
      contains(cgroup, "slurmstepd") || contains(cgroup, "/job_") || std::ranges::any_of(root.list("dev"), forbidden);
}

void read_numa(const os::Directory& root, Node& node) {
  const os::Directory nodes(root, "sys/devices/system/node");
  for (const std::string& name : nodes.list()) {
    const auto id = name.starts_with("node") ? parse_integer(std::string_view(name).substr(4)) : std::nullopt;
    if (!id) continue;
    NumaNode numa{.id = *id, .cpus = IdSet::parse(nodes.line(name + "/cpulist")).value_or(IdSet{})};
    const auto kibibytes = leading_number(field(nodes.read_at(name + "/meminfo", 0, 256).text, "MemTotal"));
    if (kibibytes) numa.memory_bytes = *kibibytes * 1024;
    const std::string distances = nodes.line(name + "/distance");
    for (const std::string_view distance : words(distances)) {
      numa.distances.push_back(parse_integer(distance).value_or(0));
    }
    if (!numa.cpus.empty()) {
      numa.socket = parse_integer(
          root.line(fmt::format("sys/devices/system/cpu/cpu{}/topology/physical_package_id", *numa.cpus.begin())));
    }
    node.host.numa.push_back(std::move(numa));
  }
  node.seen.numa = node.host.numa.empty() ? State::unsupported : State::measured;
}

// Not /proc/driver/nvidia/gpus: reading there takes the driver's lock, and can hang.
void read_module(const os::Directory& root, Node& node) {
  const std::string banner = root.line("proc/driver/nvidia/version");
  node.driver.version = root.line("sys/module/nvidia/version");
  for (const std::string_view word : words(banner)) {
    if (node.driver.version.empty() && contains(word, ".") && leading_number(word)) node.driver.version = word;
  }
  if (!banner.empty()) node.driver.open_module = contains(banner, "Open Kernel Module");
  if (!node.driver.version.empty() || root.has("sys/module")) node.driver.loaded = !node.driver.version.empty();
  node.driver.nvlink_disabled = field(root.read("proc/driver/nvidia/params").text, "NvLinkDisable") == "1";

  // The driver sets up a GPU's interrupts for its first client, and takes them down after its last.
  const auto gpus = node.pci.with_role(PciRole::gpu);
  const bool cold = std::ranges::any_of(gpus, [](auto* gpu) { return gpu->driver == "nvidia" && !gpu->initialised; });
  node.driver.first_attach = (cold || gpus.empty()) && !root.has("run/nvidia-persistenced/socket");
}

void read_gpudirect(const os::Directory& root, Node& node) {
  Host& host = node.host;
  if (root.has("sys/module")) {
    host.peermem = root.has("sys/module/nvidia_peermem") || root.has("sys/module/nv_peer_mem") ||
                   root.has("sys/kernel/mm/memory_peers/nv_mem") || root.has("sys/kernel/mm/memory_peers/nv_mem_nc");
    host.gdrdrv = root.has("sys/module/gdrdrv");
  }
  // DMA-BUF needs the open module and Linux 5.12. Older kernels may have it backported, so they stay unknown.
  const auto version = split(host.kernel, '.');
  const bool recent = version.size() > 1 && std::pair(leading_number(version[0]).value_or(0),
                                                      leading_number(version[1]).value_or(0)) >= std::pair(5.0, 12.0);
  if (node.driver.open_module == false || recent) host.dmabuf = node.driver.open_module;
}

// NCCL trims nothing in it.
void read_nccl_conf(const os::Directory& root, Node& node) {
  const std::string text = root.read("etc/nccl.conf", 65536).text;
  uint64_t number = 0;
  for (const std::string_view line : split(text, '\n')) {
    const Source source{"/etc/nccl.conf", ++number};
    const std::string_view name = before(line, "=");
    if (is_kept_variable(name)) node.settings.push_back({std::string(name), std::string(after(line, "=")), source});
  }
}

Distribution distribution_of(std::string_view os_release) {
  for (const std::string_view line : split(os_release, '\n')) {
    if (!line.starts_with("ID")) continue;
    if (contains(line, "debian") || contains(line, "ubuntu")) return Distribution::debian;
    if (contains(line, "rhel") || contains(line, "fedora")) return Distribution::redhat;
  }
  return Distribution::other;
}

}  // namespace

// systemd says so to whoever tries to log in.
bool is_going_down(const os::Directory& root) { return contains(root.line("run/nologin"), "going down"); }

void read_host(const os::Directory& root, Node& node) {
  Host& host = node.host;
  node.name = root.line("proc/sys/kernel/hostname");
  host.kernel = root.line("proc/sys/kernel/osrelease");
  host.boot_id = root.line("proc/sys/kernel/random/boot_id");
  host.uptime = leading_number(root.line("proc/uptime"));
  if (const os::Contents flags = root.read("proc/cmdline")) host.boot = Boot::parse(flags.text);
  host.going_down = is_going_down(root);
  host.manages_nvswitches = !root.list("proc/driver/nvidia-nvswitch/devices").empty();
  read_processor(root, host);
  read_confinement(root, host);
  if (!host.container) host.distribution = distribution_of(root.read("etc/os-release").text);
  read_numa(root, node);
  read_module(root, node);
  read_gpudirect(root, node);
  read_nccl_conf(root, node);
}

void read_fabric_manager(const std::string& root, Node& node, std::string& pid) {
  if (!node.host.manages_nvswitches) return;
  const os::Directory files(root), proc(files, "proc");
  const auto is_manager = [&](const std::string& candidate) {
    // The kernel keeps 15 characters.
    const bool found = parse_integer(candidate) && proc.line(candidate + "/comm") == "nv-fabricmanage";
    if (found) pid = candidate;
    return found;
  };
  if (is_manager(pid) || is_manager(files.line("run/nvidia-fabricmanager/nv-fabricmanager.pid")) ||
      std::ranges::any_of(proc.list(), is_manager)) {
    node.host.fabric_manager_running = true;
  } else if (node.host.sees_all_processes) {
    node.host.fabric_manager_running = false;
    std::ranges::move(read_fabric_manager_log(root), std::back_inserter(node.events));
  }
}

}  // namespace gpuvet::collect
