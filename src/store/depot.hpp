#pragma once

// Where a hub keeps records: SQLite or ClickHouse.

#include "store/batch.hpp"
#include "store/database.hpp"
#include "store/fleet.hpp"

namespace gpuvet::store {

// Records that are kept equally long. These numbers are stored.
enum class Keep : uint8_t { entries, coarse, fine };

constexpr Keep keep_of(RecordKind kind) {
  return kind == RecordKind::fine ? Keep::fine : kind == RecordKind::entry ? Keep::entries : Keep::coarse;
}

inline Millis lifetime(const Retention& retention, Keep keep) {
  return to_millis(keep == Keep::fine ? retention.fine : keep == Keep::coarse ? retention.coarse : retention.entries);
}

struct NodeRecord {
  std::string node;
  Record record;
  Millis received = 0;  // on the depot's clock, which runs only while a hub does
};

// One node's records of one kind, in the blocks from one to another.
struct Selection {
  std::string_view node;
  RecordKind kind = RecordKind::fine;
  int64_t from = 0, to = 0;
  bool with_bytes = true;
};

// No answer is larger, whatever an agent has sent.
inline constexpr size_t most_selected_records = 500'000, most_selected_bytes = size_t{64} << 20;

// Everything throws Error.
class Depot {
 public:
  virtual ~Depot() = default;

  // These are for one thread. This comes first, and again after a failure. It gives the clock, 0 if the depot is new.
  virtual Millis open() = 0;
  // On return they are safe. Each replaces any with its key, unless it comes from an older depot.
  virtual void insert(const std::vector<NodeRecord>& records, bool older) = 0;
  virtual void save_clock(Millis clock) = 0;
  // Deletes some of the oldest that were received before then, quickly. False if there are none.
  virtual bool drop_oldest(Keep keep, Millis before) = 0;
  virtual int64_t bytes() = 0;

  // These are for any thread. Records come in the order of their keys, and one may come twice.
  virtual std::vector<Record> select(const Selection& selection) = 0;
  // The highest block of scenes that is not above `time`.
  virtual std::optional<Millis> scene_block(std::string_view node, Millis time) = 0;
  // Newest first; with no name, of all nodes.
  virtual std::vector<NodeRecord> entries(std::string_view node, Millis from, Millis to, size_t most) = 0;
};

// These do no I/O. The second throws Error for a bad URL.
std::unique_ptr<Depot> sqlite_depot(const std::string& path);
std::unique_ptr<Depot> clickhouse_depot(const FleetOptions& options);

// Copies the next part of a SQLite depot into another, whose clock stands at `clock`. After the last part, it sets the
// file aside and gives false.
bool move_part(const std::string& path, Depot& to, Millis clock);

// Queries, which skip what they cannot read.
std::vector<NodeEntry> read_entries(Depot& depot, std::string_view node, Millis from, Millis to, size_t most);
std::vector<Series> read_series(Depot& depot, std::string_view node, const SeriesQuery& query);
std::optional<Scene> read_scene(Depot& depot, std::string_view node, Millis time);
std::optional<double> replay_into(Depot& depot, std::string_view name, Node& node, Millis time, Millis span);

}  // namespace gpuvet::store
