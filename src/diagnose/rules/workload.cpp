#include "diagnose/gaps.hpp"
#include "diagnose/logged.hpp"
#include "diagnose/noticed.hpp"

namespace gpuvet::diagnose {
namespace {

Fix debug_program() {
  return {
      .steps = {"This is usually a bug in the program, such as a bad pointer or index. The node can stay in service.",
                "Run it under compute-sanitizer, or with this setting, to find the kernel at fault.",
                "Suspect the GPU only if different programs fault on this one and not on others."},
      .commands = {"export CUDA_LAUNCH_BLOCKING=1"}};
}

Outcome fault(const Context& context) {
  const Outcome logged = from_log(context, [](const Event& event, const Subject&) -> std::optional<Finding> {
    const Code code = event.kind == EventKind::xid ? grade_xid(event) : Code{};
    if (code.rule != "workload.fault") return std::nullopt;
    const std::string process = !event.pid ? "A program" : Process{.pid = *event.pid, .program = event.process}.name();
    Finding finding{.severity = code.severity,
                    .title = fmt::format("{} faulted on $who with Xid {}: {}", process, xid_of(event), code.name),
                    .fix = debug_program()};
    finding.personal = event.pid.has_value();
    if (event.pid) finding.parts = {process};
    return finding;
  });
  // The Xid says the same, and names the GPU.
  if (!logged.findings.empty()) return log_coverage(context) + logged;
  return log_coverage(context) +
         from_notices(context, NoticeKind::program_fault,
                      {Severity::warning, "A kernel of the program faulted", {named("the job")}, {}, debug_program()});
}

}  // namespace

Rules workload_rules() {
  return {{{"workload.fault", Layer::code,
            "An application Xid, such as 13 or 31, with the process that caused it; CUDA's illegal access or failed "
            "assertion.",
            "Xid 43 alone, and on a live node a fault whose process is gone (info)."},
           fault}};
}

}  // namespace gpuvet::diagnose
