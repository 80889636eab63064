#include "collect/copy.hpp"

#include "collect/sources.hpp"
#include "model/text.hpp"

namespace gpuvet::collect {
namespace {

// Reading some of the others from a real /sys would block, or reach into a device.
bool is_wanted(std::string_view place) {
  static const std::vector<std::string_view> names = words(
      "class vendor device config numa_node type current_link_speed current_link_width max_link_speed max_link_width "
      "aer_dev_correctable aer_dev_nonfatal aer_dev_fatal board_id fw_ver sys_image_guid hca_type link_layer state "
      "phys_state rate "
      "sm_lid ifindex cpulist meminfo distance physical_package_id sys_vendor product_name version initstate");
  return place.starts_with("/proc/") || has(names, base_name(place)) || contains(place, "counters/");
}

// A copy does not say when it was made.
template <Scope scope>
void mark_saved(Window<scope>& window, const std::string& path) {
  for (Sample<scope>& sample : window.samples) std::tie(sample.time, sample.path) = std::pair(Moment{}, path);
}

void read_gpus(const os::Directory& root, Node& node) {
  const os::Directory gpus(root, "proc/driver/nvidia/gpus");
  for (const std::string& name : gpus.list()) {
    if (!PciAddress::parse(name) || node.gpus.size() == most_gpus) continue;
    const std::string facts = gpus.read(name + "/information").text;
    const auto field = [](std::string_view text, std::string_view key) { return trim(before(after(text, key), "\n")); };
    node.gpus.push_back({.uuid = GpuUuid::parse(field(facts, "GPU UUID:")),
                         .pci = PciAddress::parse(name),
                         .model = std::string(field(facts, "Model:")),
                         .own_numa_node = parse_integer(field(gpus.read(name + "/numa_status").text, "Node:"))});
  }
}

}  // namespace

std::optional<CopiedFile> as_copied(std::string_view path) {
  constexpr std::string_view starts[] = {
      "/sys/class/",       "/sys/bus/",      "/sys/devices/", "/sys/module/", "/sys/kernel/",
      "/sys/fs/",          "/sys/firmware/", "/sys/dev/",     "/sys/block/",  "/proc/driver/nvidia",
      "/proc/sys/kernel/", "/proc/cpuinfo",  "/proc/uptime",  "/proc/cmdline"};
  const std::string rooted = fmt::format("/{}", path);
  for (const std::string_view start : starts) {
    const size_t at = rooted.find(start);
    if (at != std::string::npos) {
      return CopiedFile{std::string(path.substr(0, at)), rooted.substr(at), is_wanted(rooted.substr(at))};
    }
  }
  // cp -r /sys/class/infiniband/ .
  const size_t at = rooted.find("/infiniband/");
  const std::string place = at == std::string::npos ? "" : "/sys/class" + rooted.substr(at);
  if (place.empty() || !(contains(place, "/ports/") || is_wanted(place))) return std::nullopt;
  return CopiedFile{std::string(path.substr(0, at)), place, is_wanted(place)};
}

std::optional<Node> read_copy(const os::FileTree& files, const std::string& path) {
  const os::Directory root(files);
  Node node = find_adapters(root);
  const bool manages_nvswitches = node.host.manages_nvswitches;
  find_devices(root, node);
  node.seen.pci = State::not_seen;  // a copy may hold only some devices
  read_host(root, node);
  node.host.manages_nvswitches = node.host.manages_nvswitches || manages_nvswitches;
  read_gpus(root, node);
  sample_pci(root, node.pci);
  sample_ports(root, node.ports);
  for (PciDevice& device : node.pci.devices) mark_saved(device.signals, device.source.path = path);
  for (Port& port : node.ports) mark_saved(port.signals, port.source.path = path);
  if (node.host.boot) node.host.boot->source.path = path + "/proc/cmdline";
  const bool is_empty = node.ports.empty() && node.pci.devices.empty() && node.gpus.empty() && node.host.numa.empty() &&
                        !node.host.boot && node.driver.version.empty();
  return is_empty ? std::nullopt : std::optional(std::move(node));
}

}  // namespace gpuvet::collect
