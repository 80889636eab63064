// A node as OTLP metrics: under OpenTelemetry's hardware conventions where they have a name, and else under gpuvet.*.

#include <functional>

#include "model/totals.hpp"
#include "model/units.hpp"
#include "notify/otlp_encoding.hpp"

namespace gpuvet::notify {
namespace {

using PointAttributes = Attributes<7>;

enum class Instrument { gauge, counter, up_down_counter };

struct Metric {
  std::string name;
  Instrument instrument = Instrument::gauge;
  std::string_view unit, description;
};

// A signal that the conventions have a name for. Those of one name stand together.
template <Scope scope>
struct Convention {
  Key<scope> key;
  std::string_view name;
  Instrument instrument;
  std::string_view attribute, value;
};

constexpr Convention<Scope::gpu> gpu_conventions[] = {
    {"utilization", "hw.gpu.utilization", Instrument::gauge, "hw.gpu.task", "general"},
    {"pcie_tx", "hw.gpu.io", Instrument::counter, "network.io.direction", "transmit"},
    {"pcie_rx", "hw.gpu.io", Instrument::counter, "network.io.direction", "receive"},
    {"memory_total", "hw.gpu.memory.limit", Instrument::up_down_counter},
    {"memory_used", "hw.gpu.memory.usage", Instrument::up_down_counter},
    {"ecc_corrected", "hw.errors", Instrument::counter, "error.type", "corrected"},
    {"ecc_uncorrected", "hw.errors", Instrument::counter, "error.type", "uncorrected"},
    {"power", "hw.power", Instrument::gauge},
    {"energy", "hw.energy", Instrument::counter},
    {"temperature", "hw.temperature", Instrument::gauge, "hw.sensor_location", "gpu"},
    {"memory_temperature", "hw.temperature", Instrument::gauge, "hw.sensor_location", "memory"},
};

constexpr Convention<Scope::port> port_conventions[] = {
    {"tx", "hw.network.io", Instrument::counter, "network.io.direction", "transmit"},
    {"rx", "hw.network.io", Instrument::counter, "network.io.direction", "receive"},
    {"rate", "hw.network.bandwidth.limit", Instrument::up_down_counter},
};

size_t hash_of(const std::string& text) { return std::hash<std::string>()(text); }

class MetricWriter {
 public:
  using Emit = std::function<void(const std::string&)>;

  MetricWriter(Emit emit, double started, double now, Runs& runs)
      : emit_(std::move(emit)), started_(std::min(started, now)), now_(now), runs_(runs) {}

  // Goes on with the present metric if it has this name.
  void begin(Metric metric) {
    if (metric.name == metric_.name) return;
    finish();
    metric_ = std::move(metric);
    name_hash_ = hash_of(metric_.name);
  }

  void add(const PointAttributes& attributes, Reading reading) {
    enum : uint8_t { data_point = 1, start_time = 2, time = 3, as_double = 4 };
    if (!reading.known()) return;
    point_ = attributes.bytes();
    pbf_writer point(point_);
    if (metric_.instrument != Instrument::gauge) {
      point.add_fixed64(start_time, nanoseconds(start_of(attributes, reading.value)));
    }
    point.add_fixed64(time, nanoseconds(now_));
    point.add_double(as_double, reading.value);
    pbf_writer(data_).add_message(data_point, point_);
  }

  void finish() {
    enum : uint8_t { name = 1, description = 2, unit = 3, gauge = 5, sum = 7 };
    enum : uint8_t { temporality = 2, is_monotonic = 3, cumulative = 2 };
    if (data_.empty()) return;
    if (metric_.instrument != Instrument::gauge) {
      pbf_writer data(data_);
      data.add_enum(temporality, cumulative);
      data.add_bool(is_monotonic, metric_.instrument == Instrument::counter);
    }
    encoded_.clear();
    pbf_writer metric(encoded_);
    metric.add_string(name, metric_.name);
    metric.add_string(description, std::string(metric_.description));
    metric.add_string(unit, std::string(metric_.unit));
    metric.add_message(metric_.instrument == Instrument::gauge ? gauge : sum, data_);
    emit_(encoded_);
    data_.clear();
  }

 private:
  // A hardware counter is older than the agent by an unknown time. OTLP says so with a first point that starts at its
  // own time; after a reset, the counter started no earlier than its last point.
  double start_of(const PointAttributes& attributes, double value) {
    if (metric_.instrument != Instrument::counter) return started_;
    Run& run = runs_.try_emplace(name_hash_ ^ hash_of(attributes.bytes()), Run{now_, now_, value}).first->second;
    run = {std::min(value < run.value ? run.seen : run.start, now_), now_, value};
    return run.start;
  }

  Emit emit_;
  double started_, now_;
  Runs& runs_;
  Metric metric_;
  size_t name_hash_ = 0;
  std::string point_, data_, encoded_;  // kept for their room
};

template <class Device>
struct Described {
  const Device* device;
  PointAttributes brief;  // for the many series of gpuvet.*
  PointAttributes full;   // with all that the conventions recommend
};

template <class Device>
using Devices = std::vector<Described<Device>>;

PointAttributes identify(const Gpu& gpu) {
  return PointAttributes().add("hw.id", hardware_id(gpu)).add("gpuvet.gpu", gpu.index);
}

Devices<Gpu> gpus_of(const Node& node) {
  Devices<Gpu> gpus;
  for (const Gpu& gpu : node.gpus) {
    gpus.push_back({&gpu, identify(gpu),
                    identify(gpu)
                        .add("hw.type", "gpu")
                        .add("hw.name", gpu.name())
                        .add("hw.vendor", "NVIDIA")
                        .add("hw.model", gpu.model)
                        .add("hw.serial_number", gpu.serial)
                        .add("hw.driver_version", node.driver.version)
                        .add("hw.firmware_version", gpu.vbios)});
  }
  return gpus;
}

Devices<NvLink> links_of(const Devices<Gpu>& gpus) {
  Devices<NvLink> links;
  for (const Described<Gpu>& gpu : gpus) {
    for (const NvLink& link : gpu.device->links) {
      links.push_back({&link, PointAttributes(gpu.brief).add("gpuvet.link", link.index)});
    }
  }
  return links;
}

Devices<PciDevice> pci_devices_of(const Node& node) {
  Devices<PciDevice> devices;
  for (const PciDevice& device : node.pci.devices) {
    devices.push_back({&device, PointAttributes().add("hw.id", device.address).add("gpuvet.role", device.role)});
  }
  return devices;
}

Devices<Port> ports_of(const Node& node) {
  Devices<Port> ports;
  for (const Port& port : node.ports) {
    const PointAttributes brief = PointAttributes().add("hw.id", port.name());
    ports.push_back({&port, brief,
                     PointAttributes(brief)
                         .add("hw.type", "network")
                         .add("hw.name", port.interface ? port.interface->name() : port.name())
                         .add("hw.model", port.board)
                         .add("hw.firmware_version", port.firmware)});
  }
  return ports;
}

Metric own_metric(std::string_view scope, const Signal& signal) {
  return {fmt::format("gpuvet.{}.{}", scope, signal.id),
          signal.kind == Kind::counter ? Instrument::counter : Instrument::gauge, base_unit(signal).symbol,
          signal.help};
}

Reading in_unit(const BaseUnit& unit, Reading reading) { return reading.known() ? unit.of(reading.value) : reading; }

template <Scope scope, class Device>
void write_signals(MetricWriter& out, const Devices<Device>& devices,
                   std::span<const Convention<scope>> conventions = {}) {
  std::array<bool, signals_of(scope).size()> written{};
  for (const Convention<scope>& convention : conventions) {
    const BaseUnit unit = base_unit(convention.key.signal());
    out.begin({std::string(convention.name), convention.instrument,
               convention.name == "hw.errors" ? "{error}" : unit.symbol});
    for (const Described<Device>& each : devices) {
      out.add(PointAttributes(each.full).add(convention.attribute, convention.value),
              in_unit(unit, each.device->signals[convention.key]));
    }
    written[convention.key.index] = true;
  }
  for (size_t place = 0; place < written.size(); ++place) {
    if (written[place]) continue;
    const Key<scope> key(place);
    const BaseUnit unit = base_unit(key.signal());
    out.begin(own_metric(name_of(scope), key.signal()));
    for (const Described<Device>& each : devices) out.add(each.brief, in_unit(unit, each.device->signals[key]));
  }
}

void write_xids(MetricWriter& out, const Node& node, const Devices<Gpu>& gpus, const AgentStatus& status) {
  out.begin({"gpuvet.gpu.xids", Instrument::counter, "", "Xids of any code in this boot"});
  for (const Described<Gpu>& gpu : gpus) out.add(gpu.brief, xid_total(status, *gpu.device));
  out.begin({"gpuvet.xid.events", Instrument::counter, "", "Xids of one code in this boot"});
  for (const XidCount& xid : status.xids) {
    const Gpu* gpu = node.gpu_at(xid.device);
    out.add(identify(gpu ? *gpu : Gpu{.pci = xid.device}).add("gpu.xid_error_id", xid.code),
            static_cast<double>(xid.count));
  }
}

void write_gpus(MetricWriter& out, const Report& report, const Devices<Gpu>& gpus) {
  out.begin({"hw.status", Instrument::up_down_counter, "1"});
  for (const Described<Gpu>& gpu : gpus) {
    const Health health = gpu_health(report, *gpu.device);
    if (health == Health::unknown) continue;
    for (const Health state : {Health::ok, Health::degraded, Health::failed}) {
      out.add(PointAttributes(gpu.full).add("hw.state", state), state == health ? 1 : 0);
    }
  }
  out.begin({"hw.gpu.memory.utilization", Instrument::gauge, "1"});
  for (const Described<Gpu>& gpu : gpus) {
    const Reading used = gpu.device->signals["memory_used"], total = gpu.device->signals["memory_total"];
    if (used.known() && total.positive()) out.add(gpu.full, used.value / total.value);
  }
  write_signals<Scope::gpu>(out, gpus, gpu_conventions);
}

void write_ports(MetricWriter& out, const Devices<Port>& ports) {
  out.begin({"hw.network.up", Instrument::up_down_counter, "1"});
  for (const Described<Port>& port : ports) {
    if (port.device->signals["state"].known()) out.add(port.full, port.device->active() ? 1 : 0);
  }
  write_signals<Scope::port>(out, ports, port_conventions);
}

void write_pairs(MetricWriter& out, const Node& node, const Matrix& matrix) {
  std::vector<PointAttributes> pairs;
  for (const Pair& pair : node.pairs) {
    pairs.push_back(PointAttributes().add("gpuvet.gpu_a", pair.a).add("gpuvet.gpu_b", pair.b));
  }
  out.begin({"gpuvet.pair.health", Instrument::gauge, "", "0 ok, 1 unknown, 2 degraded, 3 failed"});
  for (size_t i = 0; i < pairs.size(); ++i) out.add(pairs[i], static_cast<int>(matrix.pairs.at(i)));

  const std::vector<PairTotals> totals = pair_totals(node);
  for (size_t i = 0; i < pairs.size(); ++i) pairs[i].add("gpuvet.via", totals[i].via);
  for (const auto& [signal, total] : pair_counters) {
    out.begin(own_metric("pair", signal));
    for (size_t i = 0; i < pairs.size(); ++i) out.add(pairs[i], totals[i].*total);
  }
}

void write_node(MetricWriter& out, const Report& report, const AgentStatus& status) {
  const Node& node = report.evidence->nodes.at(0);
  const Devices<Gpu> gpus = gpus_of(node);
  out.begin({"gpuvet.agent.stalled", Instrument::gauge, "", "Sampling has stopped, so readings are withdrawn"});
  out.add({}, status.stalled ? 1 : 0);
  write_xids(out, node, gpus, status);
  if (status.stalled) return;

  write_gpus(out, report, gpus);
  write_signals<Scope::link>(out, links_of(gpus));
  write_pairs(out, node, report.matrices.at(0));
  write_signals<Scope::pci>(out, pci_devices_of(node));
  write_ports(out, ports_of(node));
}

}  // namespace

std::string metrics_request(const Report& report, const AgentStatus& status, double now, Runs& runs) {
  // Most points are counters. Room that is never written costs nothing, and growing copies the request.
  constexpr size_t bytes_for_each_counter = 256;
  std::string request;
  request.reserve(runs.size() * bytes_for_each_counter);
  write_request(request, {report.evidence->nodes.at(0).name, status.version}, [&](MetricWriter::Emit emit) {
    MetricWriter out(std::move(emit), status.started, now, runs);
    write_node(out, report, status);
    out.finish();
  });
  return request;
}

}  // namespace gpuvet::notify
