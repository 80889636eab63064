// A route says nothing of health: a cell is ok only if what it rests on was read.

#include <algorithm>

#include "diagnose/conclude.hpp"
#include "model/marks.hpp"

namespace gpuvet::diagnose {
namespace {

bool observed(const Gpu* gpu, bool over_nvlink) {
  if (!gpu || !gpu->answered()) return false;
  if (!over_nvlink) return gpu->signals["pcie_width"].known();
  return std::ranges::any_of(gpu->links, [](const NvLink& link) {
    return link.signals["recoveries"].known() || link.signals["receive_errors"].known();
  });
}

}  // namespace

Matrix colour_matrix(const Report& report, size_t place) {
  const Node& node = report.evidence->nodes[place];
  std::vector<const Mark*> marks;
  for (const Finding& finding : report.findings) {
    if (finding.node != place || finding.severity < Severity::warning) continue;
    for (const Mark& mark : finding.marks) marks.push_back(&mark);
  }
  const auto health = [&](bool seen, const auto&... cell) {
    Health worst = seen ? Health::ok : Health::unknown;
    for (const Mark* mark : marks) {
      if (covers(*mark, cell...)) worst = std::max(worst, mark->health);
    }
    return worst;
  };

  Matrix matrix;
  for (const Pair& pair : node.pairs) {
    const bool linked = pair.route.nvlinks > 0;
    matrix.pairs.push_back(health(pair.route.known() && !pair.pcie_only && observed(node.gpu(pair.a), linked) &&
                                      observed(node.gpu(pair.b), linked),
                                  pair));
  }
  for (const NicRoutes& row : node.nics) {
    const bool up =
        std::ranges::any_of(node.ports, [&](const Port& port) { return port.name() == row.nic && port.active(); });
    std::vector<Health>& cells = matrix.nics.emplace_back();
    for (size_t gpu = 0; gpu < row.to_gpu.size(); ++gpu) {
      const auto index = static_cast<int>(gpu);
      cells.push_back(
          health(up && row.to_gpu[gpu] != Path::unknown && observed(node.gpu(index), false), row.nic, index));
    }
  }
  return matrix;
}

}  // namespace gpuvet::diagnose
