// What a node tells a hub, and which of many nodes' findings are one fault.

#include <boost/container_hash/hash.hpp>
#include <boost/crc.hpp>

#include "diagnose/diagnose.hpp"
#include "diagnose/fleet.hpp"
#include "diagnose/rule.hpp"

namespace gpuvet::diagnose {
namespace {

std::string domain_of(const Node& node) {
  for (const Gpu& gpu : node.gpus) {
    // A board with switches of its own has a cluster of zeros.
    const bool shared = gpu.fabric_cluster.find_first_not_of("0-") != std::string::npos;
    if (shared) return fmt::format("{}/{}", gpu.fabric_cluster, gpu.signals["fabric_clique"].bits());
  }
  return "";
}

// The same for the leaders of nodes' incidents that have one cause.
std::string cause_of(const FleetNode& node, const Finding& leader) {
  constexpr double together = 120;
  const bool in_fabric =
      leader.shape == Shape::nvswitch || leader.shape == Shape::fabric || leader.rule.starts_with("nvswitch.");
  if (in_fabric && !node.digest->domain.empty()) {
    return fmt::format("domain {} {}", before(node.digest->domain, "/"),
                       leader.shape == Shape::nvswitch ? join(leader.parts, " ") : "");
  }
  if (leader.rule == "fleet.silent") return fmt::format("silent {:.0f}", node.heard / together);
  if (leader.rule == "fleet.drift" && !leader.evidence.empty()) {
    return fmt::format("drift {}", before(leader.evidence[0], ", and "));
  }
  // A setting that is wrong on many nodes is one fault; a broken part on each is not.
  if (leader.layer != Layer::hardware) return fmt::format("setting {} {}", leader.rule, leader.title);
  return fmt::format("node {} {}", node.name(), leader.id);
}

void name_incident(const FleetView& fleet, const std::string& cause, Incident& incident) {
  boost::crc_optimal<48, 0x1864CFB86ABFULL> checksum;
  checksum.process_bytes(cause.data(), cause.size());
  incident.id = fmt::format("{:012x}", checksum.checksum());
  const Finding& leader = *incident.findings[0];
  const size_t count = incident.nodes.size();
  if (count == 1) {
    incident.title = leader.title;
  } else if (leader.rule == "fleet.silent") {
    incident.title = fmt::format("{} nodes stopped reporting together.", count);
  } else if (leader.names_node) {
    incident.title =
        fmt::format("{} So {} {}.", leader.title, count == 2 ? "does" : "do", counted(count - 1, "other node"));
  } else {
    const bool in_domain = cause.starts_with("domain ") && !fleet.nodes[leader.node].digest->domain.empty();
    incident.title = fmt::format("On {} nodes{}: {}", count, in_domain ? " of one NVLink domain" : "", leader.title);
  }
}

}  // namespace

uint32_t digest_shape(const Report& report) {
  const Node& node = report.evidence->nodes[0];
  size_t hash = 0;
  const auto add = [&](const auto&... values) { (boost::hash_combine(hash, values), ...); };
  add(report.verdict, node.driver.state, node.driver.version, node.gpus.size(), node.failures.size());
  for (const Finding& finding : report.findings) {
    if (finding.life) {
      add(finding.id, finding.severity, finding.page, finding.incident, finding.acknowledged.has_value(),
          finding.life->silenced);
    }
  }
  for (const Process& process : node.processes) add(process.slurm_job, process.pod, process.pid);
  return static_cast<uint32_t>(hash);
}

Digest digest_of(const Report& report) {
  constexpr size_t most_lines = 24, most_failures = 200, most_jobs = 64;
  const Node& node = report.evidence->nodes[0];
  Digest digest{.node = {.name = node.name,
                         .live = true,
                         .time = node.time,
                         .driver = {.version = node.driver.version},
                         .watched = true,
                         .labels = node.labels,
                         .profile = profile_of(node)},
                .verdict = report.verdict,
                .summary = report.summary,
                .domain = domain_of(node),
                .paused = node.driver.state == DriverState::paused,
                .shape = digest_shape(report)};
  for (const Gpu& gpu : node.gpus) {
    digest.node.gpus.push_back({.index = gpu.index,
                                .uuid = gpu.uuid,
                                .pci = gpu.pci,
                                .model = gpu.model,
                                .serial = gpu.serial,
                                .access = Access::unread});
  }
  digest.node.failures.assign(
      node.failures.end() - static_cast<ptrdiff_t>(std::min(node.failures.size(), most_failures)), node.failures.end());
  // While links train and modules load, a node is like no other.
  if (const Policy policy; Context{node, policy}.links_training()) {
    digest.node.profile = {digest.node.profile->hardware};
  }
  for (const Process& process : node.processes) {
    if (digest.jobs.size() < most_jobs) add_once(digest.jobs, process.job());
  }
  for (const Finding& finding : report.findings) {
    if (!finding.life || digest.findings.size() == most_findings) continue;
    Finding& copy = digest.findings.emplace_back(finding);
    copy.event = nullptr;
    copy.evidence.resize(std::min(copy.evidence.size(), most_lines));
  }
  return digest;
}

void group_incidents(FleetView& fleet) {
  std::map<std::string, Incident> by_cause;
  for (size_t place = 0; place < fleet.nodes.size(); ++place) {
    FleetNode& node = fleet.nodes[place];
    std::map<std::string_view, Incident*> of_node;
    for (Finding& finding : node.findings) {
      finding.node = place;
      Incident*& incident = of_node[finding.incident];
      if (!incident) incident = &by_cause[cause_of(node, finding)];
      incident->findings.push_back(&finding);
      incident->severity = std::max(incident->severity, finding.severity);
      if (incident->nodes.empty() || incident->nodes.back() != place) incident->nodes.push_back(place);
    }
  }
  for (auto& [cause, incident] : by_cause) {
    name_incident(fleet, cause, incident);
    fleet.incidents.push_back(std::move(incident));
  }
  std::ranges::stable_sort(fleet.incidents, std::greater{}, [](const Incident& incident) {
    return std::tuple(incident.needs_action(), incident.severity, incident.findings[0]->page, incident.nodes.size());
  });
}

}  // namespace gpuvet::diagnose
