#pragma once

#include "model/report.hpp"
#include "model/text.hpp"

namespace gpuvet::diagnose {

// Values that cannot hold a shell's special characters.
template <class Value>
inline constexpr bool pasteable =
    std::is_arithmetic_v<Value> || std::same_as<Value, PciAddress> || std::same_as<Value, GpuUuid> ||
    std::same_as<Value, IdSet> || std::same_as<Value, DeviceName>;

// A fixed template filled with validated values. Passing it text does not compile.
template <class... Values>
  requires(pasteable<Values> && ...)
std::string command(fmt::format_string<const Values&...> text, const Values&... values) {
  return fmt::format(text, values...);
}

// An nvidia-smi query of one GPU. `options` is a literal.
std::string query_gpu(const char* options, const Subject& gpu);
// An nvidia-smi command that changes one GPU. An index could name another GPU by the time that it is run,
// so without a UUID or an address this gives the command that finds them.
std::string change_gpu(const std::string& options, const Subject& gpu);

inline constexpr const char* drain_first = "Drain the node, and let its jobs end or stop them.";
inline constexpr const char* check_again = "gpuvet check";
inline constexpr const char* as_root = "sudo gpuvet check";
inline constexpr const char* bug_report = "sudo nvidia-bug-report.sh";

BOOST_DEFINE_ENUM_CLASS(Action, none, restart_app, reset_gpu, reboot, service_hardware)

Fix reset_gpu(const Subject& gpu);
Fix reboot_node();
Fix service(std::string what);
Fix fix_for(Action action, const Subject& gpu);
// An agent holds the GPUs open, which blocks a reset or an unloading of the driver.
void pause_around_resets(Fix& fix);
// With one more step at its end.
Fix then(Fix fix, std::string step);

}  // namespace gpuvet::diagnose
