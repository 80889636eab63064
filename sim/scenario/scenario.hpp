// A scenario file and its bases, checked and flattened.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "state/machine.hpp"

namespace sim {

// `origin` is "file:line" throughout.
[[noreturn]] inline void fail(const std::string& origin, const std::string& problem) {
  throw std::runtime_error(origin + ": " + problem);
}

enum class Part { host, gpu, link, pci, port, process };

// One line such as `link.2.0-3.state = 0`.
struct Setting {
  std::string origin;
  Part part;
  std::vector<std::string> selectors;
  std::size_t property;
  bool is_counter = false;
  std::optional<double> number;  // A counter's total.
  std::optional<std::string> text;
  std::optional<double> rate;
  bool reset = false;
};

struct CallSetting {
  std::string origin;
  std::string gpus;
  CallRule rule;
};

struct FileSetting {
  std::string origin;
  std::string path;
  bool remove = false;
  std::optional<std::string> content;
  std::optional<std::string> link;
  std::optional<int> mode;
};

struct Changes {
  std::vector<Setting> settings;
  std::vector<CallSetting> calls;
  std::vector<FileSetting> files;
  std::vector<std::string> log;
};

struct Fault {
  std::string name;
  std::optional<double> start = 0;  // Empty: on demand.
  std::optional<double> stop;
  double log_per_second = 0;  // Above zero, its log lines repeat.
  std::uint64_t log_count = UINT64_MAX;
  Changes changes;
};

// An endpoint of some kind, or else a PCIe switch.
struct Branch {
  std::string kind;
  std::vector<Branch> below;
};

struct Slot {
  std::string origin;
  std::string address;
  int node = 0;
  std::optional<int> first_bus;
  bool has_root_port = true;
  Branch branch;
};

struct Scenario {
  std::string name;
  std::string description;
  std::vector<Slot> slots;
  Changes changes;
  std::vector<Fault> faults;
};

Scenario load_scenario(const std::string& name_or_path);
std::vector<std::string> scenario_names();

// Adds the PCI devices, GPUs and ports of these slots, numbering buses as Linux does.
void lay_out(Machine& machine, const std::vector<Slot>& slots);

// Connects each link as the GPU's `switches` or `peers` say.
void wire_links(Machine& machine);

// Fills in automatic values and lets one change show everywhere that it would on a real machine.
void derive(Machine& machine);

// Part of `derive`.
void add_noise(Machine& machine);

// Restarts the counters that do not outlast a reset.
void reset_counters(Gpu& gpu, double seconds);

// Both throw when a selector names something that the machine lacks.
std::vector<Cell*> select_cells(Machine& machine, const Setting& setting);
std::uint32_t select_call_targets(Machine& machine, const CallSetting& setting);

bool is_bridge(const PciDevice& device);
bool faces_down(const PciDevice& device);
std::string all_cpus(const Machine& machine);

}  // namespace sim
