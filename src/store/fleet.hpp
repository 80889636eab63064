#pragma once

// History on its way from agents to a hub, and at the hub. docs/hub-storage.md describes both.

#include "store/store.hpp"

namespace gpuvet::store {

// Where a run of batches stands. Numbers start at 1 in each stream, and each Outbox that is opened starts another.
struct Progress {
  std::string stream;
  uint64_t received = 0;  // the hub has all up to this, so the agent goes on from there; 0 if it does not know
  uint64_t stored = 0;    // and these are safe in its store, so the agent may drop them
};

// Batches that follow each other.
struct Parcel {
  std::string stream;
  uint64_t first = 0, count = 0;
  std::string bytes;
  uint64_t oldest = 0;  // that the agent still has: the hub must not wait for earlier ones
};

// An agent's batches, on disk until a hub has stored them. Any thread may call it, and only `next` waits for the disk.
class Outbox {
 public:
  // One frame every `interval` seconds, and one at each scene. Past `bytes`, the oldest fine samples go first.
  Outbox(std::string path, double interval, double bytes);
  ~Outbox();

  // As Recorder's.
  void add_samples(const Node& node, Instant now);
  void add_scene(std::string scene, Instant now);
  void add_entries(std::vector<Entry> entries);

  // Makes a batch of what is new, and gives those that the hub has not received, of about `bytes` at most.
  // Only this writes to the disk, so call it while the hub is away too.
  Parcel next(size_t bytes);
  // What the hub answered.
  void advance(const Progress& progress);
  // Whether there is more than the last `next` gave.
  bool behind() const;
  SourceStatus status() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

// The same without a disk, for a load generator: the bytes of one batch for each call of `take`.
class Batcher {
 public:
  explicit Batcher(double interval);
  ~Batcher();

  void add_samples(const Node& node, Instant now);
  void add_scene(std::string scene, Instant now);
  void add_entries(std::vector<Entry> entries);
  std::string take();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

// A parcel that no agent would send.
struct BadParcel : Error {
  using Error::Error;
};

struct FleetOptions {
  std::string file;        // the SQLite file
  std::string clickhouse;  // a URL, to keep history there instead. What the file holds is then moved over.
  std::string site;        // tells this hub's nodes from those of others that share the ClickHouse
  std::string authorities;
  Retention retention{.bytes = 20e9};
};

struct NodeEntry {
  std::string node;
  Entry entry;
};

// The history of many nodes. Any thread may call it.
class FleetHistory {
 public:
  // Throws Error for a bad URL or a later format. A store that is down is tried again and again.
  explicit FleetHistory(const FleetOptions& options);
  ~FleetHistory();

  // Never waits for the store. It takes nothing while too much waits to be stored, or if earlier batches are missing.
  // Throws BadParcel.
  Progress receive(const std::string& node, const Parcel& parcel);
  SourceStatus status() const;

  // These see all that was received, and throw Error while the store is down.
  // Of one node, or with no name of all: the newest `most`, oldest first.
  std::vector<NodeEntry> entries(const std::string& node, double from, double to, size_t most) const;
  // The rest are as History's.
  std::vector<Series> series(const std::string& node, const SeriesQuery& query) const;
  std::optional<Scene> scene_at(const std::string& node, double time) const;
  std::optional<double> replay(const std::string& name, Node& node, double time, double span) const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

// A hub's own state: a few tables of texts by name, in SQLite. Any thread may call it, and everything throws Error.
class Ledger {
 public:
  explicit Ledger(const std::string& path);
  ~Ledger();

  States all(std::string_view table) const;
  // All or none; an empty text removes its name. It is safe from a kill on return, and if `synced` from a power cut.
  void write(std::string_view table, const States& changes, bool synced);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace gpuvet::store
