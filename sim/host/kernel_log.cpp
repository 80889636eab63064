// /dev/kmsg: an uneventful boot, then the scenario's lines.
#include "host/kernel_log.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <cstdio>
#include <utility>

#include "host/render.hpp"
#include "scenario/text.hpp"

namespace sim {
namespace {

constexpr int warning = 4, notice = 5, info = 6;

std::vector<std::string> iommu_lines(const Machine& machine) {
  const std::string_view type = machine.devices.size > 0 ? machine.devices[0].text("iommu") : "";
  // The kernel names a default domain type even when it finds no IOMMU.
  std::vector<std::string> lines{type == "identity"
                                     ? "iommu: Default domain type: Passthrough (set via kernel command line)"
                                     : "iommu: Default domain type: Translated"};
  if (type.empty()) return lines;
  const std::string_view vendor = machine.host.text("cpu_vendor");
  if (vendor == "GenuineIntel") lines.emplace_back("DMAR: IOMMU enabled");
  if (vendor == "AuthenticAMD") lines.emplace_back("AMD-Vi: Interrupt remapping enabled");
  return lines;
}

std::vector<std::string> probe_lines(const Machine& machine, const PciDevice& device) {
  const std::string_view address = device.text("address");
  std::vector<std::string> lines{fmt::format("pci {}: [{:04x}:{:04x}] type {:02} class 0x{:06x}", address,
                                             device.number("vendor"), device.number("device"),
                                             is_bridge(device) ? 1 : 0, device.number("class"))};
  if (is_bridge(device)) {
    lines.push_back(fmt::format("pci {}: PCI bridge to [bus {:02x}-{:02x}]", address, device.number("secondary_bus"),
                                device.number("subordinate_bus")));
  }
  if (!device.text("iommu").empty()) {
    lines.push_back(fmt::format("pci {}: Adding to iommu group {}", address, machine.devices.index_of(device)));
  }
  if (device.text("role") == "root-port") {
    lines.push_back(fmt::format("pcieport {}: AER: enabled with IRQ 124", address));
  }
  return lines;
}

std::vector<std::string> adapter_lines(const Machine& machine, const Port& port) {
  const std::string prefix = fmt::format("mlx5_core {}: ", machine.device_of(port).text("address"));
  const bool cabled = port.text("phys_state") != "3: Disabled";
  return {fmt::format("{}firmware version: {}", prefix, port.text("fw_ver")),
          fmt::format("{}Port module event: module 0, Cable {}", prefix, cabled ? "plugged" : "unplugged"),
          prefix + "MLX5E: StrdRq(1) RqSz(8) StrdSz(2048) RxCqeCmprss(0 enhanced)"};
}

}  // namespace

LogLine::LogLine(const Machine& machine, std::string written) : priority(warning) {
  int skipped = 0;
  if (int given = 0; std::sscanf(written.c_str(), "<%d>%n", &given, &skipped) == 1 && skipped > 0) priority = given;
  written.erase(0, std::exchange(skipped, 0));
  if (double given = 0; std::sscanf(written.c_str(), "[%lf] %n", &given, &skipped) == 1 && skipped > 0) uptime = given;
  text = fill_placeholders(machine, written.substr(skipped));
}

KernelLog::KernelLog(const Machine& at_boot, const std::filesystem::path& path) : file_(path, O_CREAT | O_APPEND) {
  if (!file_) fail(path, "cannot create the kernel log");
  add_boot(at_boot);
}

void KernelLog::add_boot(const Machine& at_boot) {
  const Host& host = at_boot.host;
  add(notice, 0,
      fmt::format("Linux version {} (builder@sim) (gcc 13.3.0) #1 SMP PREEMPT_DYNAMIC", host.text("kernel")));
  add(info, 0, fmt::format("Command line: {}", host.text("cmdline")));
  add(info, 0, fmt::format("DMI: {} {}, BIOS 2.4.4", host.text("sys_vendor"), host.text("product_name")));
  if (host.is("hypervisor")) add(info, 0, "Hypervisor detected: KVM");
  add(notice, 0.4, fmt::format("Kernel command line: {}", host.text("cmdline")));

  const auto add_all = [&](const std::vector<std::string>& lines) {
    for (const std::string& line : lines) add(info, last_uptime_ + 0.0173, line);
  };
  add_all(iommu_lines(at_boot));
  for (const PciDevice& device : at_boot.devices) {
    if (device.is("present")) add_all(probe_lines(at_boot, device));
  }
  add_all({"EXT4-fs (nvme0n1p2): mounted filesystem with ordered data mode. Quota mode: none."});
  for (const Port& port : at_boot.ports) {
    if (at_boot.device_of(port).is("present")) add_all(adapter_lines(at_boot, port));
  }
  if (!host.is("driver_loaded")) return;
  add(warning, last_uptime_ + 1, "nvidia: loading out-of-tree module taints kernel.");
  add_all({"nvidia-nvlink: Nvlink Core is being initialized, major device number 508"});
  add(warning, last_uptime_ + 1, "NVRM: loading " + driver_banner(host));
  add_all({"nvidia-uvm: Loaded the UVM driver, major device number 506."});
}

void KernelLog::add(int priority, double uptime, std::string text) {
  replace_all(text, "\\", "\\x5c");
  replace_all(text, "\n", "\\x0a");
  last_uptime_ = std::max(last_uptime_, uptime);
  unwritten_ += fmt::format("{},{},{:.0f},-;{}\n", priority, sequence_++, last_uptime_ * 1e6, text);
}

void KernelLog::add(const LogLine& line, double uptime) {
  add(line.priority, line.uptime == automatic ? uptime : line.uptime, line.text);
}

void KernelLog::flush() {
  if (!unwritten_.empty()) file_.append(unwritten_);
  unwritten_.clear();
}

}  // namespace sim
