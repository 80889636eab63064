#include "model/totals.hpp"
#include "present/json.hpp"
#include "present/parts.hpp"

namespace gpuvet::present {
namespace {

// Text that was not seen is null, not empty.
json::value text(const std::string& value) { return value.empty() ? json::value() : to_json(value); }

// A signal with no value holds its state instead. Counters that were seen twice also have a rate.
template <Scope scope>
json::object with_signals(json::object object, const Window<scope>& window) {
  json::object values, rates;
  for (size_t i = 0; i < signals_of(scope).size(); ++i) {
    const Key<scope> key(i);
    const Reading reading = window[key];
    if (reading.state == State::not_seen) continue;
    values[key.signal().id] = reading.known() ? json::value(reading.value) : to_json(reading.state);
    if (const auto change = key.signal().kind == Kind::counter ? window.change(key) : std::nullopt) {
      rates[key.signal().id] = change->per_second();
    }
  }
  object["signals"] = std::move(values);
  if (!rates.empty()) object["per_second"] = std::move(rates);
  return object;
}

json::object link_json(const NvLink& link) {
  return with_signals({{"index", link.index},
                       {"peer", to_json(link.remote)},
                       {"peer_pci", to_json(link.remote_pci)},
                       {"peer_uuid", to_json(link.remote_uuid)}},
                      link.signals);
}

json::object gpu_json(const Gpu& gpu, Health health) {
  json::object object = with_signals({{"index", to_json(gpu.index)},
                                      {"uuid", to_json(gpu.uuid)},
                                      {"pci", to_json(gpu.pci)},
                                      {"model", text(gpu.model)},
                                      {"health", to_json(health)},
                                      {"access", to_json(gpu.access)},
                                      {"serial", text(gpu.serial)},
                                      {"vbios", text(gpu.vbios)},
                                      {"inforom", text(gpu.inforom)},
                                      {"module", to_json(gpu.module)},
                                      {"fabric_cluster", text(gpu.fabric_cluster)},
                                      {"cpu_affinity", text(gpu.cpu_affinity.name())},
                                      {"memory_affinity", text(gpu.memory_affinity.name())},
                                      {"own_numa_node", to_json(gpu.own_numa_node)}},
                                     gpu.signals);
  object["links"] = to_json(gpu.links, link_json);
  return object;
}

json::object pci_json(const PciDevice& device) {
  return with_signals({{"address", to_json(device.address)},
                       {"role", to_json(device.role)},
                       {"parent", to_json(device.parent)},
                       {"driver", text(device.driver)},
                       {"numa_node", to_json(device.numa_node)},
                       {"iommu", device.role == PciRole::bridge ? json::value() : to_json(device.iommu)}},
                      device.signals);
}

json::object port_json(const Port& port) {
  return with_signals({{"name", port.name()},
                       {"pci", to_json(port.pci)},
                       {"interface", to_json(port.interface)},
                       {"link_layer", port.infiniband ? "InfiniBand" : "Ethernet"},
                       {"board", text(port.board)},
                       {"firmware", text(port.firmware)}},
                      port.signals);
}

json::object process_json(const Process& process) {
  return {{"pid", process.pid},
          {"program", text(process.program)},
          {"script", text(process.script)},
          {"gpus", to_json(std::vector<int>(process.gpus.begin(), process.gpus.end()))},
          {"slurm_job", text(process.slurm_job)},
          {"pod", text(process.pod)},
          {"allowed_cpus", text(process.allowed_cpus.name())},
          {"cpu_seconds", map_json(process.cpu_seconds)},
          {"memory_bytes", map_json(process.memory_bytes)},
          {"environment", map_json(process.environment)}};
}

json::object host_json(const Host& host) {
  const auto numa_json = [](const NumaNode& numa) {
    return json::object{{"id", numa.id},
                        {"cpus", numa.cpus.name()},
                        {"socket", to_json(numa.socket)},
                        {"memory_bytes", to_json(numa.memory_bytes)},
                        {"distances", to_json(numa.distances)}};
  };
  return {{"machine", to_json(host.machine)},
          {"container", host.container},
          {"product", text(host.product)},
          {"cpu", to_json(host.cpu)},
          {"kernel", text(host.kernel)},
          {"boot_flags", host.boot ? to_json(host.boot->flags) : json::value()},
          {"uptime_seconds", to_json(host.uptime)},
          {"peermem", to_json(host.peermem)},
          {"dmabuf", to_json(host.dmabuf)},
          {"gdrdrv", to_json(host.gdrdrv)},
          {"fabric_manager_running", to_json(host.fabric_manager_running)},
          {"numa", to_json(host.numa, numa_json)}};
}

json::object driver_json(const Driver& driver) {
  return {{"state", to_json(driver.state)},
          {"error", text(driver.error)},
          {"version", text(driver.version)},
          {"library_version", text(driver.library_version)},
          {"cuda_version", text(driver.cuda_version)},
          {"open_module", to_json(driver.open_module)},
          {"confidential_compute", to_json(driver.confidential_compute)},
          {"protected_pcie", to_json(driver.protected_pcie)},
          {"nvml_calls", driver.calls}};
}

// How NCCL's log says that the pair talks.
json::value transport_json(const Node& node, const Pair& pair) {
  std::vector<std::string> names;
  for (const Connection& connection : node.nccl.connections) {
    const Gpu *from = node.gpu(connection.gpu), *to = connection.peer ? node.gpu(*connection.peer) : nullptr;
    if (from && to && from != to && pair.has(from->index.value_or(-1)) && pair.has(to->index.value_or(-1))) {
      add_once(names, transport_name(connection));
    }
  }
  return text(join(names, ", "));
}

json::value nccl_json(const Node& node) {
  const Nccl& nccl = node.nccl;
  if (!nccl.logged && node.settings.empty() && node.collectives.empty()) return {};
  const auto connection_json = [&](const Connection& each) {
    const bool names_nic =
        each.nic < std::ssize(nccl.rdma_devices) && each.nic && !nccl.devices_vary && each.network != "Socket";
    return json::object{{"rank", each.rank},
                        {"gpu", each.gpu.name()},
                        {"peer", to_json(each.peer)},
                        {"transport", transport_name(each)},
                        {"nic", names_nic ? to_json(nccl.rdma_devices[static_cast<size_t>(*each.nic)]) : json::value()},
                        {"relayed", each.relayed}};
  };
  const auto run_json = [](const Collective& run) {
    return json::object{{"collective", text(run.name)},
                        {"ranks", run.ranks},
                        {"nodes", run.nodes},
                        {"bytes", run.bytes},
                        {"bus_gigabytes_per_second", run.bus_gigabytes}};
  };
  json::object settings;
  for (const Setting& setting : node.settings) settings.emplace(setting.name, setting.value);
  return json::object{{"version", text(nccl.version)},
                      {"network", text(nccl.network)},
                      {"settings", std::move(settings)},
                      {"connections", to_json(nccl.connections, connection_json)},
                      {"tests", to_json(node.collectives, run_json)}};
}

}  // namespace

json::object node_json(const Report& report, size_t place) {
  const Node& node = report.evidence->nodes[place];
  const Matrix& matrix = report.matrices[place];
  json::array pairs, nics;
  for (size_t i = 0; i < node.pairs.size(); ++i) {
    const Pair& pair = node.pairs[i];
    pairs.push_back(json::object{{"a", pair.a},
                                 {"b", pair.b},
                                 {"path", pair.route.name()},
                                 {"health", to_json(matrix.pairs[i])},
                                 {"p2p", to_json(pair.p2p)},
                                 {"transport", transport_json(node, pair)}});
  }
  for (size_t i = 0; i < node.nics.size(); ++i) {
    nics.push_back(json::object{
        {"name", node.nics[i].nic}, {"paths", to_json(node.nics[i].to_gpu)}, {"health", to_json(matrix.nics[i])}});
  }
  json::object object{{"name", node.name}, {"time", node.live ? to_json(utc(node.time.seconds)) : json::value()}};
  if (!node.labels.empty()) object["labels"] = map_json(node.labels);
  object["driver"] = driver_json(node.driver);
  object["host"] = host_json(node.host);
  object["nccl"] = nccl_json(node);
  object["gpus"] = to_json(node.gpus, [&](const Gpu& gpu) { return gpu_json(gpu, gpu_health(report, gpu, place)); });
  object["pairs"] = std::move(pairs);
  object["nics"] = std::move(nics);
  object["ports"] = to_json(node.ports, port_json);
  object["pci"] = to_json(node.pci.devices, pci_json);
  object["processes"] = to_json(node.processes, process_json);
  return object;
}

}  // namespace gpuvet::present
