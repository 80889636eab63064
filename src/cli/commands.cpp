#include "cli/commands.hpp"

#include <unistd.h>

#include <cmath>
#include <system_error>

#include "cli/agent_link.hpp"
#include "cli/evidence.hpp"
#include "cli/hosts.hpp"
#include "diagnose/diagnose.hpp"
#include "model/text.hpp"
#include "os/confine.hpp"
#include "os/file.hpp"
#include "os/time.hpp"
#include "present/present.hpp"
#include "present/web.hpp"
#include "serve/routing.hpp"
#include "share/redactor.hpp"
#include "share/secrets.hpp"
#include "track/ack.hpp"
#include "wire/wire.hpp"

namespace gpuvet::cli {
namespace {

Exit show(const Report& report, View view, const Output& output) {
  if (output.json) {
    present::write_report_json(report, print);
  } else {
    print(view == View::topology ? present::topology_text(report, output.style)
                                 : present::report_text(report, output.style));
  }
  // It can hold what only root may read.
  if (output.html) os::replace_file(*output.html, present::report_html(report), 0600);
  if (report.worst) return report.worst == Severity::critical ? critical : warning;
  return report.verdict == Verdict::clean ? nothing_to_do : cannot_tell;
}

}  // namespace

Report judge(const Evidence& evidence, const Settings& settings, const std::vector<Ack>& acks) {
  Report report = diagnose::run_rules(evidence, settings.policy);
  track::apply(acks, os::wall_time(), report);
  diagnose::conclude(report);
  return report;
}

std::string snapshot_of(const Node& node) { return wire::encode_snapshot(node, "gpuvet " GPUVET_VERSION) + '\n'; }

void print(std::string_view text) {
  if (!os::write_all(STDOUT_FILENO, text)) {
    throw std::system_error(errno, std::generic_category(), "cannot write the output");
  }
}

void complain(std::string_view message) {
  os::write_all(STDERR_FILENO, fmt::format("gpuvet: {}\n", printable(message)));
}

Exit diagnose_command(View view, const std::vector<std::string>& paths, const Settings& settings,
                      const Output& output) {
  const Evidence evidence = with_baseline(paths.empty() ? this_node(settings) : read_paths(paths), settings);
  return show(judge(evidence, settings, paths.empty() ? read_acks(settings) : std::vector<Ack>{}), view, output);
}

Exit past_command(View view, const std::string& time, const Settings& settings, const Output& output) {
  const double at = moment("--at", time);
  if (at > os::wall_time() + 1) throw UsageError(fmt::format("--at {} is in the future", utc(at)));
  // A typed time means all of its second, as history shows it.
  const Evidence evidence =
      with_baseline(evidence_in_history(settings, at == std::floor(at) ? at + 0.999 : at), settings);
  return show(judge(evidence, settings), view, output);
}

std::optional<int> explain_as_child(const std::vector<std::string>& arguments) {
  if (arguments.size() != 1 || arguments[0] != serve::explain_command) return std::nullopt;
  os::confine({.memory_bytes = size_t{2} << 30, .cpu_seconds = 20});
  const Evidence evidence = read_upload();
  present::write_report_json(judge(evidence, {}), print);
  return nothing_to_do;
}

Exit hosts_command(const std::string& host_file, const Settings& settings, const Output& output) {
  const Evidence evidence = with_baseline(collect_from(read_host_file(host_file), settings), settings);
  Report report = judge(evidence, settings);
  if (const size_t silent = evidence.inputs.size() - evidence.nodes.size(); silent > 0 && !report.worst) {
    const std::string of_others = report.verdict == Verdict::clean ? ", and the others show no fault" : "";
    report.summary = evidence.nodes.empty() ? "Cannot tell: no host answered."
                                            : fmt::format("Cannot tell: {} of {} hosts did not answer{}.", silent,
                                                          evidence.inputs.size(), of_others);
    report.verdict = Verdict::unknown;
  }
  return show(report, View::report, output);
}

Exit nccl_xml_command(const std::vector<std::string>& paths, const Settings& settings) {
  const Evidence evidence = paths.empty() ? collect_here(settings) : read_paths(paths);
  if (evidence.nodes.size() > 1) {
    throw UsageError(fmt::format("an NCCL topology describes one node, and the input holds {}", evidence.nodes.size()));
  }
  const auto xml = evidence.nodes.empty() ? std::nullopt : present::nccl_xml(evidence.nodes[0]);
  if (!xml) {
    throw UsageError(
        "no PCI tree with a bridge above a GPU was found. A VM may hide its own: give the output of "
        "gpuvet snapshot or lstopo --of xml from the host");
  }
  print(*xml);
  return nothing_to_do;
}

Exit snapshot_command(const std::string& path, bool redact, const Settings& settings) {
  if (path.empty() && ::isatty(STDOUT_FILENO) != 0) {
    throw UsageError("say where to save the snapshot: gpuvet snapshot -o node.json");
  }
  const Evidence evidence = collect_here(settings);
  std::string snapshot = snapshot_of(evidence.nodes[0]);
  if (redact) {
    share::Redactor redactor;
    redactor.learn(evidence);
    redactor.learn(snapshot);
    snapshot = redactor.redact(share::without_secrets(snapshot));
  }
  if (path.empty() || path == "-") {
    print(snapshot);
  } else {
    os::replace_file(path, snapshot, 0600);  // it can hold what only root may read
    complain(fmt::format("saved {0}; read it with gpuvet explain {0}", path));
  }
  return nothing_to_do;
}

Exit rules_command(const std::string& id, const Settings& settings, const Output& output) {
  const std::vector<RuleInfo> rules = id.empty() ? diagnose::rules() : std::vector{rule_named(id)};
  print(output.json  ? present::rules_json(rules, settings.policy)
        : id.empty() ? present::rule_list(rules, output.style)
                     : present::rule_text(rules[0], settings.policy, output.style));
  return nothing_to_do;
}

}  // namespace gpuvet::cli
