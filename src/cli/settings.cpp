#include "cli/settings.hpp"

#include <toml++/toml.h>
#include <cmath>
#include <cstring>
#include <numeric>

#include "cli/server_settings.hpp"
#include "diagnose/diagnose.hpp"
#include "model/text.hpp"
#include "os/dates.hpp"
#include "os/file.hpp"
#include "os/ssh.hpp"
#include "os/time.hpp"

namespace gpuvet::cli {
namespace {

constexpr const char* default_file = "/etc/gpuvet/config.toml";

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      diagonal = std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, diagonal + (c == b[j - 1] ? 0 : 1)}));
    }
  }
  return row.back();
}

void require_known(std::string_view kind, std::string_view name, const std::vector<std::string_view>& known) {
  if (has(known, name)) return;
  const std::string_view nearest =
      std::ranges::min(known, {}, [&](std::string_view other) { return edit_distance(name, other); });
  throw UsageError(fmt::format("there is no {} \"{}\"; the nearest is \"{}\"", kind, name, nearest));
}

double within(std::string_view name, std::optional<double> value, double most) {
  if (!value || std::isnan(*value) || *value < 0 || *value > most) {
    throw UsageError(fmt::format("{} must be a number from 0 to {:g}, with no quotes or unit", name, most));
  }
  return *value;
}

void set_window(Settings& settings, std::optional<double> seconds) {
  settings.window = within("window", seconds, 3600);
}

void set_timeout(Settings& settings, std::optional<double> seconds) {
  settings.timeout = within("timeout", seconds, 86400);
}

void set_remote_program(Settings& settings, const std::string& program) {
  if (!os::is_plain_command(program)) {
    throw UsageError("the remote program must be a path or plain words, such as \"sudo -n /opt/bin/gpuvet\"");
  }
  settings.remote_program = program;
}

void set_expected_gpus(Settings& settings, std::optional<double> count) {
  settings.policy.expected_gpus = static_cast<int>(within("the expected count of GPUs", count, most_gpus));
}

void set_threshold(Settings& settings, std::string_view id, std::optional<double> value) {
  std::vector<std::string_view> known;
  for (const RuleInfo& rule : diagnose::rules()) {
    for (const Threshold* threshold : rule.thresholds) known.push_back(threshold->id);
  }
  require_known("threshold", id, known);
  settings.policy.thresholds[std::string(id)] = within(id, value, 1e18);
}

void disable(Settings& settings, std::string_view rule) {
  add_once(settings.policy.disabled_rules, std::string(rule_named(rule).id));
}

std::string text_of(std::string_view name, const toml::node& value) {
  if (!value.is_string()) throw UsageError(fmt::format("{} must be text in quotes", name));
  return value.as_string()->get();
}

std::string key_of(const ServerSetting& setting) {
  std::string key(setting.name);
  std::ranges::replace(key, '-', '_');
  return key;
}

void apply_server_table(std::string_view server, const toml::table& table, const std::string& path, Settings& settings,
                        uint32_t& line) {
  const std::vector<ServerSetting> known = server_settings(server);
  std::vector<std::string> keys;
  std::ranges::transform(known, std::back_inserter(keys), key_of);
  for (const auto& [key, value] : table) {
    line = key.source().begin.line;
    require_known(fmt::format("setting of the {}", server), key.str(), {keys.begin(), keys.end()});
    Given& given = settings.servers.at(server)[std::ranges::find(known, key.str(), key_of)->name];
    given.origin = fmt::format("{}:{}: {}", path, line, key.str());
    const auto add = [&, name = key.str()](const toml::node& item) {
      given.values.push_back(item.is_boolean()  ? fmt::to_string(*item.value<bool>())
                             : item.is_number() ? fmt::to_string(*item.value<double>())
                                                : text_of(name, item));
    };
    value.is_array() ? void(std::ranges::for_each(*value.as_array(), add)) : add(value);
  }
}

void apply_server_choices(const Choices& flags, Settings& settings) {
  for (auto& [server, given] : settings.servers) {
    for (const ServerSetting& setting : server_settings(server)) {
      std::string variable = (server == "hub" ? "GPUVET_HUB_" : "GPUVET_") + key_of(setting);
      for (char& c : variable) c = static_cast<char>(std::toupper(c));
      if (const char* value = std::getenv(variable.c_str()); value && *value) given[setting.name] = {{value}, variable};
      const auto flag = flags.server.find(setting.name);
      if (flag != flags.server.end() && !flag->second.empty()) {
        given[setting.name] = {flag->second, fmt::format("--{}", setting.name)};
      }
    }
  }
}

// `line` follows the setting that is being read, for an error to cite.
void apply_file(const toml::table& file, const std::string& path, Settings& settings, uint32_t& line) {
  for (const auto& [key, value] : file) {
    line = key.source().begin.line;
    for (const auto& [server, given] : settings.servers) {
      if (value.is_table() || std::ranges::count(server_settings(server), key.str(), key_of) == 0) continue;
      throw UsageError(fmt::format("{} belongs under a line [{}]", key.str(), server));
    }
    require_known("setting", key.str(),
                  {"root", "state", "window", "timeout", "remote_program", "baseline", "expect_gpus", "disable",
                   "thresholds", "agent", "hub"});
    if (key == "root") settings.root = text_of("root", value);
    if (key == "baseline") settings.baseline = text_of("baseline", value);
    if (key == "state") settings.state = text_of("state", value);
    if (key == "window") set_window(settings, value.is_number() ? value.value<double>() : std::nullopt);
    if (key == "timeout") set_timeout(settings, value.is_number() ? value.value<double>() : std::nullopt);
    if (key == "remote_program") set_remote_program(settings, text_of("remote_program", value));
    if (key == "expect_gpus") set_expected_gpus(settings, value.is_integer() ? value.value<double>() : std::nullopt);
    if (key == "disable") {
      if (!value.is_array()) throw UsageError("disable must be a list, such as [\"gpu.persistence\"]");
      for (const toml::node& rule : *value.as_array()) disable(settings, text_of("a rule", rule));
    }
    if (key == "agent" || key == "hub") {
      if (!value.is_table()) throw UsageError(fmt::format("{0} must be a table: [{0}]", key.str()));
      apply_server_table(key.str(), *value.as_table(), path, settings, line);
    }
    if (key == "thresholds") {
      if (!value.is_table()) throw UsageError("thresholds must be a table: [thresholds]");
      for (const auto& [id, number] : *value.as_table()) {
        line = id.source().begin.line;
        set_threshold(settings, id.str(), number.is_number() ? number.value<double>() : std::nullopt);
      }
    }
  }
}

void read_file(const std::optional<std::string>& chosen, Settings& settings) {
  constexpr size_t largest = size_t{1} << 20;
  const std::string path = chosen.value_or(default_file);
  const os::Contents contents = os::read_file(path, largest);
  if (!chosen && contents.absent()) return;
  if (!contents) throw UsageError(fmt::format("cannot read {}: {}", path, std::strerror(contents.error)));
  if (contents.text.size() == largest) throw UsageError(path + " is over the limit of 1 MiB");
  uint32_t line = 0;
  try {
    apply_file(toml::parse(contents.text), path, settings, line);
  } catch (const toml::parse_error& error) {
    throw UsageError(fmt::format("{}:{}: {}", path, error.source().begin.line, error.description()));
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}:{}: {}", path, line, error.what()));
  }
}

Choices from_environment() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return value && *value ? std::optional<std::string>(value) : std::nullopt;
  };
  const auto list = [&](const char* name) {
    const std::string text = variable(name).value_or("");
    const std::vector<std::string_view> items = split(text, ',');
    return std::vector<std::string>(items.begin(), items.end());
  };
  return {variable("GPUVET_CONFIG"),         variable("GPUVET_ROOT"),        variable("GPUVET_STATE"),
          variable("GPUVET_WINDOW"),         variable("GPUVET_EXPECT_GPUS"), variable("GPUVET_TIMEOUT"),
          variable("GPUVET_REMOTE_PROGRAM"), variable("GPUVET_BASELINE"),    list("GPUVET_DISABLE"),
          list("GPUVET_THRESHOLD")};
}

void apply_choices(const Choices& choices, Settings& settings) {
  settings.root = choices.root.value_or(settings.root);
  if (choices.baseline) settings.baseline = choices.baseline;
  if (choices.state) settings.state = choices.state;
  if (choices.window) set_window(settings, parse_number(*choices.window));
  if (choices.timeout) set_timeout(settings, parse_number(*choices.timeout));
  if (choices.remote_program) set_remote_program(settings, *choices.remote_program);
  if (choices.expect_gpus) set_expected_gpus(settings, parse_integer(*choices.expect_gpus));
  for (const std::string& rule : choices.disable) disable(settings, trim(rule));
  for (const std::string& choice : choices.thresholds) {
    set_threshold(settings, trim(before(choice, "=")), parse_number(trim(after(choice, "="))));
  }
}

}  // namespace

double duration(std::string_view text, double least, double most) {
  const auto seconds = os::parse_duration(text);
  if (!seconds) throw UsageError(fmt::format("\"{}\" is not a time with a unit, such as 30s, 5m, 2h or 7d", text));
  if (seconds < least) throw UsageError(fmt::format("it must be at least {:g}s", least));
  if (seconds > most) {
    throw UsageError(most < 86400 ? fmt::format("it must be at most {:.0f}s", most)
                                  : fmt::format("it must be at most {:.0f}d", most / 86400));
  }
  return *seconds;
}

double moment(std::string_view option, std::string_view text) {
  const auto time = os::parse_time(text, os::wall_time());
  if (!time) throw UsageError(fmt::format("{}: \"{}\" is not a time like {}", option, text, os::time_forms));
  return *time;
}

const RuleInfo& rule_named(std::string_view id) {
  std::vector<std::string_view> known;
  for (const RuleInfo& rule : diagnose::rules()) known.push_back(rule.id);
  require_known("rule", id, known);
  return *std::ranges::find(diagnose::rules(), id, &RuleInfo::id);
}

Settings settle(const Choices& flags) {
  const Choices variables = from_environment();
  Settings settings;
  read_file(flags.config ? flags.config : variables.config, settings);
  apply_choices(variables, settings);
  apply_choices(flags, settings);
  apply_server_choices(flags, settings);
  settings.root_is_flag = flags.root.has_value();
  return settings;
}

}  // namespace gpuvet::cli
