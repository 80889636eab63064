#include <cstring>

#include "collect/sources.hpp"
#include "model/text.hpp"
#include "os/time.hpp"

namespace gpuvet::collect {
namespace {

constexpr const char* devices_path = "sys/bus/pci/devices";

std::optional<PciRole> role_of(const os::Directory& devices, const std::string& name) {
  const std::string kind = devices.line(name + "/class").substr(0, 6);
  if (kind.starts_with("0x02") || kind == "0x0c06") {
    return devices.has(name + "/infiniband") ? std::optional(PciRole::nic) : std::nullopt;
  }
  if (kind != "0x0300" && kind != "0x0302" && kind != "0x0680") return std::nullopt;
  if (devices.line(name + "/vendor") != "0x10de") return std::nullopt;
  return kind == "0x0680" ? PciRole::nvswitch : PciRole::gpu;
}

IommuMode iommu_mode(const os::Directory& device) {
  const std::string type = device.line("iommu_group/type");
  if (type == "identity") return IommuMode::passthrough;
  if (type == "DMA" || type == "DMA-FQ") return IommuMode::translated;
  return device.has("iommu_group") ? IommuMode::other : IommuMode::none;
}

void describe(const os::Directory& files, PciDevice& device) {
  device.device_id = parse_integer<uint16_t>(files.line("device"), 16).value_or(0);
  device.driver = base_name(files.link("driver"));
  if (const auto numa = parse_integer(files.line("numa_node")); numa >= 0) device.numa_node = numa;
  device.iommu = iommu_mode(files);
  device.virtual_function = files.has("physfn");
  device.initialised = files.has("msi_irqs");
}

// Its link is "../../../devices/pci0000:16/0000:16:01.0/0000:17:00.0".
void add_with_bridges(const os::Directory& devices, const std::string& name, PciRole role,
                      std::map<PciAddress, PciDevice>& found) {
  const std::string link = devices.link(name);
  const std::string path = link.empty() ? name : link;
  std::string_view root_complex;
  std::optional<PciAddress> parent;
  for (const std::string_view part : split(path, '/')) {
    if (part.starts_with("pci") && !parent) root_complex = part;
    const auto address = PciAddress::parse(part);
    if (!address) continue;
    found.try_emplace(*address,
                      PciDevice{.address = *address, .parent = parent, .root_complex = std::string(root_complex)});
    parent = address;
  }
  if (!parent) return;
  found[*parent].role = role;
  describe(os::Directory(devices, name), found[*parent]);
}

std::optional<uint32_t> config_word(const os::Directory& device, size_t offset) {
  const std::string bytes = device.read_at("config", offset, 4).text;
  uint32_t word = 0;
  if (bytes.size() < sizeof(word)) return std::nullopt;
  std::memcpy(&word, bytes.data(), sizeof(word));
  return word;
}

// Word by word: the kernel fetches each one from the device.
Reading acs_control(const os::Directory& device) {
  constexpr size_t first_capability = 0x100, most_capabilities = 64;
  constexpr uint32_t acs = 0x000d;
  size_t offset = first_capability;
  for (size_t seen = 0; offset >= first_capability && seen < most_capabilities; ++seen) {
    const auto header = config_word(device, offset);
    // Without root the file ends at 64 bytes; for a conventional PCI device, at 256.
    if (!header) return config_word(device, 64) ? State::unsupported : State::denied;
    if (*header == UINT32_MAX) break;
    if ((*header & 0xffff) == acs) {
      const auto registers = config_word(device, offset + 4);
      return registers ? Reading(*registers >> 16) : Reading(State::failed);
    }
    offset = *header >> 20 & ~3U;
  }
  return State::unsupported;
}

Reading aer_total(const os::Directory& device, std::string_view file) {
  const os::Contents contents = device.read_at(file, 0, 4096);
  const auto total = leading_number(after(after(contents.text, "TOTAL_ERR_"), " "));
  return total ? Reading(*total) : Reading(contents ? State::failed : state_of(contents));
}

}  // namespace

void find_devices(const os::Directory& root, Node& node) {
  const os::Directory devices(root, devices_path);
  const std::vector<std::string> names = devices.list();
  std::map<PciAddress, PciDevice> found;
  for (const std::string& name : names) {
    if (const auto role = role_of(devices, name)) add_with_bridges(devices, name, *role, found);
  }
  node.seen.pci = names.empty() ? State::unsupported : State::measured;
  node.pci = {};
  for (auto& [address, device] : found) node.pci.devices.push_back(std::move(device));
}

os::Directory files_of(const os::Directory& root, const PciDevice& device) {
  return {root, fmt::format("{}/{}", devices_path, device.address)};
}

Sample<Scope::pci> sample_device(const os::Directory& files, PciDevice& device) {
  Sample<Scope::pci> sample{.time = {Clock::since_boot, os::now()}};
  // A virtual function's vendor id is all ones by design.
  if (device.role == PciRole::gpu && !device.virtual_function) device.off_the_bus = config_word(files, 0) == UINT32_MAX;
  sample["speed"] = read_number(files, "current_link_speed");
  sample["width"] = read_number(files, "current_link_width");
  sample["correctable_errors"] = aer_total(files, "aer_dev_correctable");
  sample["nonfatal_errors"] = aer_total(files, "aer_dev_nonfatal");
  sample["fatal_errors"] = aer_total(files, "aer_dev_fatal");
  if (device.signals.samples.empty()) {
    sample["speed_max"] = read_number(files, "max_link_speed");
    sample["width_max"] = read_number(files, "max_link_width");
    if (device.role == PciRole::bridge) sample["acs_control"] = acs_control(files);
  }
  return sample;
}

void sample_pci(const os::Directory& root, PciTree& tree) {
  for (PciDevice& device : tree.devices) {
    device.signals.samples.push_back(sample_device(files_of(root, device), device));
  }
}

}  // namespace gpuvet::collect
