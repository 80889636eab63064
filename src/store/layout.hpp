#pragma once

// What the columns of a block are. Each device has one for its epoch, and then one for each signal of its scope.

#include "model/node.hpp"
#include "model/text.hpp"
#include "store/bytes.hpp"

namespace gpuvet::store {

// Calls `visit(name, window)` for each device of a node, which may be const.
template <class AnyNode, class Visit>
void each_device(AnyNode& node, Visit visit) {
  for (auto& gpu : node.gpus) {
    const std::string name = gpu.index ? std::to_string(*gpu.index) : gpu.name();
    visit(name, gpu.signals);
    for (auto& link : gpu.links) visit(name + '/' + fmt::format_int(link.index).c_str(), link.signals);
  }
  for (auto& device : node.pci.devices) visit(device.address.name(), device.signals);
  for (auto& port : node.ports) visit(port.name(), port.signals);
}

// The same, in the same order, without the cost of the names.
template <class AnyNode, class Visit>
void each_window(AnyNode& node, Visit visit) {
  for (auto& gpu : node.gpus) {
    visit(gpu.signals);
    for (auto& link : gpu.links) visit(link.signals);
  }
  for (auto& device : node.pci.devices) visit(device.signals);
  for (auto& port : node.ports) visit(port.signals);
}

template <Scope scope>
constexpr Scope scope_of(const Window<scope>&) {
  return scope;
}

struct Layout {
  struct Column {
    std::string signal;
    bool counter = false;
    double steps_per_unit = 0;  // 0 if it is exact
  };

  struct Table {
    std::string scope;
    std::vector<Column> columns;

    std::optional<size_t> find(std::string_view signal) const;
  };

  struct Device {
    size_t table = 0;
    std::string name;
  };

  std::vector<Table> tables;
  std::vector<Device> devices;

  // Its tables are in the order of Scope.
  static Layout of(const Node& node);
  // Whether `of` would give the same.
  bool fits(const Node& node) const;

  void write(std::string& bytes) const;
  // Throws Unreadable.
  static Layout read(Cursor& bytes);

  size_t width(const Device& device) const { return 1 + tables[device.table].columns.size(); }
  size_t width() const;
};

}  // namespace gpuvet::store
