#include "store/tables.hpp"

namespace gpuvet::store {

// `began`, `ended` and `recorded` count the milliseconds of recording since the history was made.
const Schema history_schema{format_version, R"(
CREATE TABLE blocks(id INTEGER PRIMARY KEY, tier INTEGER, stretch INTEGER, first INTEGER, last INTEGER,
                    began INTEGER, ended INTEGER, sealed INTEGER);
CREATE TABLE chunks(id INTEGER PRIMARY KEY, block INTEGER, changes BLOB, residuals BLOB);
CREATE INDEX chunks_by_block ON chunks(block);
CREATE TABLE scenes(id INTEGER PRIMARY KEY, stretch INTEGER, time INTEGER, recorded INTEGER, text BLOB);
CREATE INDEX scenes_by_time ON scenes(stretch, time);
CREATE INDEX scenes_by_age ON scenes(recorded);
CREATE TABLE entries(id INTEGER PRIMARY KEY, time REAL, recorded INTEGER, json TEXT);
CREATE INDEX entries_by_time ON entries(time);
CREATE INDEX entries_by_age ON entries(recorded);
CREATE TABLE states(name TEXT PRIMARY KEY, value BLOB);
)"};

Streams read_block(Database& database, int64_t block) {
  // One statement sees one state of the database, even while the block is being sealed.
  Rows chunks = database.query(R"(
      SELECT sealed, changes, residuals,
             (SELECT sum(length(changes)) FROM chunks WHERE block = ?1),
             (SELECT sum(length(residuals)) FROM chunks WHERE block = ?1)
      FROM blocks JOIN chunks ON block = blocks.id WHERE block = ?1 ORDER BY chunks.id)",
                               block);
  if (!chunks.next()) throw Unreadable();
  if (chunks.integer(0) != 0) return {decompress(chunks.bytes(1)), decompress(chunks.bytes(2))};

  const auto changes = static_cast<size_t>(chunks.integer(3)), residuals = static_cast<size_t>(chunks.integer(4));
  if (std::max(changes, residuals) > most_record_bytes) throw Unreadable();
  Streams streams;
  streams.changes.reserve(changes);
  streams.residuals.reserve(residuals);
  do {
    streams.changes += chunks.bytes(1);
    streams.residuals += chunks.bytes(2);
  } while (chunks.next());
  return streams;
}

void seal_block(Database& database, int64_t block) {
  try {
    const Streams streams = compressed(read_block(database, block));
    database.run("DELETE FROM chunks WHERE block = ?", block);
    database.run("INSERT INTO chunks VALUES(NULL, ?, ?, ?)", block, Blob{streams.changes}, Blob{streams.residuals});
    database.run("UPDATE blocks SET sealed = 1 WHERE id = ?", block);
  } catch (const Unreadable&) {
    delete_block(database, block);
  }
}

void delete_block(Database& database, int64_t block) {
  database.run("DELETE FROM chunks WHERE block = ?", block);
  database.run("DELETE FROM blocks WHERE id = ?", block);
}

}  // namespace gpuvet::store
