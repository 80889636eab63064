#include "diagnose/conclude.hpp"
#include "diagnose/diagnose.hpp"
#include "diagnose/gaps.hpp"
#include "diagnose/noticed.hpp"

namespace gpuvet::diagnose {
namespace {

// What a clean summary may name, and the rule that shows whether it was looked at.
struct Area {
  std::string_view rule, name;
  bool always = true;  // it is named as not seen, too
};

constexpr Area areas[] = {{"gpu.thermal", "GPU state"},
                          {"nvlink.pcie-fallback", "GPU routes"},
                          {"nvlink.slow", "NVLinks"},
                          {"pcie.width", "PCIe links"},
                          {"net.port-down", "RDMA ports"},
                          {"numa.cpu", "process placement"},
                          {"gpu.xid", "the kernel log"},
                          {"nccl.socket", "NCCL's network", false},
                          {"nccl.env", "NCCL's settings", false},
                          {"nccl.topology", "NCCL's topology", false},
                          {"nccl.slow", "nccl-tests' results", false},
                          {"pcie.p2p-slow", "peer copies", false},
                          {"fleet.drift", "the comparison of settings", false}};

std::string scope_of(const Report& report) {
  std::vector<std::string> seen, unseen;
  for (const auto& [rule, name, always] : areas) {
    bool judged = false, missed = false;
    for (const Coverage& coverage : report.coverage) {
      judged = judged || (coverage.rule == rule && coverage.judged);
      missed = missed || (coverage.rule == rule && !coverage.gaps.empty());
    }
    // The links' counters say little while it is not known which links should be up.
    if (rule == "nvlink.slow" && judged && std::ranges::any_of(report.coverage, [](const Coverage& other) {
          return other.rule == "nvlink.down" && !other.judged;
        })) {
      judged = false;
      missed = true;
    }
    if (rule == "nccl.slow" && missed) {
      seen.emplace_back("nccl-tests' values");
      unseen.emplace_back("a figure to judge NCCL's bandwidth by");
      continue;
    }
    if (judged || (missed && always)) (judged ? seen : unseen).emplace_back(name);
  }
  for (const Input& input : report.evidence->inputs) {
    if (!input.problems.empty()) unseen.push_back(input.formats.empty() ? input.path : "part of " + input.path);
  }
  size_t gpus = 0;
  for (const Node& node : report.evidence->nodes) gpus += node.gpus.size();
  const bool acknowledged =
      std::ranges::any_of(report.findings, [](const Finding& finding) { return finding.acknowledged.has_value(); });
  const bool in_doubt = std::ranges::any_of(
      report.findings, [](const Finding& finding) { return std::ranges::count(areas, finding.rule, &Area::rule) > 0; });
  std::string summary = fmt::format("No {}fault in {}",
                                    acknowledged ? "unacknowledged "
                                    : in_doubt   ? "certain "
                                                 : "",
                                    seen.empty() ? "the little that could be checked" : listed(seen));
  if (report.evidence->nodes.size() > 1) summary += fmt::format(" of {} nodes", report.evidence->nodes.size());
  if (gpus > 0) summary += fmt::format(" ({})", counted(gpus, "GPU"));
  return summary + (unseen.empty() ? "." : fmt::format("; not seen: {}.", listed(unseen)));
}

// Why nothing can be said, if that is so.
std::optional<std::string> doubt(const Report& report) {
  const Evidence& evidence = *report.evidence;
  const Policy policy;
  for (const Node& node : evidence.nodes) {
    if (!node.live) continue;
    const Outcome gpus = each_gpu({node, policy}, [](const Gpu&, const Context&) { return passed(); });
    if (!gpus.gaps.empty()) return gpus.gaps[0].reason;
    if (!gpus.judged) return gpus.excuse;
  }
  if (evidence.nodes.empty()) return "no input was recognised";
  for (const Node& node : evidence.nodes) {
    if (!node.live && node.seen.log == State::failed) return log_coverage({node, policy}).gaps.at(0).reason;
  }
  for (const NoticeKind kind : {NoticeKind::job_failed, NoticeKind::nccl_failed, NoticeKind::peer_exited}) {
    for (const Node& node : evidence.nodes) {
      if (const Notice* failure = node.notice(kind)) return "nothing in the input explains " + quote(*failure);
    }
  }
  if (std::ranges::none_of(report.coverage, &Coverage::judged)) return "the input holds nothing that a rule can judge";
  return std::nullopt;
}

// A symptom is the code's only where the path under it was looked at.
bool path_was_checked(const Report& report) {
  return std::ranges::none_of(report.coverage, [](const Coverage& coverage) {
    return coverage.state == Checked::unknown &&
           (coverage.rule == "gpu.xid" || coverage.rule == "nvlink.down" || coverage.rule == "net.port-down");
  });
}

std::string summary_of(const Report& report, const Finding& cause) {
  const auto& nodes = report.evidence->nodes;
  const auto repeats = std::ranges::count_if(
      report.findings, [&](const Finding& other) { return other.repeats && other.incident == cause.id; });
  if (repeats > 0) return fmt::format("On {} of {} nodes: {}", repeats + 1, nodes.size(), cause.title);
  const bool name_node =
      nodes.size() > 1 && !nodes[cause.node].name.empty() && !cause.of_whole_job && !cause.names_node;
  return name_node ? nodes[cause.node].name + ": " + cause.title : cause.title;
}

}  // namespace

void conclude(Report& report) {
  form_incidents(report);
  for (size_t node = 0; node < report.evidence->nodes.size(); ++node) {
    report.matrices.push_back(colour_matrix(report, node));
  }
  for (const Coverage& coverage : report.coverage) {
    for (const Gap& gap : coverage.gaps) {
      if (!gap.command.empty()) add_once(report.next, gap.command);
    }
  }
  for (const Finding& finding : report.findings) {
    if (finding.needs_action()) report.worst = std::max(report.worst.value_or(finding.severity), finding.severity);
  }

  if (report.worst) {
    const Finding& cause = report.findings.front();

    report.verdict = verdict_of(*cause.layer);
    report.summary = summary_of(report, cause);
    if (cause.symptom && !path_was_checked(report)) {
      report.verdict = Verdict::unknown;
      report.summary += " The hardware under it was not seen.";
    }
    report.segment = cause.segment;
  } else if (const auto reason = doubt(report)) {
    report.summary = fmt::format("Cannot tell: {}.", *reason);
  } else {
    report.verdict = Verdict::clean;
    report.summary = scope_of(report);
  }
}

}  // namespace gpuvet::diagnose
