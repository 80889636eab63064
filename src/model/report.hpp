#pragma once

#include "model/node.hpp"
#include "model/text.hpp"

namespace gpuvet {

BOOST_DEFINE_ENUM_CLASS(Layer, hardware, configuration, placement, code)
BOOST_DEFINE_ENUM_CLASS(Verdict, hardware, configuration, placement, code, clean, unknown)
BOOST_DEFINE_ENUM_CLASS(Segment, gpu_to_gpu, gpu_to_pcie, pcie_to_nic, nic_to_switch, fabric)
BOOST_DEFINE_ENUM_CLASS(Shape, link, gpu, nvswitch, fabric)
BOOST_DEFINE_ENUM_CLASS(Health, ok, unknown, degraded, failed)
BOOST_DEFINE_ENUM_CLASS(Checked, passed, found, not_applicable, unknown)

constexpr Verdict verdict_of(Layer layer) {
  constexpr Verdict verdicts[] = {Verdict::hardware, Verdict::configuration, Verdict::placement, Verdict::code};
  return verdicts[static_cast<size_t>(layer)];
}

// A thing at fault.
struct Subject {
  std::string title;  // short, for a sentence: "GPU 2"
  std::string label;  // in full: "GPU 2 (0000:4c:00.0)"
  std::string key;    // the same from one run to the next
  std::optional<int> gpu;
  std::optional<PciAddress> pci;
  std::optional<GpuUuid> uuid;
  bool personal = false;  // a process or a job

  const std::string& name() const { return title; }
  bool same_device(const Subject& other) const {
    return key == other.key || (gpu && gpu == other.gpu) || (pci && other.pci && pci->same_slot(*other.pci));
  }
};

struct Fix {
  std::vector<std::string> steps;
  std::vector<std::string> commands;
  std::string disruption;
  std::string verify;
};

// The cells of the matrix that a finding colours: a GPU's row, one pair, a NIC's row, or a GPU and a NIC.
struct Mark {
  enum class Over { any, nvlink, pcie };

  Health health = Health::degraded;
  std::optional<int> gpu, peer;
  std::string nic;
  Over over = Over::any;
};

// An operator's word that a finding is known, so that it no longer counts in the verdict.
struct Ack {
  std::string id, node, rule, title;
  std::string cause;                  // the id of the finding that it was acknowledged along with
  std::vector<std::string> subjects;  // their keys
  Severity severity = Severity::warning;
  std::string occurrence;
  std::optional<double> until;  // seconds since 1970
  std::string by, note;
};

// When an agent opens a finding.
enum class Onset { at_once, when_sustained, not_yet };

// What an agent knows of a finding over time.
struct Life {
  std::string episode;    // the same from its opening to its clearing, however its subjects change
  double opened = 0;      // seconds since 1970
  bool clearing = false;  // it was not seen in the last sample
  bool silenced = false;
  std::vector<std::string> jobs;  // that it hit
};

struct Finding {
  Severity severity = Severity::warning;
  std::string title;
  std::vector<Subject> subjects;
  std::vector<std::string> evidence;
  Fix fix;
  std::vector<Mark> marks;
  std::optional<Layer> layer;  // the rule's, unless the evidence says otherwise
  std::optional<Segment> segment;
  std::optional<Shape> shape;
  std::vector<std::string> parts;          // links and the like, named beside the subjects
  std::vector<std::pair<int, int>> links;  // the NVLinks among them: GPU and link
  const Event* event = nullptr;            // the logged event that it rests on, if that is all

  bool symptom = false;       // it shows that something is wrong, and not what
  bool lull = false;          // it shows in the window, but the last sample added nothing
  bool personal = false;      // its title names a process or a job
  bool of_whole_job = false;  // and not of its node
  bool names_node = false;    // in its title
  bool repeats = false;       // another node has the same, and leads the incident

  std::string occurrence;  // changes when an event happens again
  std::string rule, id, incident;
  size_t node = 0;
  bool leads = false;      // it is the cause of its incident
  bool explained = false;  // by the cause of its incident, whose fix covers it
  bool page = false;
  std::optional<Ack> acknowledged;
  Onset onset = Onset::when_sustained;
  std::optional<Life> life;

  bool needs_action() const { return severity >= Severity::warning && !acknowledged; }
};

// The running jobs on several GPUs that a fault is in the way of.
std::vector<std::string> jobs_hit(const Node& node, const Finding& finding);

// Why something could not be checked, and the command that would show it.
struct Gap {
  std::string reason;
  std::string command;
  std::optional<PciAddress> device;  // if it is about that one alone

  bool operator==(const Gap&) const = default;
};

struct Coverage {
  std::string rule;
  size_t node = 0;
  Checked state = Checked::unknown;
  bool judged = false;  // at least in part
  std::string excuse;   // why it does not apply
  std::vector<Gap> gaps;
  std::vector<Gap> blind_spots;  // the same, device by device
};

// The health of each cell of one node's matrix.
struct Matrix {
  std::vector<Health> pairs;              // beside Node::pairs
  std::vector<std::vector<Health>> nics;  // beside Node::nics
};

// Findings point into the evidence, which must outlive the report.
struct Report {
  const Evidence* evidence = nullptr;
  Verdict verdict = Verdict::unknown;
  std::optional<Severity> worst;  // of the findings that need action
  std::string summary;
  std::optional<Segment> segment;
  std::vector<std::string> next;
  std::vector<Finding> findings;  // worst incident first, each led by its cause
  std::vector<Coverage> coverage;
  std::vector<Matrix> matrices;  // beside Evidence::nodes
};

// A number that a rule compares against.
struct Threshold {
  std::string_view id;
  double standard;
  std::string_view meaning;
  std::string_view origin = "gpuvet's own";
};

struct RuleInfo {
  std::string_view id;
  Layer layer;
  std::string_view fires_on;
  std::string_view ignores;
  std::vector<const Threshold*> thresholds;
};

// The operator's choices.
struct Policy {
  std::vector<std::string> disabled_rules;
  std::map<std::string, double, std::less<>> thresholds;
  std::optional<int> expected_gpus;

  bool disables(const RuleInfo& rule) const { return has(disabled_rules, std::string(rule.id)); }
  double operator[](const Threshold& threshold) const {
    const auto chosen = thresholds.find(threshold.id);
    return chosen == thresholds.end() ? threshold.standard : chosen->second;
  }
};

}  // namespace gpuvet
