#include "store/space.hpp"

namespace gpuvet::store {
namespace {

constexpr int64_t kibi = 1024;
constexpr int64_t least_cap = 512 * kibi;  // the tables alone take a tenth of this
constexpr int64_t most_free_bytes = 8192 * kibi;

}  // namespace

Space::Space(Database& database, const Retention& retention)
    : database_(database),
      retention_(retention),
      cap_(std::max(least_cap, static_cast<int64_t>(retention.bytes > 0 ? std::min(retention.bytes, 1e18) : 0))),
      log_share_(std::min(cap_ / 2, std::clamp(cap_ / 8, 768 * kibi, 4096 * kibi))),
      file_share_(cap_ - log_share_ - 2 * kept_for_entries) {
  // The other half of the log's share is for the transaction that crosses the line.
  database_.run_script(fmt::format("PRAGMA wal_autocheckpoint = {}; PRAGMA journal_size_limit = {}",
                                   log_share_ / 2 / page_bytes, log_share_ * 3 / 4));
}

void Space::expire(Millis recorded) {
  for (const auto& [tier, kept] : {std::pair{Tier::fine, retention_.fine}, {Tier::coarse, retention_.coarse}}) {
    while (const int64_t block = database_.integer("SELECT min(id) FROM blocks WHERE tier = ? AND sealed AND ended < ?",
                                                   static_cast<int64_t>(tier), recorded - to_millis(kept))) {
      database_.transact([&] { delete_block(database_, block); });
    }
  }
  database_.transact([&] {
    drop_scenes_before(recorded - to_millis(retention_.coarse));
    // A shortened retention takes effect over several calls, which keeps the log small.
    database_.run("DELETE FROM entries WHERE id IN (SELECT id FROM entries WHERE recorded < ? LIMIT 1000)",
                  recorded - to_millis(retention_.entries));
  });
}

void Space::fit(size_t incoming) {
  bool dropped = true;
  while (dropped && database_.used_bytes() + static_cast<int64_t>(incoming) > file_share_) {
    database_.transact([&] { dropped = drop_oldest(); });
  }
  if (database_.used_bytes() + database_.free_bytes() > file_share_ || database_.free_bytes() > most_free_bytes) {
    shrink();
  }

  const int64_t log = file_size(database_.path() + "-wal"), both = file_size(database_.path()) + log;
  if (log <= log_share_ && both <= cap_) return;
  if (!truncate_log() && both + log_share_ / 2 > cap_) {
    throw Error("it is at its size cap, and a reader keeps it from shrinking");
  }
}

void Space::make_room(size_t bytes) {
  bool dropped = true;
  while (dropped && database_.free_bytes() < static_cast<int64_t>(bytes) + kept_for_entries) {
    database_.transact([&] { dropped = drop_oldest_samples(); });
    rewind_log();
  }
}

bool Space::rewind_log() { return database_.integer("PRAGMA wal_checkpoint(RESTART)") == 0; }
bool Space::truncate_log() { return database_.integer("PRAGMA wal_checkpoint(TRUNCATE)") == 0; }

bool Space::drop_oldest_block(Tier tier) {
  const int64_t block =
      database_.integer("SELECT min(id) FROM blocks WHERE tier = ? AND sealed", static_cast<int64_t>(tier));
  if (block != 0) delete_block(database_, block);
  return block != 0;
}

bool Space::drop_oldest_samples() {
  if (drop_oldest_block(Tier::fine)) return true;
  if (!drop_oldest_block(Tier::coarse)) return false;
  drop_scenes_before(INT64_MAX);
  return true;
}

bool Space::drop_oldest() {
  if (drop_oldest_samples()) return true;
  if (database_.run(
          "DELETE FROM scenes WHERE id = (SELECT min(id) FROM scenes) AND id < (SELECT max(id) FROM scenes)")) {
    return true;
  }
  if (const int64_t unsealed = database_.integer("SELECT id FROM blocks ORDER BY tier, id")) {
    delete_block(database_, unsealed);
    return true;
  }
  return database_.run("DELETE FROM entries WHERE id IN (SELECT id FROM entries ORDER BY recorded, id LIMIT 32)") > 0;
}

// Spares the one that held then, and those that a block still needs.
void Space::drop_scenes_before(Millis recorded) {
  database_.run(R"(
      DELETE FROM scenes WHERE id < (
        SELECT id FROM scenes WHERE recorded <= min(?1, (SELECT coalesce(min(began), ?1) FROM blocks))
        ORDER BY recorded DESC, id DESC))",
                recorded);
}

void Space::shrink() {
  // Moving a page also changes those that point to it, and all go through the log.
  const std::string step = fmt::format("PRAGMA incremental_vacuum({})", log_share_ / 8 / page_bytes);
  for (int64_t before = INT64_MAX; database_.free_bytes() > 0 && database_.free_bytes() < before;) {
    before = database_.free_bytes();
    database_.run_script(step);
  }
  rewind_log();
}

}  // namespace gpuvet::store
