#include "present/metrics.hpp"

#include <boost/describe/enumerators.hpp>
#include <boost/mp11/algorithm.hpp>
#include <set>

#include "model/totals.hpp"
#include "model/units.hpp"
#include "present/metrics_writer.hpp"

namespace gpuvet::present {
namespace {

template <class Device>
struct WithLabels {
  const Device* device;
  Labels labels;
};

template <class Device>
using Devices = std::vector<WithLabels<Device>>;

Labels labels_of(const Gpu& gpu) { return Labels().add("gpu", gpu.index).add("uuid", gpu.uuid); }
Labels labels_of(const PciDevice& device) { return Labels().add("pci", device.address).add("role", device.role); }
Labels labels_of(const Port& port) { return Labels().add("adapter", port.adapter).add("port", port.number); }

template <class Device>
Devices<Device> with_labels(const std::vector<Device>& devices) {
  Devices<Device> labelled;
  for (const Device& device : devices) labelled.push_back({&device, labels_of(device)});
  return labelled;
}

Devices<NvLink> links_of(const Devices<Gpu>& gpus) {
  Devices<NvLink> links;
  for (const auto& [gpu, labels] : gpus) {
    for (const NvLink& link : gpu->links) links.push_back({&link, Labels(labels).add("link", link.index)});
  }
  return links;
}

// Generous: room that is never written costs nothing, and growing copies all the text.
size_t expected_bytes(const Node& node) {
  constexpr size_t line = 128, other_lines = 1024;
  size_t lines =
      other_lines + node.pci.devices.size() * std::size(pci_signals) + node.ports.size() * std::size(port_signals);
  for (const Gpu& gpu : node.gpus) lines += std::size(gpu_signals) + gpu.links.size() * std::size(link_signals);
  return lines * line;
}

std::string name_under(std::string_view scope, const Signal& signal) {
  std::string name = fmt::format("gpuvet_{}_{}", scope, signal.id);
  // promtool takes "bits" for a unit that should be bytes, but these are counts of single bits.
  if (name.ends_with("_bits")) name.pop_back();
  const std::string_view unit = base_unit(signal).name;
  if (!name.ends_with(unit)) name.append("_").append(unit);
  return signal.kind == Kind::counter ? name + "_total" : name;
}

template <Scope scope, class Device>
void write_signals(MetricsWriter& out, const Devices<Device>& devices) {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> all;
    for (const Signal& signal : signals_of(scope)) all.push_back(metric_name(scope, signal));
    return all;
  }();
  for (size_t place = 0; place < names.size(); ++place) {
    const Key<scope> key(place);
    const BaseUnit unit = base_unit(key.signal());
    out.family(names[place], key.signal().kind, key.signal().help);
    for (const auto& [device, labels] : devices) {
      if (const Reading reading = device->signals[key]; reading.known()) out.add(labels, unit.of(reading.value));
    }
  }
}

void write_agent(MetricsWriter& out, const AgentStatus& status) {
  out.family("gpuvet_agent_info", Kind::gauge, "The agent's version").add(Labels().add("version", status.version), 1);
  out.family("gpuvet_agent_start_time_seconds", Kind::gauge, "When the agent started").add({}, status.started);
  out.family("gpuvet_agent_stalled", Kind::gauge, "Sampling has stopped, so readings are withdrawn")
      .add_flag({}, status.stalled);
  out.family("gpuvet_agent_paused", Kind::gauge, "The agent has let go of the GPUs")
      .add_flag({}, status.paused_until.has_value());
  out.family("gpuvet_agent_silenced", Kind::gauge, "Alerts are silenced").add_flag({}, status.silence.has_value());

  const auto each_source = [&](std::string_view name, std::string_view help, auto value_of) {
    out.family(name, Kind::gauge, help);
    for (const SourceStatus& source : status.sources) out.add(Labels().add("source", source.name), value_of(source));
  };
  each_source("gpuvet_source_success", "The last read or delivery succeeded",
              [](const SourceStatus& source) { return source.ok ? 1 : 0; });
  each_source("gpuvet_source_age_seconds", "Time since the source last succeeded",
              [](const SourceStatus& source) { return source.age ? Reading(*source.age) : Reading(); });
  each_source("gpuvet_source_interval_seconds", "Time between reads; 0 if the source is not polled",
              [](const SourceStatus& source) { return source.interval; });
  each_source("gpuvet_source_duration_seconds", "Time that a read or delivery takes",
              [](const SourceStatus& source) { return source.seconds; });
}

void write_xids(MetricsWriter& out, const Node& node, const Devices<Gpu>& gpus, const AgentStatus& status) {
  out.family("gpuvet_gpu_xids_total", Kind::counter, "Xids of any code in this boot");
  for (const auto& [gpu, labels] : gpus) out.add(labels, xid_total(status, *gpu));

  Devices<XidCount> xids;
  for (const XidCount& xid : status.xids) {
    const Gpu* gpu = node.gpu_at(xid.device);
    xids.push_back({&xid, (gpu ? labels_of(*gpu) : Labels()).add("pci", xid.device).add("xid", xid.code)});
  }
  out.family("gpuvet_xid_events_total", Kind::counter, "Xids of one code in this boot");
  for (const auto& [xid, labels] : xids) out.add(labels, static_cast<double>(xid->count));
  out.family("gpuvet_xid_last_seen_timestamp_seconds", Kind::gauge, "When the Xid last happened");
  for (const auto& [xid, labels] : xids) out.add(labels, xid->last);
}

std::string_view state_of(const Finding& finding) {
  if (finding.acknowledged) return "acknowledged";
  if (finding.life && finding.life->silenced) return "silenced";
  return finding.life && finding.life->clearing ? "clearing" : "open";
}

Labels labels_of(const Finding& finding) {
  IdSet gpus;
  std::vector<std::string> others;
  for (const Subject& subject : finding.subjects) {
    if (subject.personal) continue;
    subject.gpu ? gpus.insert(*subject.gpu) : add_once(others, subject.title);
  }
  return Labels()
      .add("rule", finding.rule)
      .add("severity", finding.severity)
      .add("layer", finding.layer)
      .add("id", finding.id)
      .add("incident", finding.incident)
      .add("gpus", fmt::format("{}", fmt::join(gpus, ",")))
      .add("subjects", join(others, ","))
      .add("page", finding.page)
      .add("state", state_of(finding));
}

void write_diagnosis(MetricsWriter& out, const Report& report) {
  out.family("gpuvet_verdict", Kind::gauge, "1 for the node's verdict, 0 for the others");
  boost::mp11::mp_for_each<boost::describe::describe_enumerators<Verdict>>(
      [&](auto verdict) { out.add_flag(Labels().add("verdict", verdict.value), verdict.value == report.verdict); });

  out.family("gpuvet_finding", Kind::gauge, "1 for each finding, while it lasts");
  std::set<std::string> written;
  for (const Finding& finding : report.findings) {
    if (const Labels labels = labels_of(finding); written.insert(labels.text()).second) out.add(labels, 1);
  }

  out.family("gpuvet_rule_coverage", Kind::gauge, "1 for each rule, with how far it could be checked");
  for (const Coverage& coverage : report.coverage) {
    out.add(Labels().add("rule", coverage.rule).add("state", coverage.state), 1);
  }
}

void write_node(MetricsWriter& out, const Node& node) {
  out.family("gpuvet_node_info", Kind::gauge, "The node and its software")
      .add(Labels()
               .add("node", node.name)
               .add("product", node.host.product)
               .add("kernel", node.host.kernel)
               .add("driver", node.driver.version)
               .add("cuda", node.driver.cuda_version),
           1);
  if (node.seen.pci == State::measured) {
    const auto present = std::ranges::count_if(node.pci.devices, [](const PciDevice& device) {
      return device.role == PciRole::gpu && !device.virtual_function && !device.off_the_bus;
    });
    out.family("gpuvet_node_pci_gpus", Kind::gauge, "GPUs on the PCI bus").add({}, static_cast<double>(present));
  }
  if (const auto count = node.driver.gpu_count) {
    out.family("gpuvet_node_driver_gpus", Kind::gauge, "GPUs that the driver counts").add({}, *count);
  }
}

void write_gpus(MetricsWriter& out, const Report& report, const Devices<Gpu>& gpus, const AgentStatus& status) {
  out.family("gpuvet_gpu_info", Kind::gauge, "What the GPU is");
  for (const auto& [gpu, labels] : gpus) {
    out.add(Labels(labels)
                .add("pci", gpu->pci)
                .add("model", gpu->model)
                .add("serial", gpu->serial)
                .add("vbios", gpu->vbios)
                .add("module", gpu->module),
            1);
  }
  // A paused agent asks nothing, and a 0 would raise an alarm during planned work.
  if (!status.paused_until) {
    out.family("gpuvet_gpu_up", Kind::gauge, "The GPU answers the driver");
    for (const auto& [gpu, labels] : gpus) out.add_flag(labels, gpu->answered() && !gpu->signals.samples.empty());
  }
  out.family("gpuvet_gpu_health", Kind::gauge, "0 ok, 1 unknown, 2 degraded, 3 failed");
  for (const auto& [gpu, labels] : gpus) out.add(labels, static_cast<int>(gpu_health(report, *gpu)));
  write_signals<Scope::gpu>(out, gpus);
}

void write_links(MetricsWriter& out, const Node& node, const Devices<NvLink>& links) {
  out.family("gpuvet_link_info", Kind::gauge, "Where the NVLink leads");
  for (const auto& [link, labels] : links) {
    const Gpu* peer = node.gpu_at(link->remote_pci);
    out.add(Labels(labels)
                .add("peer", link->remote)
                .add("peer_pci", link->remote_pci)
                .add("peer_gpu", peer ? peer->index : std::nullopt),
            1);
  }
  write_signals<Scope::link>(out, links);
}

void write_ports(MetricsWriter& out, const Devices<Port>& ports) {
  out.family("gpuvet_port_info", Kind::gauge, "What the RDMA port is");
  for (const auto& [port, labels] : ports) {
    out.add(Labels(labels)
                .add("pci", port->pci)
                .add("interface", port->interface)
                .add("link_layer", port->infiniband ? "infiniband" : "ethernet")
                .add("board", port->board)
                .add("firmware", port->firmware),
            1);
  }
  write_signals<Scope::port>(out, ports);
}

void write_pairs(MetricsWriter& out, const Node& node, const Matrix& matrix) {
  Devices<Pair> pairs;
  for (const Pair& pair : node.pairs) pairs.push_back({&pair, Labels().add("gpu_a", pair.a).add("gpu_b", pair.b)});
  out.family("gpuvet_pair_health", Kind::gauge, "0 ok, 1 unknown, 2 degraded, 3 failed");
  for (size_t i = 0; i < pairs.size(); ++i) out.add(pairs[i].labels, static_cast<int>(matrix.pairs.at(i)));
  out.family("gpuvet_pair_nvlinks", Kind::gauge, "Active NVLinks between the two GPUs");
  for (const auto& [pair, labels] : pairs) {
    if (pair->route.known() && !pair->pcie_only) out.add(labels, pair->route.nvlinks);
  }

  const std::vector<PairTotals> totals = pair_totals(node);
  for (size_t i = 0; i < pairs.size(); ++i) pairs[i].labels.add("via", totals[i].via);
  for (const auto& [signal, total] : pair_counters) {
    out.family(name_under("pair", signal), signal.kind, signal.help);
    for (size_t i = 0; i < pairs.size(); ++i) out.add(pairs[i].labels, totals[i].*total);
  }
}

}  // namespace

std::string metric_name(Scope scope, const Signal& signal) { return name_under(name_of(scope), signal); }

std::string metrics_text(const Report& report, const AgentStatus& status) {
  const Node& node = report.evidence->nodes.at(0);
  const Devices<Gpu> gpus = with_labels(node.gpus);
  MetricsWriter out(expected_bytes(node));
  write_agent(out, status);
  write_xids(out, node, gpus, status);
  if (status.stalled) return out.take();

  write_diagnosis(out, report);
  write_node(out, node);
  write_gpus(out, report, gpus, status);
  write_links(out, node, links_of(gpus));
  write_pairs(out, node, report.matrices.at(0));
  write_signals<Scope::pci>(out, with_labels(node.pci.devices));
  write_ports(out, with_labels(node.ports));
  return out.take();
}

}  // namespace gpuvet::present
