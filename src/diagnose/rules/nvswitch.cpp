#include "diagnose/gaps.hpp"
#include "diagnose/logged.hpp"
#include "diagnose/noticed.hpp"
#include "diagnose/shape.hpp"

namespace gpuvet::diagnose {
namespace {

constexpr const char* manager_log = "journalctl -u nvidia-fabricmanager --no-pager -n 50";

Outcome sxid(const Context& context) {
  const Node& node = context.node;
  const Outcome logged = from_log(context, [](const Event& event, const Subject&) -> std::optional<Finding> {
    const Code code = event.kind == EventKind::sxid ? grade_sxid(event) : Code{};
    if (code.rule.empty()) return std::nullopt;
    // A switch is reset only together with all its GPUs, which a reboot does.
    return Finding{.severity = code.severity,
                   .title = fmt::format("$who logged SXid {}: {}", event.code, code.name),
                   .fix = fix_for(code.action == Action::reset_gpu ? Action::reboot : code.action, {}),
                   .segment = Segment::gpu_to_gpu};
  });
  const bool no_switch = node.seen.pci == State::measured && node.pci.with_role(PciRole::nvswitch).empty();
  if (no_switch) return logged + not_applicable("no NVSwitch is on this host's PCI bus");
  return logged + (node.seen.manager_log && node.seen.log == State::not_seen ? passed() : log_coverage(context));
}

Fix restart_manager(const Context& context) {
  if (context.on_superchip()) {
    return {.steps = {"This rack's switch trays run Fabric Manager. Check their state and this tray's partition there.",
                      "Then drain the node and reset its GPUs, so that they register again."},
            .commands = {"nvidia-smi -q | grep -A 12 Fabric"},
            .verify = check_again};
  }
  return {.steps = {"Read why it stopped, and start it. Its version must be the driver's exactly.",
                    "If the GPUs still do not register, drain the node and reboot."},
          .commands = {manager_log, "sudo systemctl restart nvidia-fabricmanager"},
          .disruption = "A restart can break jobs that are using NVLink.",
          .verify = check_again};
}

std::vector<std::string> bad_health_fields(uint32_t mask) {
  using namespace fabric_field;
  constexpr uint32_t yes = 1, no = 2, correct = 1;
  constexpr std::string_view misconfigurations[] = {
      "a wrong system GUID",   "a wrong chassis serial number", "no partition",        "too few NVLinks",
      "incompatible firmware", "an invalid location",           "an invalid GPU state"};
  std::vector<std::string> bad;
  if ((mask >> degraded_bandwidth & 3) == yes) bad.emplace_back("bandwidth is degraded");
  if ((mask >> route_recovery & 3) == yes) bad.emplace_back("a route is being recovered");
  if ((mask >> route_unhealthy & 3) == yes) bad.emplace_back("a route is unhealthy");
  if ((mask >> timeout_recovery & 3) == yes) bad.emplace_back("it is recovering from an access time-out");
  if ((mask >> partition_assigned & 3) == no) bad.emplace_back("it has no partition");
  if (const uint32_t setup = mask >> configuration & 0xf; setup > correct) {
    bad.push_back(fmt::format("it is misconfigured: {}", setup - 2 < std::size(misconfigurations)
                                                             ? misconfigurations[setup - 2]
                                                             : "unknown cause"));
  }
  return bad;
}

Outcome registration(const Gpu& gpu, const Context& context) {
  const auto& signals = gpu.signals;
  if (signals["fabric_state"].zero()) return not_applicable("this board needs no fabric registration");
  if (!signals["fabric_state"].known() && !signals["fabric_health"].known()) {
    return without_reading(context, gpu, "fabric_state", "a fabric state");
  }
  const bool complete = signals["fabric_state"].value_or(3) == static_cast<int>(FabricState::complete);
  if (!complete || signals["fabric_status"].positive()) {
    const bool started = signals["fabric_state"].is(FabricState::in_progress);
    // Without persistence mode a GPU registers anew for each first client, which gpuvet or nvidia-smi may be.
    // A fragment that someone posts is of a state that lasts.
    if (started && !signals["persistence"].positive() && (context.node.live || signals["persistence"].zero())) {
      return unknown({"the GPUs were still registering with the fabric", "sudo nvidia-smi -pm 1"});
    }
    return found({Severity::critical,
                  "The NVLink fabric has not registered $who, so CUDA cannot start there",
                  {subject_of(gpu)},
                  {fact(gpu, "fabric_state",
                        complete  ? "registration failed"
                        : started ? "registration is still in progress"
                                  : "registration has not started")},
                  restart_manager(context)});
  }
  std::vector<std::string> bad = bad_health_fields(signals["fabric_health_mask"].bits());
  const bool names_no_cause = bad.empty();
  if (names_no_cause && signals["fabric_health"].value_or(0) > 1) {
    bad.emplace_back(signals["fabric_health"].is(2) ? "it is unhealthy" : "its capacity is limited");
  }
  if (bad.empty()) return passed();
  const bool setup = std::ranges::any_of(
      bad, [](const std::string& field) { return contains(field, "partition") || contains(field, "misconfigured"); });
  Finding finding{Severity::warning,
                  "The NVLink fabric reports trouble on $who",
                  {subject_of(gpu)},
                  {fact(gpu, "fabric_health_mask", listed(bad))},
                  restart_manager(context)};
  if (!setup && !names_no_cause) {
    finding.layer = Layer::hardware;
    finding.fix = then(reset_gpu(subject_of(gpu)),
                       "If the fabric still reports it, have the GPU's links and the switches checked.");
  }
  finding.segment = Segment::gpu_to_gpu;
  if (gpu.index) finding.marks = {{.gpu = gpu.index, .over = Mark::Over::nvlink}};
  return found(finding);
}

Outcome manager_process(const Context& context, bool registered) {
  const Host& host = context.node.host;
  const bool gpus_in_use_here = context.node.driver.state == DriverState::working && !context.node.gpus.empty();
  if (!context.node.live || !host.manages_nvswitches || !gpus_in_use_here || context.on_superchip()) return {};
  if (!host.fabric_manager_running) {
    return registered ? Outcome{}
                      : unknown({"the host's processes are hidden, so Fabric Manager cannot be seen",
                                 "systemctl status nvidia-fabricmanager"});
  }
  if (*host.fabric_manager_running) return passed();
  return found({Severity::critical,
                "Fabric Manager is not running, and this board's NVSwitches need it",
                {fabric_manager},
                {"This host manages NVSwitches, and has no nv-fabricmanager process"},
                restart_manager(context)});
}

// By what its own log, its status and the programs that need it say.
Outcome manager_messages(const Context& context) {
  const Node& node = context.node;
  const auto from = [&](NoticeKind kind, Severity severity, const char* title, Fix fix) {
    return from_notices(context, kind,
                        {.severity = severity,
                         .title = title,
                         .subjects = {fabric_manager},
                         .fix = std::move(fix),
                         .segment = Segment::gpu_to_gpu});
  };
  const Fix restart = restart_manager(context);
  const bool needed = switched(node) || node.notice(NoticeKind::fabric_not_ready);
  if (node.notice(NoticeKind::manager_needless) && !needed) {
    return from(
        NoticeKind::manager_needless, Severity::info,
        "Fabric Manager found no NVSwitch, and a machine without one does not need it",
        {.steps = {"If this machine should have NVSwitches, look for them on the bus. Otherwise turn the service off."},
         .commands = {"lspci -d 10de::0680", "sudo systemctl disable nvidia-fabricmanager"}});
  }
  Fix reset_all = restart;
  reset_all.steps = {
      "Drain the node, stop Fabric Manager, reset all GPUs, and start it again; or reboot. Restarting it alone under "
      "running GPUs causes this.",
      "Until then, NCCL_NVLS_ENABLE=0 lets jobs run, more slowly."};
  reset_all.commands = {manager_log};
  return (node.seen.manager_log ? passed() : Outcome{}) +
         from(NoticeKind::manager_failed, needed ? Severity::critical : Severity::warning, "Fabric Manager has failed",
              restart) +
         from(NoticeKind::manager_needless, Severity::warning,
              "Fabric Manager finds no NVSwitch, and the GPUs need one",
              then(restart, "In a VM, pass the NVSwitches through too, or run it on the host.")) +
         from(NoticeKind::manager_stopped, needed ? Severity::critical : Severity::info,
              needed ? "Fabric Manager is not running, and this board's NVSwitches need it"
                     : "Fabric Manager is stopped, which matters if the node has NVSwitches",
              restart) +
         from(NoticeKind::fabric_not_ready, Severity::warning,
              "CUDA cannot start, because the NVLink fabric is not set up", restart) +
         from(NoticeKind::nvls_failed, Severity::warning, "The NVLink fabric refused NCCL's multicast memory",
              reset_all) +
         from(NoticeKind::manager_error, Severity::warning, "Fabric Manager logged errors", reset_all) +
         from(NoticeKind::imex_failed, Severity::warning,
              "NVLink between nodes is there, and IMEX is not set up for it",
              {.steps = {"Start IMEX on every node of the job, with all of them in its node list, and give the job an "
                         "IMEX channel."},
               .commands = {"nvidia-imex-ctl -N", "ls /dev/nvidia-caps-imex-channels"}});
}

Outcome manager(const Context& context) {
  const Outcome logged = from_log(context, [&](const Event& event, const Subject&) -> std::optional<Finding> {
    if (event.kind != EventKind::fabric_manager_mismatch) return std::nullopt;
    Fix fix = restart_manager(context);
    fix.steps = {"Install the Fabric Manager package whose version is the driver's exactly, and start it."};
    return Finding{.severity = Severity::critical,
                   .title = "Fabric Manager cannot start, because its version is not the driver's",
                   .fix = fix};
  });

  const Outcome registered = each_gpu(context, registration);
  return unless_training(context.links_training() && switched(context.node),
                         logged + manager_messages(context) + manager_process(context, registered.judged) + registered);
}

}  // namespace

Rules nvswitch_rules() {
  return {
      {{"nvswitch.sxid", Layer::hardware,
        "An NVSwitch logged an SXid, in the kernel's log or Fabric Manager's, graded by its code and by the word Fatal "
        "or Non-fatal.",
        "Informational codes, and the detail lines of one event."},
       sxid},
      {{"nvswitch.fabric-manager",
        Layer::configuration,
        "Fabric Manager is needed and stopped or of the wrong version; a GPU is not registered; a fabric health field "
        "is bad; CUDA error 802; NVLS or IMEX set-up fails.",
        "Boards that need none; the minutes after boot; a healthy mask, which is not zero.",
        {&boot_grace}},
       manager},
  };
}

}  // namespace gpuvet::diagnose
