#pragma once

// The stored fields. These names are the format: renaming one needs a new version and a migration.

#include <boost/describe/class.hpp>

#include "model/watch.hpp"

namespace gpuvet {

BOOST_DESCRIBE_STRUCT(Moment, (), (clock, seconds))
BOOST_DESCRIBE_STRUCT(Source, (), (path, line))
BOOST_DESCRIBE_STRUCT(Setting, (), (name, value, source))
BOOST_DESCRIBE_STRUCT(Allowance, (), (bytes, free_bytes))
BOOST_DESCRIBE_STRUCT(NvLink, (), (index, remote, remote_pci, remote_uuid, signals))
BOOST_DESCRIBE_STRUCT(Gpu, (),
                      (index, uuid, pci, device_id, module, model, serial, vbios, inforom, fabric_cluster, access,
                       cpu_affinity, memory_affinity, own_numa_node, signals, links, source))
BOOST_DESCRIBE_STRUCT(Route, (), (path, nvlinks))
BOOST_DESCRIBE_STRUCT(Pair, (), (a, b, route, p2p, source))
BOOST_DESCRIBE_STRUCT(NicRoutes, (), (nic, to_gpu))
BOOST_DESCRIBE_STRUCT(PciDevice, (),
                      (address, role, device_id, parent, root_complex, driver, numa_node, iommu, virtual_function,
                       off_the_bus, initialised, signals))
BOOST_DESCRIBE_STRUCT(PciTree, (), (devices))
BOOST_DESCRIBE_STRUCT(Boot, (), (flags, from_network, when))
BOOST_DESCRIBE_STRUCT(NumaNode, (), (id, cpus, socket, memory_bytes, distances))
BOOST_DESCRIBE_STRUCT(Host, (),
                      (kernel, product, boot_id, distribution, machine, cpu, container, devices_restricted,
                       sees_all_processes, uptime, boot, earlier_boots, numa, peermem, dmabuf, gdrdrv,
                       fabric_manager_running, manages_nvswitches))
BOOST_DESCRIBE_STRUCT(BadCall, (), (call, gpu, seconds, returned, crashed))
BOOST_DESCRIBE_STRUCT(Driver, (),
                      (state, error, source, version, library_version, cuda_version, loaded, open_module,
                       nvlink_disabled, first_attach, confidential_compute, protected_pcie, gpu_count, bad_calls,
                       calls))
BOOST_DESCRIBE_STRUCT(Port, (), (adapter, number, pci, interface, board, firmware, system_guid, infiniband, signals))
BOOST_DESCRIBE_STRUCT(Process, (),
                      (pid, parent, program, script, gpus, slurm_job, pod, allowed_cpus, granted_cpus, cpu_seconds,
                       watched, memory_state, memory_bytes, environment_state, environment, locked_memory,
                       shared_memory))
BOOST_DESCRIBE_STRUCT(Event, (),
                      (kind, code, device, driver, uuid, link, fatal, caused_by, unit, words, pid, process, text, count,
                       most_in_a_minute, first, last, first_stamp, last_stamp, boot, date, source, last_line))
BOOST_DESCRIBE_STRUCT(Seen, (), (pci, numa, ports, processes, log, log_has_gap))
BOOST_DESCRIBE_STRUCT(Node, (),
                      (name, live, time, seen, host, driver, gpus, pairs, nics, pci, ports, processes, events,
                       settings))
BOOST_DESCRIBE_STRUCT(Ack, (), (id, node, rule, title, cause, subjects, severity, occurrence, until, by, note))

BOOST_DESCRIBE_STRUCT(Entry, (),
                      (id, time, kind, severity, title, personal, details, gpus, rule, finding, page, event, code,
                       count, device, uuid))

}  // namespace gpuvet

#define WIRE_VALUES(EACH) EACH(Node) EACH(Entry)
