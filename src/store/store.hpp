#pragma once

// A node's history, in SQLite. Times are seconds since 1970. docs/history.md describes the format.

#include <functional>
#include <memory>
#include <stdexcept>

#include "model/watch.hpp"

namespace gpuvet::store {

inline constexpr int format_version = 1;

struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Retention {
  double fine = 86400, coarse = 30 * 86400, entries = 365 * 86400;  // seconds of recording
  double bytes = 256e6;
};

// One instant on both clocks. The steady one is only compared within one Recorder's life.
struct Instant {
  double wall = 0, steady = 0;
};

// What the agent must know again after a restart, by name.
using States = std::map<std::string, std::string, std::less<>>;

// Writes on a thread of its own, so that a slow, full or damaged disk never holds up sampling.
class Recorder {
 public:
  // Throws Error only for a history of a later format.
  Recorder(std::string path, const Retention& retention);
  // Writes what is left.
  ~Recorder();

  // As they were last recorded, when it opened.
  const States& recalled() const;
  int64_t new_entry_id();

  // The newest sample of each GPU, link, PCI device and port.
  void add_samples(const Node& node, Instant now);
  // All that a past report needs besides samples. It holds until the next one.
  void add_scene(std::string scene, Instant now);
  // Both are kept or neither. Waits up to `patience` seconds for them to be safe from a kill. Any thread may call it.
  void record(std::vector<Entry> entries, States changed, double patience = 0);
  // Waits until all that it was given is written, or has failed.
  void flush();

  SourceStatus status() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

struct SeriesQuery {
  Scope scope = Scope::gpu;
  std::string signal;
  std::string device;  // as Series names it; empty for all. For links, "2" is all of GPU 2's.
  double from = 0, to = 0;
  double step = 0;               // the least seconds between points; it is raised to keep within `most_points`
  size_t most_points = 200'000;  // of all series together
};

struct Scene {
  double time = 0;
  std::string text;
};

// Reads a history, whether or not a Recorder has it open. Everything throws Error.
class History {
 public:
  explicit History(const std::string& path);
  ~History();

  // The newest `most` of those in the span, oldest first.
  std::vector<Entry> entries(double from, double to, size_t most) const;
  std::vector<Series> series(const SeriesQuery& query) const;

  // The one that held at that time.
  std::optional<Scene> scene_at(double time) const;
  // Slides the samples of the `span` seconds up to `time` into the node's devices. Gives the time of the last, or
  // nothing if the agent was not recording then.
  std::optional<double> replay(Node& node, double time, double span) const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace gpuvet::store
