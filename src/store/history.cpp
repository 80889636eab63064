#include "store/tables.hpp"
#include "store/timeline.hpp"
#include "wire/wire.hpp"

namespace gpuvet::store {
namespace {

class OwnShelf : public Shelf {
 public:
  explicit OwnShelf(Database& database) : Shelf(own_coarse_interval), database_(database) {}

  std::vector<Piece> blocks(Millis from, Millis to) override {
    std::vector<Piece> found;
    Rows rows =
        database_.query("SELECT id, stretch, tier, first, last FROM blocks WHERE last >= ? AND first <= ?", from, to);
    while (rows.next()) {
      const bool fine = rows.integer(2) == 0;
      found.push_back({rows.integer(0), rows.integer(1), fine ? Tier::fine : Tier::coarse, rows.integer(3),
                       rows.integer(4), fine ? least_reach : longest_reach()});
    }
    return found;
  }

  Streams read(const Piece& piece) override {
    try {
      return read_block(database_, piece.block);
    } catch (const Damaged&) {
      throw Unreadable();
    }
  }

 private:
  Database& database_;
};

std::vector<Entry> read_entries(Database& database, double from, double to, size_t most) {
  std::vector<Entry> entries;
  Rows rows =
      database.query("SELECT json FROM entries WHERE time BETWEEN ? AND ? ORDER BY time DESC, id DESC", from, to);
  while (entries.size() < most && rows.next()) {
    try {
      if (rows.bytes(0).size() <= most_record_bytes) entries.push_back(wire::decode<Entry>(rows.bytes(0)));
    } catch (const wire::Malformed&) {
      continue;
    }
  }
  std::ranges::reverse(entries);
  return entries;
}

std::optional<Scene> read_scene(Database& database, Millis time) {
  // After a step of the clock, the scene must go with the samples, unless a later recording is just beginning.
  OwnShelf shelf(database);
  const std::vector<Piece> recording = pieces_between(shelf, time, time, Tier::fine);
  const int64_t stretch = recording.empty() ? 0 : recording.front().stretch;
  const Millis earliest = recording.empty() ? INT64_MIN : time - least_reach;
  Rows rows = database.query(R"(
      SELECT time, text FROM scenes WHERE (stretch, time) <= (?1, ?2) OR time BETWEEN ?3 AND ?2
      ORDER BY stretch DESC, time DESC, id DESC)",
                             stretch, time, earliest);
  while (rows.next()) {
    try {
      return Scene{to_seconds(rows.integer(0)), decompress(rows.bytes(1))};
    } catch (const Unreadable&) {
      continue;
    }
  }
  return std::nullopt;
}

}  // namespace

// Each query has a connection of its own. So any thread may ask, nothing is held in between, and a file that
// replaced a damaged one is found.
struct History::Parts {
  std::string path;

  template <class Read>
  auto read(Read from) const {
    try {
      Database database(path, Database::Mode::read);
      if (database.is_blank()) throw Error("nothing has been recorded in it");
      return from(database);
    } catch (const Error& error) {
      throw Error(fmt::format("cannot read {}: {}", path, error.what()));
    }
  }
};

History::History(const std::string& path) : parts_(std::make_unique<Parts>(Parts{path})) {
  parts_->read([](Database&) {});
}

History::~History() = default;

std::vector<Entry> History::entries(double from, double to, size_t most) const {
  return parts_->read([&](Database& database) { return read_entries(database, from, to, most); });
}

std::vector<Series> History::series(const SeriesQuery& query) const {
  return parts_->read([&](Database& database) {
    OwnShelf shelf(database);
    return read_series(shelf, query);
  });
}

std::optional<Scene> History::scene_at(double time) const {
  return parts_->read([&](Database& database) { return read_scene(database, to_millis(time)); });
}

std::optional<double> History::replay(Node& node, double time, double span) const {
  return parts_->read([&](Database& database) {
    OwnShelf shelf(database);
    return replay_into(shelf, node, to_millis(time), to_millis(span));
  });
}

}  // namespace gpuvet::store
