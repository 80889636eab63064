// Takes parcels from many threads, and has one thread store them and keep the depot within its bounds.

#include <condition_variable>
#include <deque>
#include <mutex>
#include <unordered_map>

#include "os/time.hpp"
#include "store/depot.hpp"
#include "store/writer.hpp"

namespace gpuvet::store {
namespace {

constexpr size_t mebi = size_t{1} << 20;
// One node's share is small, so that it cannot crowd out the others.
constexpr size_t most_waiting_bytes = 64 * mebi, most_waiting_bytes_each = 2 * mebi, insert_bytes = 8 * mebi;
constexpr size_t most_batch_bytes = 2 * most_record_bytes, longest_name = 1024, longest_stream = 64;
constexpr double write_interval = 2, prune_interval = 60, chore_pause = 0.05;
// The size cap takes the recent past last, since a node's live page shows it.
constexpr Millis recent = 2 * block_span(Tier::coarse);

// The records of each batch.
std::vector<std::string_view> checked_batches(const std::string& node, const Parcel& parcel) {
  if (node.empty() || node.size() > longest_name) throw BadParcel("the node's name is empty or too long");
  if (parcel.stream.size() > longest_stream) throw BadParcel("the stream's name is too long");
  if (parcel.count > most_batches || parcel.first > UINT64_MAX / 2 ||
      (parcel.count > 0 && (parcel.first == 0 || parcel.oldest > parcel.first))) {
    throw BadParcel("the batches' numbers are impossible");
  }
  std::vector<std::string_view> batches;
  Cursor bytes(parcel.bytes);
  try {
    while (batches.size() < parcel.count) {
      if (batches.emplace_back(read_batch(bytes)).size() > most_batch_bytes) throw Unreadable();
      each_record(batches.back(), [](const Record&) {});
    }
  } catch (const Unreadable&) {
    throw BadParcel("a batch is malformed, too large or of a later format");
  }
  if (!bytes.at_end()) throw BadParcel("there are more batches than the parcel says");
  return batches;
}

struct Sender {
  Progress progress;
  size_t waiting_bytes = 0;
};

struct Waiting {
  std::pair<const std::string, Sender>* sender;
  std::string stream;
  uint64_t number = 0;
  std::string records;

  size_t bytes() const { return sizeof(Waiting) + records.size(); }
};

// A depot, with its clock and its upkeep. For one thread, and everything throws Error.
class Keeper {
 public:
  explicit Keeper(const FleetOptions& options)
      : depot_(options.clickhouse.empty() ? sqlite_depot(options.file) : clickhouse_depot(options)),
        retention_(options.retention),
        file_to_move_(!options.clickhouse.empty() && file_size(options.file) > 0 ? options.file : "") {}

  Depot& depot() { return *depot_; }

  void open() {
    if (open_) return;
    const Millis saved = depot_->open();
    // Only a new depot looks at the wall clock, so no step of it makes anything older.
    if (!clock_less_steady_) {
      clock_less_steady_ = (saved > 0 ? saved : to_millis(os::wall_time())) - to_millis(os::now());
    }
    open_ = true;
  }

  void close() { open_ = false; }

  void insert(const std::vector<const Waiting*>& batches) {
    std::vector<NodeRecord> records;
    size_t bytes = 0;
    const Millis now = clock();
    for (const Waiting* batch : batches) {
      each_record(batch->records, [&](Record record) {
        bytes += sizeof(NodeRecord) + batch->sender->first.size() + record.packed.size();
        records.push_back({batch->sender->first, std::move(record), now});
        // Many tiny records take far more memory than their batch did.
        if (bytes < 2 * insert_bytes) return;
        insert(std::exchange(records, {}));
        bytes = 0;
      });
    }
    if (!records.empty()) insert(records);
  }

  // One step of pruning and one of moving. False if none is left for now.
  bool do_chores() {
    if (!pruning_ && (os::now() >= prune_due_ || static_cast<double>(unpruned_bytes_) > retention_.bytes / 32)) {
      depot_->save_clock(clock());
      prune_due_ = os::now() + std::min({prune_interval, retention_.fine, retention_.coarse, retention_.entries});
      prune_clock_ = clock();
      unpruned_bytes_ = 0;
      pruning_ = true;
    }
    if (pruning_) pruning_ = prune();
    if (!file_to_move_.empty() && !move_part(file_to_move_, *depot_, clock())) file_to_move_.clear();
    return pruning_ || !file_to_move_.empty();
  }

 private:
  static constexpr std::array cheapest_first{Keep::fine, Keep::coarse, Keep::entries};

  Millis clock() const { return to_millis(os::now()) + clock_less_steady_.value_or(0); }

  void insert(const std::vector<NodeRecord>& records) {
    try {
      depot_->insert(records, false);
    } catch (const Full&) {
      // The next try can use the pages that this frees.
      depot_->drop_oldest(Keep::fine, clock() - recent);
      throw;
    }
    for (const NodeRecord& each : records) unpruned_bytes_ += each.record.packed.size();
  }

  bool prune() {
    for (const Keep keep : cheapest_first) {
      if (depot_->drop_oldest(keep, prune_clock_ - lifetime(retention_, keep))) return true;
    }
    if (static_cast<double>(depot_->bytes()) <= retention_.bytes) return false;
    const auto drop_before = [&](Millis before) {
      return std::ranges::any_of(cheapest_first, [&](Keep keep) { return depot_->drop_oldest(keep, before); });
    };
    return drop_before(clock() - recent) || drop_before(INT64_MAX);
  }

  std::unique_ptr<Depot> depot_;
  Retention retention_;
  std::string file_to_move_;
  std::optional<Millis> clock_less_steady_;
  Millis prune_clock_ = 0;
  double prune_due_ = 0;
  size_t unpruned_bytes_ = 0;
  bool open_ = false, pruning_ = false;
};

}  // namespace

struct FleetHistory::Parts {
  explicit Parts(const FleetOptions& options) : keeper(options) {}

  Keeper keeper;  // the thread's, but for its depot's queries
  std::thread thread;

  std::mutex mutex;  // guards the rest
  std::condition_variable work_arrived, work_done;
  std::unordered_map<std::string, Sender> senders;
  std::deque<Waiting> queue;  // only the thread removes any, so it may read them without the lock
  size_t waiting_bytes = 0;
  uint64_t batches_queued = 0, batches_stored = 0, batches_wanted = 0;
  bool stopping = false;
  std::string problem, chore_problem;
  std::optional<double> last_success;
  double insert_seconds = 0;

  // Gives what went wrong, if anything did.
  std::string attempt(std::unique_lock<std::mutex>& lock, const std::function<void()>& work) {
    std::string failure;
    lock.unlock();
    try {
      keeper.open();
      work();
    } catch (const std::exception& error) {
      keeper.close();
      failure = error.what();
    }
    lock.lock();
    return failure;
  }

  void store_some(std::unique_lock<std::mutex>& lock) {
    std::vector<const Waiting*> batches;
    for (size_t bytes = 0; batches.size() < queue.size() && bytes < insert_bytes; bytes += batches.back()->bytes()) {
      batches.push_back(&queue[batches.size()]);
    }
    const double began = os::now();
    problem = attempt(lock, [&] { keeper.insert(batches); });
    if (problem.empty()) {
      for (size_t left = batches.size(); left > 0; --left) acknowledge_oldest();
      last_success = os::now();
      if (!batches.empty()) insert_seconds = os::now() - began;
    }
    work_done.notify_all();
  }

  void acknowledge_oldest() {
    const Waiting& batch = queue.front();
    auto& [progress, its_bytes] = batch.sender->second;
    if (progress.stream == batch.stream) progress.stored = std::min(batch.number, progress.received);
    its_bytes -= batch.bytes();
    waiting_bytes -= batch.bytes();
    ++batches_stored;
    queue.pop_front();
  }

  void run() {
    block_signals();
    std::unique_lock lock(mutex);
    const auto is_urgent = [&] {
      return problem.empty() && (batches_wanted > batches_stored || waiting_bytes >= insert_bytes);
    };
    for (double write_due = 0, chores_due = 0; !stopping;) {
      if (is_urgent() || os::now() >= write_due) {
        store_some(lock);
        write_due = os::now() + write_interval;
      }
      if (os::now() >= chores_due) {
        bool more = false;
        const double began = os::now();
        // These go on while inserts fail, since they may be what makes room.
        chore_problem = attempt(lock, [&] { more = keeper.do_chores(); });
        // The pause leaves the disk to queries.
        chores_due = more ? os::now() + std::min(os::now() - began, chore_pause) : write_due;
      }
      work_arrived.wait_for(lock, std::chrono::duration<double>(std::min(write_due, chores_due) - os::now()),
                            [&] { return stopping || is_urgent(); });
    }
    // The agents still have what this leaves.
    while (!queue.empty() && problem.empty()) store_some(lock);
  }

  // With all that was received from the node, or from all nodes.
  Depot& depot_for(const std::string& node) {
    std::unique_lock lock(mutex);
    const auto sender = senders.find(node);
    if (node.empty() || (sender != senders.end() && sender->second.waiting_bytes > 0)) {
      const uint64_t wanted = batches_wanted = batches_queued;
      work_arrived.notify_one();
      work_done.wait(lock, [&] { return batches_stored >= wanted || !problem.empty(); });
      if (batches_stored < wanted) throw Error(problem);
    }
    return keeper.depot();
  }
};

FleetHistory::FleetHistory(const FleetOptions& options) : parts_(std::make_unique<Parts>(options)) {
  try {
    parts_->keeper.open();
  } catch (const LaterFormat&) {
    throw;
  } catch (const Error& error) {
    parts_->problem = error.what();
  }
  parts_->thread = std::thread([&parts = *parts_] { parts.run(); });
}

FleetHistory::~FleetHistory() {
  {
    const std::lock_guard lock(parts_->mutex);
    parts_->stopping = true;
  }
  parts_->work_arrived.notify_one();
  parts_->thread.join();
}

Progress FleetHistory::receive(const std::string& node, const Parcel& parcel) {
  const std::vector<std::string_view> batches = checked_batches(node, parcel);
  Parts& parts = *parts_;
  const std::lock_guard lock(parts.mutex);
  auto& sender = *parts.senders.try_emplace(node).first;
  auto& [progress, its_bytes] = sender.second;
  if (progress.stream != parcel.stream) progress = {parcel.stream};

  uint64_t number = std::max(progress.received + 1, parcel.oldest);
  for (; number >= parcel.first && number - parcel.first < batches.size(); ++number) {
    if (parts.waiting_bytes >= most_waiting_bytes || its_bytes >= most_waiting_bytes_each) break;
    parts.queue.push_back({&sender, parcel.stream, number, std::string(batches[number - parcel.first])});
    its_bytes += parts.queue.back().bytes();
    parts.waiting_bytes += parts.queue.back().bytes();
    ++parts.batches_queued;
    progress.received = number;
  }
  if (parts.waiting_bytes >= insert_bytes && parts.problem.empty()) parts.work_arrived.notify_one();
  return progress;
}

SourceStatus FleetHistory::status() const {
  const std::lock_guard lock(parts_->mutex);
  SourceStatus status{.name = "history", .seconds = parts_->insert_seconds};
  status.error = parts_->problem.empty() ? parts_->chore_problem : parts_->problem;
  if (status.error.empty() && parts_->waiting_bytes >= most_waiting_bytes) {
    status.error = "the store is too slow, so agents keep their batches";
  }
  status.ok = status.error.empty();
  if (parts_->last_success) status.age = os::now() - *parts_->last_success;
  return status;
}

std::vector<NodeEntry> FleetHistory::entries(const std::string& node, double from, double to, size_t most) const {
  return read_entries(parts_->depot_for(node), node, to_millis(from), to_millis(to), most);
}

std::vector<Series> FleetHistory::series(const std::string& node, const SeriesQuery& query) const {
  return read_series(parts_->depot_for(node), node, query);
}

std::optional<Scene> FleetHistory::scene_at(const std::string& node, double time) const {
  return read_scene(parts_->depot_for(node), node, to_millis(time));
}

std::optional<double> FleetHistory::replay(const std::string& name, Node& node, double time, double span) const {
  return replay_into(parts_->depot_for(name), name, node, to_millis(time), to_millis(span));
}

}  // namespace gpuvet::store
