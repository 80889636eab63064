// A hub's records in one SQLite file.

#include <mutex>

#include "store/depot.hpp"

namespace gpuvet::store {
namespace {

// Each Keep has a range of ids, which rise as records arrive. So what is deleted together lies together.
constexpr Schema schema{1, R"(
CREATE TABLE records(id INTEGER PRIMARY KEY, node BLOB, kind INTEGER, block INTEGER, stretch INTEGER, place INTEGER,
                     time INTEGER, reach INTEGER, received INTEGER, packed BLOB);
CREATE UNIQUE INDEX records_by_key ON records(node, kind, block, stretch, place);
CREATE INDEX entries_by_time ON records(time, block) WHERE kind = 3;
CREATE INDEX entries_by_node ON records(node, time, block) WHERE kind = 3;
CREATE TABLE marks(name TEXT PRIMARY KEY, value INTEGER) WITHOUT ROWID;
)"};

constexpr int64_t ids_each = int64_t{1} << 56;
constexpr int64_t most_free_bytes = int64_t{32} << 20;

int64_t first_id(Keep keep) { return static_cast<int64_t>(keep) * ids_each; }

// Of a row that starts with kind, block, stretch, place, time, reach and packed.
Record record_of(const Rows& row) {
  return {static_cast<RecordKind>(row.integer(0) & 3),
          row.integer(1),
          row.integer(2),
          row.integer(3),
          row.integer(4),
          row.integer(5),
          std::string(row.bytes(6))};
}

Millis clock_of(Database& file) {
  return std::clamp<Millis>(file.integer("SELECT value FROM marks WHERE name = 'clock'"), 0, INT64_MAX / 4);
}

class SqliteDepot : public Depot {
 public:
  explicit SqliteDepot(std::string path) : path_(std::move(path)) {}

  ~SqliteDepot() override {
    reader_.reset();
    try {
      if (file_) file_->run("PRAGMA wal_checkpoint(TRUNCATE)");
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the log still has all of it
    }
  }

  Millis open() override {
    file_.reset();
    {
      const std::lock_guard lock(reader_mutex_);
      reader_.reset();
      if (damaged_) set_aside(path_, "damaged");
      damaged_ = false;
    }
    return write([&] {
      file_.emplace(path_, schema);
      // An agent drops what is acknowledged, so each commit is synced. A long log writes a busy page back less often.
      file_->run_script(R"(PRAGMA synchronous = FULL; PRAGMA cache_size = -16384; PRAGMA wal_autocheckpoint = 8192;
                           PRAGMA journal_size_limit = 67108864)");
      // A move that was given up would miss what is written from now on.
      file_->run("DELETE FROM marks WHERE name = 'moved'");
      return clock_of(*file_);
    });
  }

  void insert(const std::vector<NodeRecord>& records, bool /*older*/) override {
    transact([&] {
      std::array<int64_t, 3> last_ids{};
      for (const auto& [node, record, received] : records) {
        const Keep keep = keep_of(record.kind);
        int64_t& id = last_ids.at(static_cast<size_t>(keep));
        if (id == 0) {
          id = std::max(first_id(keep),
                        file_->integer("SELECT max(id) FROM records WHERE id < ?", first_id(keep) + ids_each));
        }
        file_->run("REPLACE INTO records VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", ++id, Blob{node},
                   static_cast<int64_t>(record.kind), record.block, record.stretch, record.place, record.time,
                   record.reach, received, Blob{record.packed});
      }
      if (!records.empty()) mark_clock(records.back().received);
    });
  }

  void save_clock(Millis clock) override {
    transact([&] { mark_clock(clock); });
  }

  bool drop_oldest(Keep keep, Millis before) override {
    bool dropped = false;
    transact([&] {
      const int64_t first = first_id(keep);
      if (file_->integer("SELECT received < ? FROM records WHERE id >= ? AND id < ? ORDER BY id LIMIT 1", before, first,
                         first + ids_each) == 0) {
        return;
      }
      // A large step finds several of a node's records on each page of the index that it changes.
      const int64_t step = std::clamp<int64_t>(file_->used_bytes() >> 16, 16, 8192);
      const int64_t oldest = file_->integer("SELECT min(id) FROM records WHERE id >= ?", first);
      dropped = file_->run("DELETE FROM records WHERE id >= ? AND id < ? AND received < ?", oldest, oldest + step,
                           before) > 0;
      if (file_->free_bytes() > most_free_bytes) file_->run_script("PRAGMA incremental_vacuum(4096)");
    });
    return dropped;
  }

  int64_t bytes() override {
    return write([&] { return file_->used_bytes(); });
  }

  std::vector<Record> select(const Selection& selection) override {
    std::vector<Record> records;
    read([&](Database& file) {
      Rows rows = file.query(R"(
          SELECT kind, block, stretch, place, time, reach, iif(?, packed, '') FROM records INDEXED BY records_by_key
          WHERE node = ? AND kind = ? AND block BETWEEN ? AND ? ORDER BY block, stretch, place)",
                             int64_t{selection.with_bytes}, Blob{selection.node}, static_cast<int64_t>(selection.kind),
                             selection.from, selection.to);
      for (size_t bytes = 0; records.size() < most_selected_records && bytes < most_selected_bytes && rows.next();) {
        bytes += records.emplace_back(record_of(rows)).packed.size();
      }
    });
    return records;
  }

  std::optional<Millis> scene_block(std::string_view node, Millis time) override {
    std::optional<Millis> block;
    read([&](Database& file) {
      Rows row = file.query("SELECT block FROM records WHERE node = ? AND kind = 2 AND block <= ? ORDER BY block DESC",
                            Blob{node}, time);
      if (row.next()) block = row.integer(0);
    });
    return block;
  }

  std::vector<NodeRecord> entries(std::string_view node, Millis from, Millis to, size_t most) override {
    static constexpr const char* of_all = R"(
        SELECT kind, block, stretch, place, time, reach, packed, node FROM records INDEXED BY entries_by_time
        WHERE kind = 3 AND time BETWEEN ?2 AND ?3 ORDER BY time DESC, block DESC)";
    static constexpr const char* of_one = R"(
        SELECT kind, block, stretch, place, time, reach, packed, node FROM records INDEXED BY entries_by_node
        WHERE kind = 3 AND node = ?1 AND time BETWEEN ?2 AND ?3 ORDER BY time DESC, block DESC)";
    std::vector<NodeRecord> found;
    read([&](Database& file) {
      Rows rows = file.query(node.empty() ? of_all : of_one, Blob{node}, from, to);
      for (size_t bytes = 0; found.size() < most && bytes < most_selected_bytes && rows.next();) {
        found.push_back({std::string(rows.bytes(7)), record_of(rows)});
        bytes += found.back().record.packed.size();
      }
    });
    return found;
  }

 private:
  void mark_clock(Millis clock) { file_->run("REPLACE INTO marks VALUES('clock', ?)", clock); }

  int64_t write(const std::function<int64_t()>& work) {
    const auto explained = [&](const Error& error) { return fmt::format("cannot write {}: {}", path_, error.what()); };
    try {
      return work();
    } catch (const LaterFormat& error) {
      throw LaterFormat(explained(error));
    } catch (const Full& error) {
      throw Full(explained(error));
    } catch (const Damaged& error) {
      damaged_ = true;
      throw Error(explained(error));
    } catch (const Error& error) {
      throw Error(explained(error));
    }
  }

  void transact(const std::function<void()>& work) {
    write([&] {
      if (file_->was_moved()) throw Error("it was moved or deleted");
      file_->transact(work);
      return 0;
    });
  }

  void read(const std::function<void(Database&)>& work) {
    const std::lock_guard lock(reader_mutex_);
    try {
      if (!reader_) reader_.emplace(path_, Database::Mode::read, schema.format);
      work(*reader_);
    } catch (const Error& error) {
      reader_.reset();
      throw Error(fmt::format("cannot read {}: {}", path_, error.what()));
    }
  }

  std::string path_;
  std::optional<Database> file_;
  bool damaged_ = false;
  std::mutex reader_mutex_;
  std::optional<Database> reader_;
};

// False if nothing was left.
bool copy_part(Database& file, Depot& to, Millis clock) {
  constexpr size_t part_bytes = size_t{8} << 20;
  // Each record keeps its age.
  const Millis shift = clock - clock_of(file);
  int64_t moved = file.integer("SELECT value FROM marks WHERE name = 'moved'");
  std::vector<NodeRecord> records;
  {
    Rows rows = file.query(R"(
        SELECT kind, block, stretch, place, time, reach, packed, node, received, id FROM records
        WHERE id > ? ORDER BY id)",
                           moved);
    for (size_t bytes = 0; bytes < part_bytes && rows.next();) {
      records.push_back({std::string(rows.bytes(7)), record_of(rows), rows.integer(8) + shift});
      bytes += sizeof(NodeRecord) + records.back().record.packed.size();
      moved = rows.integer(9);
    }
  }
  if (records.empty()) return false;
  to.insert(records, true);
  file.run("REPLACE INTO marks VALUES('moved', ?)", moved);
  return true;
}

}  // namespace

std::unique_ptr<Depot> sqlite_depot(const std::string& path) { return std::make_unique<SqliteDepot>(path); }

bool move_part(const std::string& path, Depot& to, Millis clock) {
  try {
    {
      Database file(path, schema);
      if (copy_part(file, to, clock)) return true;
      // Without its mark, a file that is put back is moved again in full.
      file.run_script("DELETE FROM marks WHERE name = 'moved'; PRAGMA wal_checkpoint(TRUNCATE)");
    }
    set_aside(path, "moved");
  } catch (const Damaged&) {
    set_aside(path, "damaged");
  }
  return false;
}

}  // namespace gpuvet::store
