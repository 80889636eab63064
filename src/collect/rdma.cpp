#include "collect/sources.hpp"
#include "model/text.hpp"
#include "os/time.hpp"

namespace gpuvet::collect {
namespace {

constexpr const char* class_path = "sys/class/infiniband";

struct Counter {
  PortKey key;
  const char* file;
  double scale = 1;
};

constexpr Counter counters[] = {
    {"tx", "counters/port_xmit_data", 4},
    {"rx", "counters/port_rcv_data", 4},
    {"symbol_errors", "counters/symbol_error"},
    {"link_recoveries", "counters/link_error_recovery"},
    {"integrity_errors", "counters/local_link_integrity_errors"},
    {"receive_errors", "counters/port_rcv_errors"},
    {"remote_errors", "counters/port_rcv_remote_physical_errors"},
    {"buffer_overruns", "counters/excessive_buffer_overrun_errors"},
    {"link_downs", "counters/link_downed"},
    {"tx_discards", "counters/port_xmit_discards"},
    {"tx_wait", "counters/port_xmit_wait"},
    {"out_of_sequence", "hw_counters/out_of_sequence"},
    {"ack_timeouts", "hw_counters/local_ack_timeout_err"},
    {"retransmissions", "hw_counters/roce_adp_retrans"},
    {"congestion_notices", "hw_counters/rp_cnp_handled"},
};

std::string port_path(const Port& port) { return fmt::format("{}/{}/ports/{}", class_path, port.adapter, port.number); }

// HGX B200 and B300 manage their NVSwitches through a 100 Gb/s, four-function adapter. Reading its counters
// floods the kernel log. Its product data says what it is, but only to root and not on every function.
bool manages_nvswitches(const os::Directory& root, const Port& port, const std::vector<Port>& all) {
  if (!port.infiniband || read_number(root, port_path(port) + "/rate").value_or(0) > 100) return false;
  bool denied = false;
  int functions = 0;
  for (const Port& other : all) {
    if (&other != &port && !(port.pci && other.pci && port.pci->same_slot(*other.pci))) continue;
    const os::Directory device(root, fmt::format("{}/{}/device", class_path, other.adapter));
    if (device.has("physfn")) continue;
    const os::Contents data = device.read_at("vpd", 0, 1024);
    if (contains(data.text, "SW_MNG")) return true;
    denied = denied || data.denied();
    ++functions;
  }
  return denied && functions >= 4;
}

}  // namespace

Node find_adapters(const os::Directory& root) {
  const os::Directory adapters(root, class_path);
  std::vector<Port> all;
  for (const std::string& name : adapters.list()) {
    const os::Directory files(adapters, name);
    const auto adapter = DeviceName::parse(name);
    if (!adapter) continue;
    const std::vector<std::string> interfaces = files.list("device/net"), numbers = files.list("ports");
    for (size_t i = 0; i < numbers.size(); ++i) {
      all.push_back({.adapter = *adapter,
                     .number = parse_integer(numbers[i]).value_or(1),
                     .pci = PciAddress::parse(base_name(files.link("device"))),
                     .interface = i < interfaces.size() ? DeviceName::parse(interfaces[i]) : std::nullopt,
                     .board = files.line("board_id"),
                     .firmware = files.line("fw_ver"),
                     .system_guid = files.line("sys_image_guid"),
                     .infiniband = files.line("ports/" + numbers[i] + "/link_layer") == "InfiniBand"});
    }
  }
  Node found;
  for (const Port& port : all) {
    if (manages_nvswitches(root, port, all)) {
      found.host.manages_nvswitches = true;
    } else {
      found.ports.push_back(port);
    }
  }
  return found;
}

os::Directory files_of(const os::Directory& root, const Port& port) { return {root, port_path(port)}; }

void read_port_state(const os::Directory& files, const Port& port, Sample<Scope::port>& sample) {
  sample["state"] = read_number(files, "state");
  sample["physical_state"] = read_number(files, "phys_state");
  const std::string rate = files.line("rate");  // "400 Gb/sec (4X NDR)"
  const auto if_any = [](auto number) { return number ? Reading(*number) : Reading(); };
  sample["rate"] = if_any(leading_number(rate));
  sample["lanes"] = if_any(leading_number(after(rate, "(")));
  if (port.infiniband) sample["sm_lid"] = if_any(parse_integer(files.line("sm_lid"), 16));
}

void read_port_counters(const os::Directory& files, Sample<Scope::port>& sample) {
  for (const Counter& counter : counters) sample[counter.key] = read_number(files, counter.file).scaled(counter.scale);
}

void sample_ports(const os::Directory& root, std::vector<Port>& ports) {
  for (Port& port : ports) {
    const os::Directory files = files_of(root, port);
    Sample<Scope::port> sample{.time = {Clock::since_boot, os::now()}};
    read_port_state(files, port, sample);
    read_port_counters(files, sample);
    if (!root.is_copy()) Ethtool().read(port, sample);
    port.signals.samples.push_back(std::move(sample));
  }
}

}  // namespace gpuvet::collect
