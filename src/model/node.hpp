#pragma once

#include "model/event.hpp"
#include "model/gpu.hpp"
#include "model/host.hpp"
#include "model/job.hpp"
#include "model/notice.hpp"
#include "model/pci.hpp"
#include "model/profile.hpp"

namespace gpuvet {

// In one node. Input with more is refused.
inline constexpr size_t most_gpus = 64;

// Starts the name of a node that is known only as a task of srun.
inline constexpr std::string_view task_label = "task ";

// How reading each source went. Only in a source that was measured is absence evidence.
struct Seen {
  State pci = State::not_seen;
  State numa = State::not_seen;
  State ports = State::not_seen;
  State processes = State::not_seen;
  State log = State::not_seen;
  bool log_has_gap = false;
  bool diagnostic = false;   // DCGM's
  bool manager_log = false;  // Fabric Manager's log or status
};

// A time that a part failed. It follows the part, through reboots and from slot to slot.
struct Failure {
  std::string part;  // see Node::part_at
  IdSet links;
  std::string rule;
  double time = 0;  // seconds since 1970
};

// All that is known of one machine, live or from saved output.
struct Node {
  std::string name;
  bool live = false;  // gpuvet collected it on the machine, now or for a snapshot
  Moment time;
  Seen seen;
  Host host;
  Driver driver;
  std::vector<Gpu> gpus;
  std::vector<Pair> pairs;
  std::vector<NicRoutes> nics;
  PciTree pci;
  std::vector<Port> ports;
  std::vector<Process> processes;
  std::vector<Event> events;
  std::vector<Setting> settings;  // of a shell, a log or nccl.conf; a live process has its own

  // From an agent alone.
  bool watched = false;
  bool learned = false;  // it is a baseline that nobody chose
  std::vector<Failure> failures;
  std::map<std::string, std::string> labels;
  std::optional<Profile> profile;    // at a hub, which does not hold what it comes from
  std::optional<double> silent_for;  // seconds, at a hub

  // From saved output alone.
  bool labelled = false;  // its name is a folder's or a task's, and not the host's
  bool borrows = false;   // it has evidence that names no host, and that other nodes have too
  std::vector<Notice> notices;
  Nccl nccl;
  std::vector<Node> nccl_view;  // the machine as NCCL's topology file has it; one at most
  std::vector<Collective> collectives;
  std::vector<CopyTest> copies;
  std::vector<RankState> ranks;

  const Gpu* gpu(int index) const;
  const Gpu* gpu_at(const std::optional<PciAddress>& address) const;
  const Gpu* gpu(const GpuRef& named) const;
  const Port* port(std::string_view adapter) const;
  const Notice* notice(NoticeKind kind) const;
  const Port* port_at(const std::optional<PciAddress>& address) const;
  const Pair* pair(int a, int b) const;
  Path path(const Gpu& gpu, const Port& port) const;
  // By the matrix alone.
  Path path(const Gpu& gpu, std::string_view nic) const;
  // The NUMA nodes that have CPUs and are local to the GPU.
  IdSet local_nodes(const Gpu& gpu) const;
  // The GPUs that share a job with this one, itself included.
  IdSet job_gpus(const Gpu& gpu) const;
  // The serial number of the GPU there, or the adapter's GUID; empty for anything else.
  std::string part_at(const std::optional<PciAddress>& address) const;
};

struct Input {
  std::string path;
  std::vector<std::string> formats;
  std::vector<std::string> problems;
};

struct Evidence {
  std::vector<Input> inputs;
  std::vector<Node> nodes;
  std::vector<Node> baselines;

  // The one of its name, or the only one.
  const Node* baseline_of(const Node& node) const;
};

// Adds what `newer` knows of the same GPU.
void merge(Gpu& gpu, Gpu newer);
// Adds what `more` knows of the same machine.
void merge(Node& node, Node more);
bool same_gpu(const Gpu& a, const Gpu& b);
bool same_port(const Port& a, const Port& b);
bool same_boot(const Node& a, const Node& b);
// Adds the counters of an earlier snapshot, if it is of the same boot.
void add_earlier_counters(Node& node, Node earlier);
// Once all sources are in, works out what follows from them together: addresses, link peers and the matrix.
void complete(Node& node);

}  // namespace gpuvet
