#include "diagnose/logged.hpp"

#include <cmath>

#include "diagnose/diagnose.hpp"
#include "diagnose/standing.hpp"

namespace gpuvet::diagnose {
namespace {

using enum EventKind;

constexpr const char* unidentified = "an unidentified GPU";

Subject subject_for(const Node& node, const Event& event) {
  if (event.kind == version_mismatch || event.kind == driver_refused) return the_driver;
  if (event.kind == fabric_manager_mismatch) return fabric_manager;
  if (!event.device) return named(unidentified);
  const bool on_gpu = event.driver.starts_with("nvidia") || event.kind == xid || is_loss(event);
  const std::string_view kind = event.kind == sxid           ? "NVSwitch"
                                : on_gpu                     ? "GPU"
                                : is_about_nic(event)        ? "adapter"
                                : event.driver == "pcieport" ? "bridge"
                                                             : "PCI device";
  // In an earlier boot the address may have been another GPU's.
  const Gpu* gpu = node.gpu_at(event.device);
  const bool other_gpu = gpu && gpu->uuid && event.uuid && gpu->uuid != event.uuid;
  static const Node nothing_known;
  Subject subject = subject_at(other_gpu ? nothing_known : node, *event.device, kind);
  if (!subject.uuid) subject.uuid = event.uuid;
  return subject;
}

std::string time_of(const Node& node, const Event& event) {
  if (node.live && event.source.path.empty() && node.host.uptime && event.last.clock == Clock::since_boot) {
    const double age = std::max(*node.host.uptime - event.last.seconds, 1.0);
    const auto [unit, seconds] = age < 120      ? std::pair("second", 1)
                                 : age < 7200   ? std::pair("minute", 60)
                                 : age < 172800 ? std::pair("hour", 3600)
                                                : std::pair("day", 86400);
    return fmt::format(", {}{} ago", event.count > 1 ? "last " : "", counted(std::floor(age / seconds), unit));
  }
  if (event.first_stamp == event.last_stamp) return event.first_stamp.empty() ? "" : " at " + event.first_stamp;
  return fmt::format(" from {} to {}", event.first_stamp, event.last_stamp);
}

std::string evidence_of(const Node& node, const Event& event, const Subject& subject, const Standing& stands) {
  std::string what = event.kind == xid    ? fmt::format("Xid {}", event.code)
                     : event.kind == sxid ? fmt::format("SXid {}", event.code)
                                          : "logged";
  if (event.count > 1) what += fmt::format("{} {} times", what == "logged" ? "" : ",", event.count);
  what += time_of(node, event);
  if (event.pid) {
    what += event.process.empty() ? fmt::format(", PID {}", *event.pid)
                                  : fmt::format(", {} (PID {})", event.process, *event.pid);
  }
  std::string line =
      subject.pci ? fmt::format("{}: {}: \"{}\"", subject, what, event.text)
                  : fmt::format("{}{}: \"{}\"", static_cast<char>(std::toupper(what[0])), what.substr(1), event.text);
  if (!stands.why.empty()) line += fmt::format("; {}", stands.why);
  if (stands.why.empty() && !event.source.path.empty() && !node.live) line += "; the log shows no later reboot";
  return cite(line, event.source);
}

}  // namespace

bool has_ended(const Node& node, const Event& event) {
  return Standings(node).of(event, Severity::critical).at_most == Severity::info;
}

bool is_programs_fault(const Event& event) { return event.kind == xid && grade_xid(event).rule == "workload.fault"; }

Entry entry_of(const Node& node, const Event& event) {
  const Subject subject = subject_for(node, event);
  Entry entry{.time = *event.date,
              .kind = EntryKind::event,
              .details = {event.text},
              .event = event.kind,
              .code = event.code,
              .count = event.count,
              .device = event.device,
              .uuid = subject.uuid};
  if (event.kind == xid || event.kind == sxid) {
    const Code code = event.kind == xid ? grade_xid(event) : grade_sxid(event);
    entry.severity = code.rule.empty() && event.kind == xid ? Severity::info : code.severity;
    entry.title = fmt::format("{}Xid {} on {}{}{}.", event.kind == sxid ? "S" : "", event.code, subject,
                              code.name.empty() ? "" : ": ", code.name);
  } else {
    const bool routine = event.kind == driver_loaded || event.kind == pcie_corrected || event.kind == pcie_link_limited;
    entry.severity = routine ? Severity::info : Severity::warning;
    entry.title = fmt::format("The kernel logged {}{}{}.", name_of(event.kind), event.device ? " on " : "",
                              event.device ? subject.title : "");
  }
  if (event.pid) entry.details.push_back("In " + Process{.pid = *event.pid, .program = event.process}.name());
  if (subject.gpu) entry.gpus.insert(*subject.gpu);
  return entry;
}

std::vector<Subject> subjects_of_events(const Node& node) {
  std::vector<Subject> subjects;
  subjects.reserve(node.events.size());
  for (const Event& event : node.events) subjects.push_back(subject_for(node, event));
  return subjects;
}

Outcome from_log(const Context& context, const EventJudge& judge) {
  constexpr size_t most_lines = 4;
  const Node& node = context.node;
  std::optional<Standings> standings;
  std::map<std::string, std::vector<Finding>> by_device;
  for (size_t place = 0; place < node.events.size(); ++place) {
    const Event& event = node.events[place];
    const Subject& subject = (*context.logged)[place];
    std::optional<Finding> finding = judge(event, subject);
    if (!finding) continue;
    if (!standings) standings.emplace(node);
    const Standing stands = standings->of(event, finding->severity);
    if (stands.at_most < finding->severity) {
      finding->severity = stands.at_most;
      finding->title = fmt::format("{}, but {}", finding->title, stands.why);
      finding->fix = {.steps = {"Check the node as it is now. If this happens again, have the part serviced."},
                      .verify = check_again};
    }
    finding->subjects.insert(finding->subjects.begin(), subject);
    finding->evidence.insert(finding->evidence.begin(), evidence_of(node, event, subject, stands));
    finding->event = &event;
    by_device[subject.key].push_back(std::move(*finding));
  }

  // Lines that name no GPU come in the wake of those that do.
  if (auto unnamed = by_device.extract(unidentified)) {
    std::erase_if(unnamed.mapped(), [&](const Finding& echo) {
      return std::ranges::any_of(by_device, [&](const auto& device) {
        return std::ranges::any_of(device.second,
                                   [&](const Finding& other) { return other.event->coincides(*echo.event) != false; });
      });
    });
    if (!unnamed.mapped().empty()) by_device.insert(std::move(unnamed));
  }

  Outcome outcome;
  for (auto& [device, findings] : by_device) {
    std::ranges::stable_sort(findings, std::greater{}, &Finding::severity);
    Finding finding = findings.front();
    double latest = 0;
    for (size_t i = 0; i < findings.size(); ++i) {
      if (i > 0 && i < most_lines) finding.evidence.push_back(findings[i].evidence.front());
      if (findings[i].severity == finding.severity) latest = std::max(latest, findings[i].event->last.seconds);
    }
    if (findings.size() > most_lines) {
      finding.evidence.push_back(
          fmt::format("{}: {} of this kind", finding.subjects[0], counted(findings.size() - most_lines, "more event")));
    }
    finding.occurrence = fmt::format("{}@{:.3f}", node.host.boot_id, latest);
    outcome.findings.push_back(std::move(finding));
  }
  return outcome;
}

Outcome from_xids(const Context& context, std::string_view rule,
                  const std::function<std::string(const Event&, const Code&)>& title) {
  return from_log(context, [&](const Event& event, const Subject& gpu) -> std::optional<Finding> {
    const Code code = event.kind == xid ? grade_xid(event) : Code{};
    if (code.rule != rule) return std::nullopt;
    Finding finding{.severity = code.severity, .title = title(event, code), .fix = fix_for(code.action, gpu)};
    if (rule.starts_with("nvlink.")) {
      finding.segment = Segment::gpu_to_gpu;
      if (gpu.gpu) finding.marks = {{.gpu = gpu.gpu, .over = Mark::Over::nvlink}};
      if (event.link) finding.parts = {fmt::format("{} link {}", gpu, *event.link)};
      if (event.link >= 0 && gpu.gpu) finding.links = {{*gpu.gpu, *event.link}};
    }
    return finding;
  });
}

Outcome from_xids(const Context& context, std::string_view rule, const std::string& title) {
  return from_xids(context, rule,
                   [&](const Event& event, const Code&) { return fmt::format("{} (Xid {})", title, xid_of(event)); });
}

}  // namespace gpuvet::diagnose
