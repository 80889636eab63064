#pragma once

// What an agent knows beyond one report. Times are seconds since 1970.

#include "model/report.hpp"

namespace gpuvet {

BOOST_DEFINE_ENUM_CLASS(EntryKind, event, opened, updated, cleared, acknowledged, impact, job, agent)

inline constexpr size_t most_entries = 100'000;  // in one answer
inline constexpr double longest_pause = 7 * 86400;

// One line of a node's history.
struct Entry {
  int64_t id = 0;  // an entry recorded again under its id replaces the earlier one
  double time = 0;
  EntryKind kind = EntryKind::agent;
  Severity severity = Severity::info;
  std::string title;
  bool personal = false;             // the title names a process or a job
  std::vector<std::string> details;  // these may always do so
  IdSet gpus;
  std::string node;  // in a hub's answers

  // Of a finding.
  std::string rule, finding;
  bool page = false;

  // Of a logged event, with its repeats.
  std::optional<EventKind> event;
  int code = 0;
  uint64_t count = 1;
  std::optional<PciAddress> device;
  std::optional<GpuUuid> uuid;
};

// One signal of one device over time.
struct Series {
  std::string device;                             // GPU "2", link "2/17", "0000:19:00.0" or "mlx5_0"
  std::vector<std::pair<double, double>> points;  // time and value; a counter gives its total
};

// One incident, as a receiver hears of it.
struct Alert {
  std::string id;  // the same for as long as the incident lasts
  std::string node, rule;
  Layer layer = Layer::hardware;
  Severity severity = Severity::warning;  // never falls
  bool page = false;                      // nor does this
  std::string title;
  std::vector<std::string> subjects, evidence;
  std::vector<std::string> follows;  // the titles of the incident's other findings
  std::vector<std::string> jobs;     // that it hit
  Fix fix;
  double started = 0;
};

// How often a GPU has had one Xid in this boot.
struct XidCount {
  PciAddress device;
  int code = 0;
  uint64_t count = 0;
  double last = 0;
};

// Something that the agent reads from or writes to.
struct SourceStatus {
  std::string name;
  bool ok = false;
  std::optional<double> age;  // seconds since it last succeeded
  double interval = 0;        // seconds between reads; 0 if it is not polled
  double seconds = 0;         // that a read takes
  std::string error;
};

// Planned work, during which no alert is sent.
struct Silence {
  double until = 0;
  std::vector<std::string> rules;  // all, if none is named
  std::string by, note;
  std::vector<std::string> nodes;  // at a hub; all, if none is named
};

struct AgentStatus {
  std::string version;
  double started = 0;
  bool stalled = false;  // sampling has stopped, so the report's readings are stale
  std::optional<double> paused_until;
  std::optional<Silence> silence;
  std::optional<double> baseline_learned;
  std::vector<SourceStatus> sources;
  std::vector<XidCount> xids;
};

// The rest is what an agent keeps across restarts.

// The life of one rule's finding about one subject.
struct Tracked {
  Subject subject;
  Finding finding;               // as it was last seen
  std::vector<Gap> blind_spots;  // that its rule had even then
  std::string episode;           // empty until it opens
  double opened = 0;
  std::vector<std::string> jobs;
  std::string counted_in;  // the boot in which it was counted as a failure

  // These start afresh with the agent, on its steady clock.
  bool seen = false;
  int hits = 0;
  double first_hit = 0, last_hit = 0, absent_for = 0, read_at = 0;

  bool open() const { return !episode.empty(); }
};

struct Firing {
  Alert alert;
  std::vector<std::string> episodes;
};

// The events of one boot.
struct EventBook {
  std::string boot_id;
  std::optional<uint64_t> sequence;  // of the last record of the kernel log that is counted here
  bool has_gap = false;
  std::vector<Event> events;
  std::vector<XidCount> xids;
};

// What operators have asked for.
struct Controls {
  std::optional<Silence> silence;
  std::optional<double> paused_until;  // on the steady clock
  std::string paused_in;               // that boot
  std::optional<double> stopped;       // when the agent was told to, unless it has run since
};

struct AckRequest {
  std::vector<std::string> ids;  // of findings or rules
  std::string by, note;
  double seconds = 7 * 86400;
  bool undo = false;
};

}  // namespace gpuvet
