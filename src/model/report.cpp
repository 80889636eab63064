#include "model/report.hpp"

namespace gpuvet {

std::vector<std::string> jobs_hit(const Node& node, const Finding& finding) {
  const bool fabric_down = finding.rule == "nvswitch.fabric-manager" && finding.severity == Severity::critical;
  if ((finding.layer != Layer::hardware && !fabric_down) || finding.rule.starts_with("fleet.")) return {};
  const auto is_hit = [&](int gpu) {
    return fabric_down || std::ranges::count(finding.subjects, gpu, &Subject::gpu) > 0 ||
           std::ranges::any_of(finding.marks, [&](const Mark& mark) { return !mark.gpu || mark.gpu == gpu; });
  };
  std::vector<std::string> jobs;
  for (const Process& process : node.processes) {
    if (std::ranges::none_of(process.gpus, is_hit)) continue;
    const Gpu* gpu = node.gpu(*process.gpus.begin());
    if (process.has_other_ranks() || (gpu && node.job_gpus(*gpu).size() > 1)) add_once(jobs, process.job());
  }
  return jobs;
}

}  // namespace gpuvet
