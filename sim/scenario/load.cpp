// Reads scenario files.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <cmath>
#include <filesystem>

#include "scenario/scenario.hpp"
#include "scenario/text.hpp"

namespace sim {
namespace {

namespace fs = std::filesystem;
using Entry = std::pair<std::vector<std::string>, const toml::node*>;

struct PartSyntax {
  std::string_view name;
  Part part;
  std::size_t selectors;
  std::span<const Property> properties;
};

constexpr PartSyntax parts[] = {
    {"host", Part::host, 0, property::host}, {"gpu", Part::gpu, 1, property::gpu},
    {"link", Part::link, 2, property::link}, {"pci", Part::pci, 1, property::pci},
    {"port", Part::port, 1, property::port}, {"process", Part::process, 1, property::process},
};

std::string origin_of(const toml::source_region& source) {
  return fmt::format("{}:{}", source.path ? *source.path : "", source.begin.line);
}

[[noreturn]] void reject(const toml::node& node, const std::string& problem) {
  fail(origin_of(node.source()), problem);
}

[[noreturn]] void unknown_key(const toml::node& node, std::string_view key) {
  reject(node, fmt::format("unknown key '{}'", key));
}

template <class Value>
const auto& as(const toml::node& node, std::string_view expected) {
  if (!node.is<Value>()) reject(node, fmt::format("expected {}", expected));
  return *node.as<Value>();
}

const toml::table& table_of(const toml::node& node) { return as<toml::table>(node, "a table"); }
std::string text_of(const toml::node& node) { return as<std::string>(node, "a string").get(); }
bool flag_of(const toml::node& node) { return as<bool>(node, "true or false").get(); }

double number_of(const toml::node& node, double least = 0) {
  if (!node.is_number()) reject(node, "expected a number");
  const double number = node.is_integer() ? static_cast<double>(node.as_integer()->get()) : *node.value<double>();
  if (!std::isfinite(number) || number < least) reject(node, fmt::format("expected a number of at least {}", least));
  return number;
}

// A lone item stands for a list of one.
std::vector<std::string> items_of(const toml::node& node) {
  const auto item = [](const toml::node& one) {
    return one.is_integer() ? std::to_string(one.as_integer()->get()) : text_of(one);
  };
  if (!node.is_array()) return {item(node)};
  std::vector<std::string> items;
  for (const toml::node& one : *node.as_array()) items.push_back(item(one));
  return items;
}

double ber_of(const toml::node& node) {
  const double ber = number_of(node);
  if (ber >= 1) reject(node, "expected a bit error ratio below 1");
  if (ber < 1e-254) return 15 << 8 | 255;
  const double exponent = std::ceil(-std::log10(ber) - 1e-9);
  return std::round(ber * std::pow(10, exponent)) * 256 + exponent;
}

// The values `depth` keys below `node`, in the order of the file, so that a later line overrides an earlier one.
std::vector<Entry> entries_of(const toml::node& node, std::size_t depth) {
  if (depth == 0) return {{{}, &node}};
  std::vector<Entry> entries;
  for (const auto& [key, child] : as<toml::table>(node, "a longer key: a selector or a name is missing")) {
    for (Entry& entry : entries_of(child, depth - 1)) {
      entry.first.emplace(entry.first.begin(), key.str());
      entries.push_back(std::move(entry));
    }
  }
  std::ranges::sort(entries,
                    [](const Entry& a, const Entry& b) { return a.second->source().begin < b.second->source().begin; });
  return entries;
}

void read_counter(const toml::node& node, Setting& setting) {
  setting.is_counter = true;
  if (!node.is_table()) {
    setting.number = number_of(node);
    return;
  }
  for (const auto& [key, value] : table_of(node)) {
    if (key == "total") {
      setting.number = number_of(value);
    } else if (key == "rate") {
      setting.rate = number_of(value);
    } else if (key == "reset") {
      setting.reset = flag_of(value);
    } else {
      unknown_key(value, key);
    }
  }
}

Setting read_setting(const PartSyntax& syntax, const std::vector<std::string>& keys, const toml::node& node) {
  const auto property = std::ranges::find(syntax.properties, keys.back(), &Property::name);
  if (property == syntax.properties.end() || property->type == Type::internal || property->type == Type::integral) {
    reject(node, fmt::format("unknown key '{}' in {}", keys.back(), syntax.name));
  }
  Setting setting{origin_of(node.source()),
                  syntax.part,
                  {keys.begin(), keys.end() - 1},
                  static_cast<std::size_t>(property - syntax.properties.begin())};
  switch (property->type) {
    case Type::flag: setting.number = flag_of(node); break;
    case Type::signed_number: setting.number = number_of(node, -1e9); break;
    case Type::ber: setting.number = ber_of(node); break;
    case Type::text: setting.text = text_of(node); break;
    case Type::counter: read_counter(node, setting); break;
    case Type::list:
      setting.text = fmt::to_string(fmt::join(items_of(node), std::string_view(&list_separator, 1)));
      break;
    case Type::ranges:
      setting.text = fmt::to_string(fmt::join(items_of(node), ","));
      if (!for_each_in_ranges(*setting.text, [](int) {})) reject(node, "expected a list such as \"0-3,8\"");
      break;
    default: setting.number = number_of(node, automatic);
  }
  return setting;
}

bool names_function(std::string_view name, std::string_view function) {
  if (name == "all" || (name == "init" && function.starts_with("nvmlInit"))) return true;
  const std::string_view unversioned = function.substr(0, function.find("_v"));
  return std::ranges::any_of(std::array{"", "nvmlDeviceGet", "nvmlSystemGet"}, [&](const char* prefix) {
    const std::string full = fmt::format("{}{}", prefix, name);
    return full == function || full == unversioned;
  });
}

CallSetting read_call(const std::vector<std::string>& keys, const toml::node& node) {
  CallRule rule{};
  std::ranges::transform(functions, rule.applies_to.begin(),
                         [&](const Function& function) { return names_function(keys[1], function.name); });
  if (std::ranges::count(rule.applies_to, true) == 0) reject(node, fmt::format("unknown NVML function '{}'", keys[1]));
  rule.hang = node.value_or(std::string()) == "hang";
  rule.crash = node.value_or(std::string()) == "crash";
  if (!rule.hang && !rule.crash) {
    for (const auto& [key, value] : as<toml::table>(node, R"("hang", "crash", { error = N } or { delay_ms = N })")) {
      if (key == "error") {
        rule.error = static_cast<int>(number_of(value));
      } else if (key == "delay_ms") {
        rule.delay_ms = number_of(value);
      } else {
        unknown_key(value, key);
      }
    }
  }
  return {origin_of(node.source()), keys[0], rule};
}

FileSetting read_file(const std::string& path, const toml::node& node) {
  FileSetting file{origin_of(node.source()), path};
  file.remove = node.is_boolean() && !flag_of(node);
  if (node.is_string()) file.content = text_of(node);
  if (file.remove || file.content) return file;
  for (const auto& [key, value] : as<toml::table>(node, "a string, false or a table")) {
    if (key == "content") {
      file.content = text_of(value);
    } else if (key == "link") {
      file.link = text_of(value);
    } else if (key == "mode") {
      file.mode = static_cast<int>(number_of(value));
    } else {
      unknown_key(value, key);
    }
  }
  return file;
}

void read_change(std::string_view key, const toml::node& node, Changes& changes) {
  if (const auto* syntax = std::ranges::find(parts, key, &PartSyntax::name); syntax != std::end(parts)) {
    for (const auto& [keys, value] : entries_of(node, syntax->selectors + 1)) {
      changes.settings.push_back(read_setting(*syntax, keys, *value));
    }
  } else if (key == "call") {
    for (const auto& [keys, value] : entries_of(node, 2)) changes.calls.push_back(read_call(keys, *value));
  } else if (key == "file") {
    for (const auto& [keys, value] : entries_of(node, 1)) changes.files.push_back(read_file(keys[0], *value));
  } else if (key == "log") {
    std::ranges::move(items_of(node), std::back_inserter(changes.log));
  } else {
    unknown_key(node, key);
  }
}

// A fault with the name of an inherited one adds to it.
void read_fault(const std::string& name, const toml::node& node, std::vector<Fault>& faults) {
  const auto inherited = std::ranges::find(faults, name, &Fault::name);
  Fault& fault = inherited == faults.end() ? faults.emplace_back(Fault{name}) : *inherited;
  for (const auto& [key, value] : table_of(node)) {
    if (key == "start" && value.value_or(std::string()) == "demand") {
      fault.start.reset();
    } else if (key == "start") {
      fault.start = number_of(value);
    } else if (key == "stop") {
      fault.stop = number_of(value);
    } else if (key == "log_per_second") {
      fault.log_per_second = number_of(value);
    } else if (key == "log_count") {
      fault.log_count = static_cast<std::uint64_t>(std::min(number_of(value), 1e18));
    } else {
      read_change(key, value, fault.changes);
    }
  }
  if (fault.start && fault.stop && *fault.stop <= *fault.start) reject(node, "a fault must stop after it starts");
  if (fault.log_per_second > 0 && fault.changes.log.empty()) reject(node, "log_per_second needs a log line to repeat");
  if (fault.log_per_second == 0 && fault.log_count != Fault().log_count) reject(node, "log_count needs log_per_second");
}

Branch read_branch(const toml::node& node) {
  if (!node.is_array()) return {text_of(node)};
  Branch pcie_switch;
  for (const toml::node& child : *node.as_array()) pcie_switch.below.push_back(read_branch(child));
  return pcie_switch;
}

std::vector<Slot> read_slots(const toml::node& node) {
  std::vector<Slot> slots;
  for (const toml::node& item : as<toml::array>(node, "a list of slots")) {
    Slot& slot = slots.emplace_back(Slot{origin_of(item.source())});
    for (const auto& [key, value] : table_of(item)) {
      if (key == "address") {
        slot.address = text_of(value);
      } else if (key == "node") {
        slot.node = static_cast<int>(number_of(value, -1));
      } else if (key == "bus") {
        slot.first_bus = static_cast<int>(number_of(value));
      } else if (key == "root_port") {
        slot.has_root_port = flag_of(value);
      } else if (key == "holds") {
        slot.branch = read_branch(value);
      } else {
        unknown_key(value, key);
      }
    }
  }
  return slots;
}

fs::path locate(const std::string& name, const fs::path& relative_to) {
  return name.ends_with(".toml") ? relative_to / name : fs::path(SIM_SCENARIO_FOLDER) / (name + ".toml");
}

void read_scenario(const fs::path& path, Scenario& scenario, int depth) {
  toml::table file;
  try {
    file = toml::parse_file(path.string());
  } catch (const toml::parse_error& error) {
    fail(origin_of(error.source()), std::string(error.description()));
  }
  if (const toml::node* bases = file.get("base")) {
    if (depth > 16) reject(*bases, "the bases form a loop");
    for (const std::string& base : items_of(*bases)) {
      const fs::path base_path = locate(base, path.parent_path());
      if (!fs::is_regular_file(base_path)) reject(*bases, fmt::format("unknown base '{}'", base));
      read_scenario(base_path, scenario, depth + 1);
    }
  }
  for (const auto& [key, value] : file) {
    if (key == "description") {
      scenario.description = text_of(value);
    } else if (key == "slots") {
      scenario.slots = read_slots(value);
    } else if (key == "fault") {
      for (const auto& [names, fault] : entries_of(value, 1)) read_fault(names[0], *fault, scenario.faults);
    } else if (key != "base") {
      read_change(key, value, scenario.changes);
    }
  }
}

}  // namespace

Scenario load_scenario(const std::string& name_or_path) {
  const fs::path path = locate(name_or_path, "");
  if (!fs::is_regular_file(path)) {
    throw std::runtime_error(fmt::format("unknown scenario '{}'; `gpuvet-sim list` shows the names", name_or_path));
  }
  Scenario scenario{path.stem().string()};
  read_scenario(path, scenario, 0);
  return scenario;
}

std::vector<std::string> scenario_names() {
  std::vector<std::string> names;
  for (const auto& file : fs::directory_iterator(SIM_SCENARIO_FOLDER)) {
    if (file.path().extension() == ".toml") names.push_back(file.path().stem().string());
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace sim
