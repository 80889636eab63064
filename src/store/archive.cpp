#include "store/archive.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <system_error>

#include "os/file.hpp"

namespace gpuvet::store {
namespace {

// A larger file is checked once the agent is under way.
constexpr int64_t most_bytes_checked_on_opening = 16'000'000;
constexpr Millis first_check_delay = 60'000, check_interval = 86'400'000;

}  // namespace

Archive::Archive(const std::string& path, const Retention& retention) : database_(path, history_schema) {
  space_.emplace(database_, retention);

  // The bound keeps a damaged number from overflowing.
  const auto highest = [&](const char* sql) { return std::clamp<int64_t>(database_.integer(sql), 0, INT64_MAX / 4); };
  first_stretch_ = 1 + std::max(highest("SELECT max(stretch) FROM blocks"), highest("SELECT max(stretch) FROM scenes"));
  recorded_ = std::max({highest("SELECT max(ended) FROM blocks"), highest("SELECT max(recorded) FROM scenes"),
                        highest("SELECT max(recorded) FROM entries")});
  check_due_ = recorded_ + first_check_delay;
  if (file_size(path) <= most_bytes_checked_on_opening) check_pages();
}

void Archive::write(const Notes& notes) {
  const auto insert = [&] {
    for (const auto& [id, line] : notes.entries()) {
      database_.run("REPLACE INTO entries VALUES(?, ?, ?, ?)", id, line.time, recorded_, line.json);
    }
    for (const auto& [name, value] : notes.states()) {
      database_.run("INSERT INTO states VALUES(?1, ?2) ON CONFLICT DO UPDATE SET value = ?2", name, Blob{value});
    }
  };
  try {
    database_.transact(insert);
  } catch (const Full&) {
    if (!space_->rewind_log()) throw;
    try {
      database_.transact(insert);
    } catch (const Full&) {
      const size_t room = 2 * notes.bytes();  // with indexes, and pages that are part empty
      // All goes through the log, so if that cannot hold it, no deleting will help.
      if (file_size(database_.path() + "-wal") < static_cast<int64_t>(notes.bytes())) throw;
      space_->make_room(room);
      database_.transact(insert);
    }
  }
}

bool Archive::write(const Chunk& chunk) {
  // It stays closed unless this chunk is written.
  OpenBlock& open = open_.at(static_cast<size_t>(chunk.tier));
  OpenBlock block = std::exchange(open, {});
  if (chunk.place == 0) {
    seal(chunk.tier);
    space_->expire(recorded_);
  } else if (chunk.place != block.chunks) {
    return false;
  }

  const auto tier = static_cast<int64_t>(chunk.tier);
  const Millis recorded = recorded_ + (chunk.tier == Tier::fine ? chunk.elapsed : 0);
  bool written = false;
  write_samples(chunk.streams.size(), [&] {
    if (chunk.place == 0) {
      database_.run("INSERT INTO blocks VALUES(NULL, ?1, ?2, ?3, ?3, ?4, ?4, 0)", tier, first_stretch_ + chunk.stretch,
                    chunk.first, recorded);
      block.id = database_.integer("SELECT last_insert_rowid()");
    }
    // The size cap may have taken the block.
    written = database_.run("UPDATE blocks SET last = ?, ended = ? WHERE id = ? AND tier = ? AND NOT sealed",
                            chunk.last, recorded, block.id, tier) > 0;
    if (!written) return;
    database_.run("INSERT INTO chunks VALUES(NULL, ?, ?, ?)", block.id, Blob{chunk.streams.changes},
                  Blob{chunk.streams.residuals});
  });
  recorded_ = recorded;
  if (written) open = {block.id, chunk.place + 1};
  return written;
}

void Archive::write(const NewScene& scene) {
  const std::string packed = compress(scene.text);
  write_samples(packed.size(), [&] {
    database_.run("INSERT INTO scenes VALUES(NULL, ?, ?, ?, ?)", first_stretch_ + scene.stretch, scene.time, recorded_,
                  Blob{packed});
  });
}

void Archive::write_samples(size_t bytes, const std::function<void()>& work) {
  space_->fit(bytes);
  database_.transact(work, Space::kept_for_entries);
}

// This takes in the blocks that a kill left open.
void Archive::seal(Tier tier) {
  while (const int64_t block = database_.integer("SELECT min(id) FROM blocks WHERE tier = ? AND NOT sealed",
                                                 static_cast<int64_t>(tier))) {
    database_.transact([&] { seal_block(database_, block); });
    ::malloc_trim(0);  // or what sealing needs for a moment would stay resident
  }
}

void Archive::tidy() {
  space_->fit(0);
  if (recorded_ >= check_due_) check_pages();
}

void Archive::check_pages() {
  check_due_ = recorded_ + check_interval;
  Rows verdict = database_.query("PRAGMA quick_check(1)");
  if (verdict.next() && verdict.bytes(0) != "ok") throw Damaged("its pages do not fit together");
}

void Archive::sync() {
  // SQLite keeps no lock on the log, so it is safe to open and close.
  const os::Descriptor log(::open((database_.path() + "-wal").c_str(), O_WRONLY | O_CLOEXEC));
  if (!log || ::fdatasync(log.number()) != 0) {
    throw Error("cannot sync its log: " + std::generic_category().message(errno));
  }
}

void Archive::finish() {
  seal(Tier::fine);
  seal(Tier::coarse);
  space_->truncate_log();
}

}  // namespace gpuvet::store
