#include "store/layout.hpp"

#include <bit>

namespace gpuvet::store {
namespace {

// Far beyond any node, and small enough that a damaged block costs little memory.
constexpr size_t most_tables = 16, most_signals = 1024, most_devices = 16384, most_columns = size_t{1} << 18;

// Noise does not compress, so what is noisy and counts no error is rounded. docs/history.md lists the steps.
double steps_per_unit(Scope scope, const Signal& signal) {
  constexpr double mebi = 1 << 20;
  if (signal.unit == "bytes") return scope == Scope::link ? 1 / (128 * mebi) : 1 / mebi;
  if (signal.id == "tx_packets" || signal.id == "rx_packets") return 1 / (4 * mebi);
  if (signal.id == "phy_bits") return 1 / (8 * mebi);
  if (signal.unit == "seconds") return 1000;
  for (const std::string_view unit : {"joules", "watts", "percent", "celsius"}) {
    if (signal.unit == unit) return 1;
  }
  return 0;
}

}  // namespace

std::optional<size_t> Layout::Table::find(std::string_view signal) const {
  const auto found = std::ranges::find(columns, signal, &Column::signal);
  if (found == columns.end()) return std::nullopt;
  return found - columns.begin();
}

Layout Layout::of(const Node& node) {
  Layout layout;
  for (const Scope scope : {Scope::gpu, Scope::link, Scope::pci, Scope::port}) {
    Table& table = layout.tables.emplace_back(Table{name_of(scope)});
    for (const Signal& signal : signals_of(scope)) {
      table.columns.push_back({std::string(signal.id), signal.kind == Kind::counter, steps_per_unit(scope, signal)});
    }
  }
  each_device(node, [&](const std::string& name, const auto& window) {
    layout.devices.push_back({static_cast<size_t>(scope_of(window)), name});
  });
  return layout;
}

bool Layout::fits(const Node& node) const {
  size_t count = 0;
  bool same = !tables.empty();
  each_device(node, [&](const std::string& name, const auto& window) {
    same = same && count < devices.size() && devices[count].name == name &&
           devices[count].table == static_cast<size_t>(scope_of(window));
    ++count;
  });
  return same && count == devices.size();
}

void Layout::write(std::string& bytes) const {
  put_number(bytes, tables.size());
  for (const Table& table : tables) {
    put_text(bytes, table.scope);
    put_number(bytes, table.columns.size());
    for (const Column& column : table.columns) {
      put_text(bytes, column.signal);
      put_number(bytes, column.counter ? 1 : 0);
      put_number(bytes, std::bit_cast<uint64_t>(column.steps_per_unit));
    }
  }
  put_number(bytes, devices.size());
  for (const Device& device : devices) {
    put_number(bytes, device.table);
    put_text(bytes, device.name);
  }
}

Layout Layout::read(Cursor& bytes) {
  Layout layout;
  layout.tables.resize(bytes.at_most(most_tables));
  if (layout.tables.empty()) throw Unreadable();
  for (Table& table : layout.tables) {
    table.scope = bytes.text();
    table.columns.resize(bytes.at_most(most_signals));
    for (Column& column : table.columns) {
      column.signal = bytes.text();
      column.counter = bytes.at_most(1) == 1;
      column.steps_per_unit = std::bit_cast<double>(bytes.number());
    }
  }
  layout.devices.resize(bytes.at_most(most_devices));
  for (Device& device : layout.devices) {
    device.table = bytes.at_most(layout.tables.size() - 1);
    device.name = bytes.text();
  }
  if (layout.width() > most_columns) throw Unreadable();
  return layout;
}

size_t Layout::width() const {
  size_t total = 0;
  for (const Device& device : devices) total += width(device);
  return total;
}

}  // namespace gpuvet::store
