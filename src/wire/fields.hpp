#pragma once

// The stored fields. These names are the format: renaming one needs a new version and a migration.

#include <boost/describe/class.hpp>

#include "model/fleet.hpp"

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
                       fabric_manager_running, manages_nvswitches, going_down))
BOOST_DESCRIBE_STRUCT(BadCall, (), (call, gpu, seconds, returned, crashed))
BOOST_DESCRIBE_STRUCT(Driver, (),
                      (state, error, source, version, library_version, cuda_version, loaded, open_module,
                       nvlink_disabled, first_attach, confidential_compute, protected_pcie, gpu_count, bad_calls, calls,
                       back_for))
BOOST_DESCRIBE_STRUCT(Port, (), (adapter, number, pci, interface, board, firmware, system_guid, infiniband, signals))
BOOST_DESCRIBE_STRUCT(Process, (),
                      (pid, parent, program, script, gpus, slurm_job, pod, allowed_cpus, granted_cpus, cpu_seconds,
                       watched, memory_state, memory_bytes, environment_state, environment, locked_memory,
                       shared_memory, user))
BOOST_DESCRIBE_STRUCT(Event, (),
                      (kind, code, device, driver, uuid, link, fatal, caused_by, unit, words, pid, process, text, count,
                       most_in_a_minute, first, last, first_stamp, last_stamp, boot, date, source, last_line, user,
                       over))
BOOST_DESCRIBE_STRUCT(Failure, (), (part, links, rule, time))
BOOST_DESCRIBE_STRUCT(Trait, (), (value, severity))
BOOST_DESCRIBE_STRUCT(Measure, (), (value, floor, low_is_bad, severity))
BOOST_DESCRIBE_STRUCT(Profile, (), (hardware, traits, measures))
BOOST_DESCRIBE_STRUCT(Seen, (), (pci, numa, ports, processes, log, log_has_gap))
BOOST_DESCRIBE_STRUCT(Node, (),
                      (name, live, time, seen, host, driver, gpus, pairs, nics, pci, ports, processes, events, settings,
                       watched, learned, failures, labels, profile, silent_for))
BOOST_DESCRIBE_STRUCT(Ack, (), (id, node, rule, title, cause, subjects, severity, occurrence, until, by, note))

BOOST_DESCRIBE_STRUCT(Entry, (),
                      (id, time, kind, severity, title, personal, details, gpus, rule, finding, page, event, code,
                       count, device, uuid))

BOOST_DESCRIBE_ENUM(Mark::Over, any, nvlink, pcie)
BOOST_DESCRIBE_STRUCT(Subject, (), (title, label, key, gpu, pci, uuid, personal))
BOOST_DESCRIBE_STRUCT(Fix, (), (steps, commands, disruption, verify))
BOOST_DESCRIBE_STRUCT(Mark, (), (health, gpu, peer, nic, over))
BOOST_DESCRIBE_STRUCT(Life, (), (episode, opened, clearing, silenced, jobs))
BOOST_DESCRIBE_STRUCT(Finding, (),
                      (severity, title, subjects, evidence, fix, marks, layer, segment, shape, parts, symptom, personal,
                       names_node, occurrence, rule, id, incident, page, acknowledged, life))
BOOST_DESCRIBE_STRUCT(Gap, (), (reason, command, device))
BOOST_DESCRIBE_STRUCT(Tracked, (), (subject, finding, blind_spots, episode, opened, jobs, counted_in))
BOOST_DESCRIBE_STRUCT(Alert, (),
                      (id, node, rule, layer, severity, page, title, subjects, evidence, follows, jobs, fix, started))
BOOST_DESCRIBE_STRUCT(Firing, (), (alert, episodes))
BOOST_DESCRIBE_STRUCT(XidCount, (), (device, code, count, last))
BOOST_DESCRIBE_STRUCT(EventBook, (), (boot_id, sequence, has_gap, events, xids))
BOOST_DESCRIBE_STRUCT(Silence, (), (until, rules, by, note, nodes))
BOOST_DESCRIBE_STRUCT(Controls, (), (silence, paused_until, paused_in, stopped))
BOOST_DESCRIBE_STRUCT(AckRequest, (), (ids, by, note, seconds, undo))
BOOST_DESCRIBE_STRUCT(SourceStatus, (), (name, ok, age, interval, seconds, error))
BOOST_DESCRIBE_STRUCT(AgentStatus, (),
                      (version, started, stalled, paused_until, silence, baseline_learned, sources, xids))

BOOST_DESCRIBE_STRUCT(Digest, (),
                      (node, verdict, summary, findings, jobs, domain, paused, silence, interval, clock_ahead, shape))
BOOST_DESCRIBE_STRUCT(Push, (), (protocol, time, digest, stream, first, count, oldest))
BOOST_DESCRIBE_STRUCT(Receipt, (), (stream, received, stored, wants_digest))
BOOST_DESCRIBE_STRUCT(Join, (), (node, token))
BOOST_DESCRIBE_STRUCT(IncidentAck, (), (incident, note, seconds, undo))
BOOST_DESCRIBE_STRUCT(SilenceRequest, (), (nodes, rules, seconds, note, undo))
BOOST_DESCRIBE_STRUCT(Grant, (), (name, role, created, expires, revoked))
BOOST_DESCRIBE_STRUCT(KnownNode, (), (digest, heard, silent))

}  // namespace gpuvet

// clang-format off
#define WIRE_VALUES(EACH) \
  EACH(Node) EACH(Entry) EACH(EventBook) EACH(Controls) EACH(Silence) EACH(AckRequest) EACH(AgentStatus) \
  EACH(std::vector<Node>) EACH(std::vector<Entry>) EACH(std::vector<Ack>) EACH(std::vector<Tracked>) \
  EACH(std::vector<Failure>) EACH(std::vector<Firing>) EACH(std::vector<Alert>) EACH(std::vector<Grant>) \
  EACH(Push) EACH(Receipt) EACH(Join) EACH(IncidentAck) EACH(SilenceRequest) EACH(Grant) EACH(KnownNode) EACH(Texts)
// clang-format on
