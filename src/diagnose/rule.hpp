#pragma once

// What a rule is made of. Rules are pure: no I/O and no clock.

#include "diagnose/platform.hpp"
#include "model/report.hpp"
#include "model/text.hpp"

namespace gpuvet::diagnose {

// What a rule makes of one node. The outcomes for its parts add up.
struct Outcome {
  std::vector<Finding> findings;
  bool judged = false;
  std::vector<Gap> gaps;
  std::string excuse;

  Outcome& operator+=(Outcome other);
};

inline Outcome operator+(Outcome a, Outcome b) { return std::move(a += std::move(b)); }
inline Outcome passed() { return {.judged = true}; }
inline Outcome not_applicable(std::string why) { return {.excuse = std::move(why)}; }
inline Outcome unknown(Gap gap) { return {.gaps = {std::move(gap)}}; }
// Says that its gaps are about one device.
Outcome about(const std::optional<PciAddress>& device, Outcome outcome);
// Findings of one rule with the same title become one, and "$who" in the title becomes all their subjects.
inline Outcome found(Finding finding) { return {.findings = {std::move(finding)}, .judged = true}; }

inline constexpr Threshold boot_grace{"boot_grace_seconds", 300,
                                      "Links and fabrics may still be training this long after boot"};
inline constexpr Threshold return_grace{"return_grace_seconds", 60,
                                        "The same after an agent sees the driver return from a reload, reset or pause"};
inline constexpr Threshold expected_share{"expected_share", 0.8,
                                          "Speeds and clocks count as low under this share of the expected figure"};

class Fleet;
struct Job;

struct Context {
  const Node& node;
  const Policy& policy;
  const Evidence* evidence = nullptr;
  const Fleet* fleet = nullptr;
  const Node* baseline = nullptr;  // this node's
  const std::vector<Job>* jobs = nullptr;
  const std::vector<Subject>* logged = nullptr;  // what each of the node's events is about

  bool booting() const { return node.host.going_down || node.host.uptime.value_or(1e9) < policy[boot_grace]; }
  bool links_training() const { return booting() || node.driver.back_for.value_or(1e9) < policy[return_grace]; }
  bool in_vm() const;
  bool on_superchip() const;
  // The other GPUs of its model that answered.
  std::vector<const Gpu*> siblings(const Gpu& gpu) const;
  // Their middle value of a signal; of two, the higher.
  std::optional<double> siblings_median(const Gpu& gpu, GpuKey key) const;
};

struct Rule : RuleInfo {
  Outcome (*judge)(const Context&);
};

using Rules = std::vector<Rule>;
Rules driver_rules();
Rules gpu_presence_rules();
Rules gpu_rules();
Rules gpu_clock_rules();
Rules memory_rules();
Rules nvlink_rules();
Rules nvlink_topology_rules();
Rules nvlink_idle_rules();
Rules nvswitch_rules();
Rules pcie_link_rules();
Rules pcie_error_rules();
Rules pcie_peer_rules();
Rules numa_rules();
Rules gdr_rules();
Rules gdr_distance_rules();
Rules iommu_rules();
Rules nccl_error_rules();
Rules net_port_rules();
Rules net_error_rules();
Rules nccl_setting_rules();
Rules nccl_topology_rules();
Rules nccl_transport_rules();
Rules bandwidth_rules();
Rules fleet_rules();
Rules workload_rules();
Rules hang_rules();

Subject subject_of(const Gpu& gpu);
Subject subject_of(const Port& port);
Subject subject_of(const Process& process);
// Whatever is at the address: a GPU, an adapter, a switch or a PCIe port.
Subject subject_at(const Node& node, const PciAddress& address, std::string_view kind = "bridge");
Subject named(const std::string& name);
// A process or a job.
Subject personal(const std::string& name);
// Findings merge by subject, so live and logged ones must name these alike.
inline const Subject the_driver = named("the NVIDIA driver");
inline const Subject fabric_manager = named("Fabric Manager");
// "GPUs 0-3", "mlx5_0 and mlx5_1"
std::string who(const std::vector<Subject>& subjects);

// Adds the file and line, if there are any.
std::string cite(std::string text, const Source& source);
// "GPU 2: text (file:line)"
std::string fact(const Gpu& gpu, GpuKey key, std::string_view text);
// "14 replays in 1.0 s (14 a second)"
std::string describe(const Change& change, std::string_view noun);

// "14 replays more than in the earlier capture", for captures that give no time.
template <Scope scope>
std::optional<std::string> untimed_rise(const Window<scope>& window, Key<scope> key, std::string_view noun,
                                        double least = 1) {
  const double rise = window.untimed_rise(key).value_or(0);
  if (rise < least) return std::nullopt;
  return cite(counted(rise, noun) + " more than in the earlier capture", window.source(key));
}

std::optional<double> upper_median(std::vector<double> values);
// Whether a count shows a rate over the limit. In a short window a stray error or two must not.
bool clearly_over(const Change& change, double per_minute);

}  // namespace gpuvet::diagnose
