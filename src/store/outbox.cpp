// Batches between an agent and its hub: on disk, or in memory while the disk fails.

#include <mutex>

#include "http/http.hpp"
#include "os/time.hpp"
#include "store/batch.hpp"
#include "store/database.hpp"
#include "store/fleet.hpp"

namespace gpuvet::store {
namespace {

// Fine samples have a table of their own, so that deleting them frees whole pages.
constexpr Schema schema{1, R"(
CREATE TABLE batches(id INTEGER PRIMARY KEY, others BLOB);
CREATE TABLE fine(id INTEGER PRIMARY KEY, records BLOB);
CREATE TABLE marks(name TEXT PRIMARY KEY, value INTEGER) WITHOUT ROWID;
)"};

constexpr size_t usual_batch_bytes = size_t{64} << 10, most_unwritten_bytes = size_t{256} << 10;
constexpr int64_t least_cap = 16 * page_bytes, highest_id = int64_t{1} << 58;

// Its records.
struct Batch {
  std::string fine, others;

  size_t size() const { return fine.size() + others.size(); }
};

bool is_sound(std::string_view records) {
  try {
    each_record(records, [](const Record&) {});
    return true;
  } catch (const Unreadable&) {
    return false;
  }
}

// The batches, by ids that rise by one. One that is lost keeps its id, and is empty. Only `open` throws.
class Spool {
 public:
  Spool(std::string path, double bytes)
      : path_(std::move(path)),
        cap_(std::max(least_cap, static_cast<int64_t>(bytes > 0 ? std::min(bytes, 1e18) : 0))) {}

  // Gives the highest stretch so far. Throws LaterFormat.
  int64_t open() {
    int64_t stretch = 0;
    try {
      // Reading works on a disk that takes no writes.
      Database file(path_, Database::Mode::read, schema.format);
      const auto bounded = [&](const char* sql) { return std::clamp<int64_t>(file.integer(sql), 0, highest_id); };
      oldest_ = std::max<int64_t>(1, bounded("SELECT min(id) FROM batches"));
      newest_ = bounded("SELECT max(id) FROM batches");
      stretch = bounded("SELECT value FROM marks WHERE name = 'stretch'");
      earlier_known_ = true;
    } catch (const LaterFormat& error) {
      throw Error(fmt::format("{}: {}", path_, error.what()));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): there is no file yet, or writing meets the same trouble
    }
    write(stretch);
    return stretch;
  }

  int64_t oldest() const { return oldest_; }
  int64_t newest() const { return newest_; }
  const std::string& problem() const { return problem_; }
  // Whether a batch has been lost since the last call, on which new records may build.
  bool take_loss() { return std::exchange(lost_, false); }

  void add(Batch batch) { unwritten_[++newest_] = std::move(batch); }

  void drop_before(int64_t id) {
    oldest_ = std::max(oldest_, id);
    unwritten_.erase(unwritten_.begin(), unwritten_.lower_bound(oldest_));
  }

  void write(int64_t stretch) {
    if (file_ && unwritten_.empty() && deleted_before_ == oldest_) return;
    problem_ = attempt([&] {
      if (!file_ || file_->was_moved()) connect();
      file_->transact([&] {
        delete_before(oldest_);
        for (const auto& [id, batch] : unwritten_) {
          file_->run("REPLACE INTO batches VALUES(?, ?)", id, Blob{batch.others});
          file_->run("REPLACE INTO fine VALUES(?, ?)", id, Blob{batch.fine});
        }
        if (stretch != written_stretch_) file_->run("REPLACE INTO marks VALUES('stretch', ?)", stretch);
      });
      written_stretch_ = stretch;
      deleted_before_ = oldest_;
      unwritten_.clear();
      fit_file();
    });
    fit_memory();
  }

  // Nothing if it cannot be read now, but may be later.
  std::optional<std::string> records_of(int64_t id) {
    if (const auto found = unwritten_.find(id); found != unwritten_.end()) {
      return found->second.others + found->second.fine;
    }
    std::optional<std::string> records;
    const std::string problem = attempt([&] {
      std::optional<Database> reader;
      if (!file_ && file_size(path_) == 0) return void(records = "");
      Database& file = file_ ? *file_ : reader.emplace(path_, Database::Mode::read, schema.format);
      Rows row = file.query("SELECT others, records FROM batches LEFT JOIN fine USING(id) WHERE id = ?", id);
      records = row.next() ? std::string(row.bytes(0)).append(row.bytes(1)) : "";
    });
    if (!problem.empty()) problem_ = problem;
    // The hub would refuse a damaged batch for ever, and with it all that follow.
    if (records && !is_sound(*records)) {
      records = "";
      lost_ = true;
    }
    return records;
  }

 private:
  void connect() {
    file_.emplace(path_, schema);
    file_->run_script("PRAGMA wal_autocheckpoint = 128; PRAGMA journal_size_limit = 1048576");
    // What could not be read at the start has ids that are now in use again.
    if (!earlier_known_) delete_before(INT64_MAX);
    earlier_known_ = true;
    written_stretch_ = -1;
  }

  std::string attempt(const std::function<void()>& work) {
    try {
      try {
        work();
      } catch (const Damaged&) {
        file_.reset();
        set_aside(path_, "damaged");
        lost_ = true;
        work();
      }
      return "";
    } catch (const Error& error) {
      // A connection that met a failing disk may not notice when it is mended.
      file_.reset();
      return fmt::format("cannot write {}: {}", path_, error.what());
    }
  }

  void delete_before(int64_t id) {
    file_->run("DELETE FROM batches WHERE id < ?", id);
    file_->run("DELETE FROM fine WHERE id < ?", id);
  }

  void fit_file() {
    // The newest keep their fine samples for as long as anything older can go, since the open block needs them.
    constexpr int64_t step = 16, spared = 64;
    while (file_->used_bytes() > cap_ && oldest_ < newest_) {
      if (file_->run("DELETE FROM fine WHERE id < min(?, (SELECT min(id) FROM fine) + ?)", newest_ - spared, step) >
          0) {
        continue;
      }
      oldest_ = std::min(oldest_ + step, newest_);
      delete_before(oldest_);
      lost_ = true;
    }
  }

  void fit_memory() {
    size_t bytes = 0;
    for (const auto& [id, batch] : unwritten_) bytes += sizeof batch + batch.size();
    for (auto& [id, batch] : unwritten_) {
      if (bytes <= most_unwritten_bytes || id == newest_) break;
      bytes -= batch.fine.size();
      std::string().swap(batch.fine);
    }
    std::erase_if(unwritten_, [](const auto& item) { return item.second.size() == 0; });
    while (bytes > most_unwritten_bytes && unwritten_.size() > 1) {
      bytes -= sizeof(Batch) + unwritten_.begin()->second.size();
      unwritten_.erase(unwritten_.begin());
      lost_ = true;
    }
  }

  std::string path_;
  int64_t cap_;
  std::optional<Database> file_;
  std::map<int64_t, Batch> unwritten_;
  int64_t oldest_ = 1, newest_ = 0, deleted_before_ = 0, written_stretch_ = -1;
  bool earlier_known_ = false, lost_ = false;
  std::string problem_;
};

}  // namespace

// A stream lasts as long as this object. So no number is ever used for two batches, even after a power cut, or on nodes
// that were cloned with their files.
struct Outbox::Parts {
  Parts(std::string path, double interval, double bytes) : spool(std::move(path), bytes), packer(interval) {
    packer.follow(spool.open());
    before_first = spool.oldest() - 1;
    newest = number_of(spool.newest());
  }

  const std::string stream = http::new_token().substr(0, 16);
  std::mutex disk_mutex;  // guards the spool, and is taken first
  Spool spool;
  int64_t before_first = 0;

  std::mutex mutex;  // guards the rest
  Packer packer;
  uint64_t newest = 0, given = 0, received = 0, stored = 0;
  bool has_gap = false;  // new blocks are large, so they wait until the hub answers
  SourceStatus status{.name = "outbox"};
  std::optional<double> last_success;

  uint64_t number_of(int64_t id) const { return static_cast<uint64_t>(id - before_first); }
  int64_t id_of(uint64_t number) const { return before_first + static_cast<int64_t>(number); }

  void write() {
    std::unique_lock lock(mutex);
    const std::vector<Record> records = packer.take();
    const int64_t stretch = packer.stretch();
    spool.drop_before(id_of(stored + 1));
    lock.unlock();

    Batch batch;
    for (const Record& record : records) {
      put_record(record.kind == RecordKind::fine ? batch.fine : batch.others, record);
      if (batch.size() >= usual_batch_bytes || &record == &records.back()) spool.add(std::exchange(batch, {}));
    }
    spool.write(stretch);
  }
};

Outbox::Outbox(std::string path, double interval, double bytes)
    : parts_(std::make_unique<Parts>(std::move(path), interval, bytes)) {
  parts_->status.error = parts_->spool.problem();
}

Outbox::~Outbox() { parts_->write(); }

void Outbox::add_samples(const Node& node, Instant now) {
  const std::lock_guard lock(parts_->mutex);
  parts_->packer.add_samples(node, now);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): as Recorder's
void Outbox::add_scene(std::string scene, Instant now) {
  const std::lock_guard lock(parts_->mutex);
  parts_->packer.add_scene(scene, now);
}

void Outbox::add_entries(std::vector<Entry> entries) {
  const std::lock_guard lock(parts_->mutex);
  parts_->packer.add_entries(std::move(entries));
}

Parcel Outbox::next(size_t bytes) {
  Parts& parts = *parts_;
  const std::lock_guard disk_lock(parts.disk_mutex);
  const double began = os::now();
  parts.write();

  std::unique_lock lock(parts.mutex);
  Parcel parcel{.stream = parts.stream, .oldest = parts.number_of(parts.spool.oldest())};
  parcel.first = std::max(parts.received + 1, parcel.oldest);
  lock.unlock();
  for (int64_t id = parts.id_of(parcel.first); id <= parts.spool.newest() && parcel.count < most_batches; ++id) {
    const auto records = parts.spool.records_of(id);
    if (!records || (parcel.count > 0 && parcel.bytes.size() + records->size() > bytes)) break;
    put_batch(parcel.bytes, *records);
    ++parcel.count;
  }

  lock.lock();
  parts.has_gap = parts.spool.take_loss() || parts.has_gap;
  parts.newest = parts.number_of(parts.spool.newest());
  // With nothing that can be read, there is no use in asking again at once.
  parts.given = parcel.count == 0 ? parts.newest : parcel.first + parcel.count - 1;
  parts.status.error = parts.spool.problem();
  parts.status.seconds = os::now() - began;
  if (parts.status.error.empty()) parts.last_success = os::now();
  return parcel;
}

void Outbox::advance(const Progress& progress) {
  Parts& parts = *parts_;
  const std::lock_guard lock(parts.mutex);
  if (progress.stream != parts.stream) return;
  // A hub that has forgotten this node may also lack what the open blocks build on.
  const bool forgotten = progress.received == 0 && parts.received > 0;
  if (std::exchange(parts.has_gap, false) || forgotten) parts.packer.restart();
  parts.received = std::min(progress.received, parts.newest);
  parts.stored = std::max(parts.stored, std::min(progress.stored, parts.received));
}

bool Outbox::behind() const {
  const std::lock_guard lock(parts_->mutex);
  return parts_->given < parts_->newest;
}

SourceStatus Outbox::status() const {
  const std::lock_guard lock(parts_->mutex);
  SourceStatus status = parts_->status;
  status.ok = status.error.empty();
  if (parts_->last_success) status.age = os::now() - *parts_->last_success;
  return status;
}

}  // namespace gpuvet::store
