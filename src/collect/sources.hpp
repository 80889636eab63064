#pragma once

// The host's sources. `root` holds its sys, proc and dev.

#include "model/node.hpp"
#include "os/file.hpp"

namespace gpuvet::collect {

// The number that starts a sysfs file.
Reading read_number(const os::Directory& directory, std::string_view path);
State state_of(const os::Contents& contents);

// Fills in the name, the host, and what the kernel knows of the driver. Needs the PCI tree.
void read_host(const os::Directory& root, Node& node);
bool is_going_down(const os::Directory& root);
// Whether Fabric Manager runs, if it is needed, and if not what its log says. `pid` is where to look first, and is kept
// up to date.
void read_fabric_manager(const std::string& root, Node& node, std::string& pid);

// Touches no device.
void find_devices(const os::Directory& root, Node& node);
os::Directory files_of(const os::Directory& root, const PciDevice& device);
// Only a device's first sample has what does not change.
Sample<Scope::pci> sample_device(const os::Directory& files, PciDevice& device);
void sample_pci(const os::Directory& root, PciTree& tree);

// Its ports, and whether the host manages NVSwitches through an adapter.
Node find_adapters(const os::Directory& root);
os::Directory files_of(const os::Directory& root, const Port& port);
void read_port_state(const os::Directory& files, const Port& port, Sample<Scope::port>& sample);
void read_port_counters(const os::Directory& files, Sample<Scope::port>& sample);
void sample_ports(const os::Directory& root, std::vector<Port>& ports);

// `ethtool -S` of one port.
class Ethtool {
 public:
  void read(const Port& port, Sample<Scope::port>& sample);

 private:
  struct Place {
    size_t index;
    PortKey key;
    double scale;
  };

  os::Descriptor socket_;
  uint32_t count_ = 0;  // of the statistics, when they were last named
  std::vector<Place> places_;
};

// Its events and `seen`.
Node read_kernel_log(const std::string& root, double deadline);
// The same for records of /dev/kmsg, and for what the journal has from before them.
Node read_kernel_log(const std::string& root, const os::Contents& ring, double deadline);
std::vector<Event> events_in(std::string_view records);
std::vector<Boot> read_earlier_boots(const std::string& root, double deadline);
std::vector<Event> read_fabric_manager_log(const std::string& root);

}  // namespace gpuvet::collect
