// The gpuvet-sim command line.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>

#include "launcher/run.hpp"
#include "launcher/run_folder.hpp"
#include "state/clients.hpp"

namespace sim {
namespace {

constexpr int own_failure = 125;
constexpr const char* usage = R"(usage: gpuvet-sim run [--delay-us N] [--speed N] SCENARIO -- COMMAND...
       gpuvet-sim list
inside a run:
       gpuvet-sim fault NAME start|stop
       gpuvet-sim calls
       gpuvet-sim clients

SCENARIO is a name from `gpuvet-sim list` or the path of a .toml file.)";

[[noreturn]] void bad_usage() { throw std::runtime_error(fmt::format("bad usage\n{}", usage)); }

Shared& enclosing_run() {
  if (!current_run()) throw std::runtime_error("this command works only inside `gpuvet-sim run`");
  return *current_run();
}

Setting delay_setting(std::string_view text) {
  unsigned microseconds = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), microseconds);
  if (error != std::errc() || end != text.end()) fail("--delay-us", "expected a whole number of microseconds");
  return {.origin = "--delay-us", .part = Part::host, .property = Host::Key("delay_us").index, .number = microseconds};
}

int speed_of(std::string_view text) {
  constexpr int fastest = 10'000;
  int speed = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), speed);
  if (error != std::errc() || end != text.end() || speed < 1 || speed > fastest) {
    fail("--speed", fmt::format("expected a whole number from 1 to {}", fastest));
  }
  return speed;
}

int run_command(char** arguments) {
  int speed = 1;
  std::string name;
  std::vector<Setting> overrides;
  for (; *arguments && std::string_view(*arguments) != "--"; ++arguments) {
    if (std::string_view(*arguments) == "--delay-us" && arguments[1]) {
      overrides.push_back(delay_setting(*++arguments));
    } else if (std::string_view(*arguments) == "--speed" && arguments[1]) {
      speed = speed_of(*++arguments);
    } else if (name.empty()) {
      name = *arguments;
    } else {
      bad_usage();
    }
  }
  if (name.empty() || !arguments[0] || !arguments[1]) bad_usage();
  Scenario scenario = load_scenario(name);
  std::ranges::move(overrides, std::back_inserter(scenario.changes.settings));
  return run(std::move(scenario), speed, arguments + 1);
}

void switch_fault(std::string_view name, bool wanted) {
  Shared& shared = enclosing_run();
  std::vector<std::string_view> names;
  for (FaultSwitch& fault : shared.faults) {
    names.push_back(fault.name.text());
    if (names.back() != name) continue;
    fault.wanted = wanted;
    wake_launcher();
    for (const double deadline = true_seconds() + 10;;) {
      const std::uint32_t heard = shared.news.rings;
      if (fault.active == fault.wanted) return;
      if (shared.finished || true_seconds() > deadline) throw std::runtime_error("the run does not answer");
      shared.news.wait(heard, 1);
    }
  }
  throw std::runtime_error(fmt::format("unknown fault '{}'; this scenario has [{}]", name, fmt::join(names, ", ")));
}

void print_calls() {
  const Shared& shared = enclosing_run();
  std::uint64_t total = 0;
  for (std::size_t index = 0; index < function_count; ++index) {
    if (!functions[index].waits) total += shared.calls[index];
  }
  fmt::print("{}\n", total);
  for (std::size_t index = 0; index < function_count; ++index) {
    if (const std::uint64_t count = shared.calls[index]) fmt::print("{} {}\n", functions[index].name, count);
  }
  fmt::print("field-entries {}\n", shared.field_entries.load());
}

int dispatch(int count, char** arguments) {
  const std::vector<std::string_view> words(arguments + 1, arguments + count);
  if (words.empty()) bad_usage();
  if (words[0] == "run") return run_command(arguments + 2);
  if (words[0] == "fault" && words.size() == 3 && (words[2] == "start" || words[2] == "stop")) {
    switch_fault(words[1], words[2] == "start");
  } else if (words[0] == "calls" && words.size() == 1) {
    print_calls();
  } else if (words[0] == "clients" && words.size() == 1) {
    enclosing_run();
    fmt::print("{}\n", count_clients());
  } else if (words[0] == "list" && words.size() == 1) {
    for (const std::string& name : scenario_names()) fmt::print("{:24}{}\n", name, load_scenario(name).description);
  } else if (words[0] == "--help") {
    fmt::print("{}\n", usage);
  } else {
    bad_usage();
  }
  return 0;
}

}  // namespace
}  // namespace sim

int main(int count, char** arguments) {
  try {
    return sim::dispatch(count, arguments);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "gpuvet-sim: %s\n", error.what());
    return sim::own_failure;
  }
}
