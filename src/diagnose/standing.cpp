#include "diagnose/standing.hpp"

#include "diagnose/xid.hpp"

namespace gpuvet::diagnose {
namespace {

using enum EventKind;

constexpr double hour = 3600;

Standing over(std::string_view why) { return {Severity::info, why}; }

bool is_further_down(const Event& boot, const Event& event) {
  return boot.source.path == event.source.path && boot.boot > event.boot &&
         between_dates(event.date, boot.date).value_or(1) > 0;
}

// It takes dates: excerpts are also pasted twice, out of order or newest first.
bool proves_reboot(const Event& boot, const Event& event) {
  constexpr double two_months = 60 * 24 * hour;  // across files, more may be the year before
  const double later_by = between_dates(event.date, boot.date).value_or(0);
  return later_by > 0 && (boot.source.path == event.source.path ? is_further_down(boot, event) : later_by < two_months);
}

bool asks_no_recovery(const Gpu& gpu) { return gpu.answered() && gpu.signals["recovery_action"].zero(); }

Standing application_standing(const Node& node, const Event& event, double age) {
  constexpr double recent = 600;
  if (event.pid && node.seen.processes == State::measured && node.host.sees_all_processes) {
    const bool running = std::ranges::count(node.processes, *event.pid, &Process::pid) > 0;
    return running ? Standing{} : over("the process is gone");
  }
  return age < recent ? Standing{} : over("that was over 10 minutes ago");
}

Standing xid_standing(const Gpu& gpu, const Event& event, double age) {
  const Code code = grade_xid(event);
  if (!gpu.answered() || code.action == Action::service_hardware) return {};
  if (asks_no_recovery(gpu)) return over("the driver asks for no recovery");
  if (code.rule == "memory.uncorrectable" && gpu.signals["ecc_uncorrected"].zero()) {
    return over("the GPU has been reset since");
  }
  if (gpu.signals["recovery_action"].known() || age < hour) return {};
  // An older driver shows neither its advice nor a reset, so time and work must speak for the GPU.
  if (gpu.busy()) return over("the GPU is at work again");
  return age < 24 * hour ? Standing{Severity::warning, "the GPU still answers"}
                         : over("the GPU still answers, over a day later");
}

Standing live_standing(const Node& node, const Event& event, double age) {
  const Gpu* gpu = node.gpu_at(event.device);
  const bool of_gpu = event.kind == xid || is_loss(event);
  const bool all_answer = !node.gpus.empty() && std::ranges::all_of(node.gpus, &Gpu::answered);
  if (event.kind == xid && grade_xid(event).rule == "workload.fault") return application_standing(node, event, age);
  if (of_gpu && event.device && !gpu && all_answer && (node.host.container || node.host.devices_restricted)) {
    return over("that GPU is not one of those given to this container or job");
  }
  if (is_loss(event)) {
    return (event.device ? gpu && gpu->answered() : all_answer) ? over("the GPU answers again") : Standing{};
  }
  switch (event.kind) {
    case xid: return gpu ? xid_standing(*gpu, event, age) : Standing{};
    // The GPUs' advice says little of a switch, so a fresh event counts whatever it is.
    case sxid:
      if (const Action action = grade_sxid(event).action;
          action != Action::none && action != Action::restart_app && all_answer && age >= hour) {
        return std::ranges::all_of(node.gpus, asks_no_recovery) ? over("the driver asks for no recovery")
                                                                : Standing{Severity::warning, "the GPUs still answer"};
      }
      [[fallthrough]];
    case nvlink_training: return all_answer && age >= hour ? over("that was over an hour ago") : Standing{};
    case marked_for_reset:
      return all_answer && (age >= hour || std::ranges::all_of(node.gpus, asks_no_recovery))
                 ? over("the GPUs answer again")
                 : Standing{};
    case version_mismatch:
    case driver_refused: return node.driver.state == DriverState::working ? over("the driver works now") : Standing{};
    case pcie_corrected:
    case pcie_link_lost:
    case nic_module:
    case nic_link_down: return age < hour ? Standing{} : over("that was over an hour ago");
    default: return {};
  }
}

}  // namespace

bool is_loss(const Event& event) {
  return event.kind == off_the_bus || event.kind == init_failed || (event.kind == xid && xid_of(event) == 79);
}

Standings::Standings(const Node& node) : node_(node) {
  for (const Event& event : node.events) {
    const bool withdraws_advice = event.kind == xid && event.code == 154 && event.words == std::vector<uint32_t>{0};
    if (event.kind == booted || event.kind == driver_loaded || event.kind == nic_started || withdraws_advice) {
      endings_.push_back(&event);
    }
  }
}

template <class Test>
bool Standings::ended(const Event& event, Test by) const {
  return std::ranges::any_of(endings_, [&](const Event* later) { return by(*later) && later->follows(event); });
}

Standing Standings::of(const Event& event, Severity severity) const {
  const bool live = node_.live && event.source.path.empty();
  // A saved log cannot show that the part is well again, so a critical event stays a warning.
  const bool lingers =
      !live && severity == Severity::critical && event.kind != version_mismatch && event.kind != driver_refused;
  const Severity afterwards = lingers ? Severity::warning : Severity::info;
  const auto any_boot = [&](auto test) {
    return !live &&
           std::ranges::any_of(endings_, [&](const Event* boot) { return boot->kind == booted && test(*boot, event); });
  };
  if (any_boot(proves_reboot)) return {afterwards, "a reboot followed"};
  if (any_boot(is_further_down)) {
    return {.why = "a boot comes later in the log, but no dates prove that it came later in time"};
  }

  // Not a GPU that fails its probe, which is logged just before the driver says that it has loaded.
  const bool ends_with_driver = event.kind == xid || event.kind == sxid || event.kind == init_failed ||
                                event.kind == marked_for_reset || event.kind == nvlink_training ||
                                event.kind == version_mismatch || (event.kind == driver_refused && !event.device);
  if (ends_with_driver && ended(event, [](const Event& later) { return later.kind == driver_loaded; })) {
    return {afterwards, "the driver was loaded again afterwards"};
  }
  const auto on_device = [&](EventKind kind) {
    return ended(event, [&](const Event& later) { return later.kind == kind && later.device == event.device; });
  };
  if (event.kind == xid && on_device(xid)) return {afterwards, "the driver later asked for no recovery"};
  if (is_about_nic(event) && on_device(nic_started)) return over("the adapter restarted afterwards");
  const Standing now =
      live ? live_standing(node_, event, node_.host.uptime.value_or(0) - event.last.seconds) : Standing{};
  // A later fault, or a GPU that cannot be read, must not bring an old event back.
  return event.over && now.at_most > Severity::info ? over("the node was well again afterwards") : now;
}

}  // namespace gpuvet::diagnose
