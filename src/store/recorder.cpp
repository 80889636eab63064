// Hands work from the agent's threads to the one that writes.

#include <cmath>
#include <condition_variable>
#include <mutex>

#include "os/time.hpp"
#include "store/writer.hpp"

namespace gpuvet::store {
namespace {

constexpr double never = INFINITY;
constexpr double repeat_delay = 1, sync_interval = 1, retry_interval = 5;

}  // namespace

struct Recorder::Parts {
  Parts(std::string path, const Retention& retention) : writer(std::move(path), retention) {}

  Writer writer;  // the thread's
  States recalled;
  std::thread thread;

  std::mutex mutex;  // guards the rest
  std::condition_variable work_arrived, work_done;
  Framer framer{own_coarse_interval};
  Notes notes;
  Samples samples;
  int64_t highest_entry_id = 0;
  double write_due = 0, sync_due = never, last_sync = -never;
  bool notes_need_sync = false, overflowed = false, stopping = false;
  uint64_t rounds_begun = 0, rounds_with_notes_done = 0, rounds_done = 0;
  std::optional<double> last_success;
  double round_seconds = 0;
  std::string problem;

  void write_by(double moment) {
    if (moment >= write_due) return;
    write_due = moment;
    work_arrived.notify_one();
  }

  void queue_chunks() {
    for (Chunk& chunk : framer.take()) {
      if (!samples.add(std::move(chunk))) {
        framer.restart();
        overflowed = true;
      }
      write_by(0);
    }
  }

  void run() {
    std::unique_lock lock(mutex);
    while (!stopping) {
      const double now = os::now();
      if (now >= sync_due) {
        sync(lock);
      } else if (now >= write_due) {
        write_round(lock);
      } else if (const double due = std::min(write_due, sync_due); due == never) {
        work_arrived.wait(lock);
      } else {
        work_arrived.wait_for(lock, std::chrono::duration<double>(due - now));
      }
    }
    write_round(lock);
    if (sync_due != never) sync(lock);
    writer.finish();
  }

  void write_round(std::unique_lock<std::mutex>& lock) {
    const double began = os::now();
    Notes new_notes = std::exchange(notes, {});
    Samples new_samples = std::exchange(samples, {});
    const bool needs_sync = std::exchange(notes_need_sync, false);
    write_due = never;
    overflowed = false;
    ++rounds_begun;

    lock.unlock();
    writer.write(std::move(new_notes));
    lock.lock();
    ++rounds_with_notes_done;
    work_done.notify_all();

    lock.unlock();
    const bool whole = writer.write(std::move(new_samples));
    lock.lock();

    const double now = os::now();
    if (!whole) framer.restart();
    if (writer.take_needs_sync() || needs_sync) sync_due = std::min(sync_due, last_sync + sync_interval);
    problem = writer.problem();
    if (problem.empty()) last_success = now;
    if (writer.has_backlog() || !problem.empty()) write_due = std::min(write_due, now + retry_interval);
    round_seconds = now - began;
    ++rounds_done;
    work_done.notify_all();
  }

  void sync(std::unique_lock<std::mutex>& lock) {
    sync_due = never;
    lock.unlock();
    writer.sync();
    lock.lock();
    last_sync = os::now();
    problem = writer.problem();
  }
};

Recorder::Recorder(std::string path, const Retention& retention)
    : parts_(std::make_unique<Parts>(std::move(path), retention)) {
  std::promise<States> opening;
  std::future<States> opened = opening.get_future();
  parts_->thread = std::thread([&parts = *parts_, opening = std::move(opening)]() mutable {
    block_signals();
    try {
      States states = parts.writer.open();
      parts.problem = parts.writer.problem();
      opening.set_value(std::move(states));
    } catch (...) {
      return opening.set_exception(std::current_exception());
    }
    parts.run();
  });
  try {
    parts_->recalled = opened.get();
  } catch (...) {
    parts_->thread.join();
    throw;
  }
}

Recorder::~Recorder() {
  {
    const std::lock_guard lock(parts_->mutex);
    parts_->framer.cut();
    parts_->queue_chunks();
    parts_->stopping = true;
  }
  parts_->work_arrived.notify_one();
  parts_->thread.join();
}

const States& Recorder::recalled() const { return parts_->recalled; }

int64_t Recorder::new_entry_id() { return parts_->writer.new_entry_id(); }

void Recorder::add_samples(const Node& node, Instant now) {
  const std::lock_guard lock(parts_->mutex);
  parts_->framer.add_samples(node, now);
  parts_->queue_chunks();
}

void Recorder::add_scene(std::string scene, Instant now) {
  const std::lock_guard lock(parts_->mutex);
  parts_->framer.mark_scene(now);
  parts_->queue_chunks();
  parts_->samples.add(NewScene{parts_->framer.stretch(), to_millis(now.wall), std::move(scene)});
  parts_->write_by(0);
}

void Recorder::record(std::vector<Entry> entries, States changed, double patience) {
  if (entries.empty() && changed.empty() && patience <= 0) return;
  Parts& parts = *parts_;
  std::unique_lock lock(parts.mutex);
  bool news = false;
  for (Entry& entry : entries) {
    if (entry.id == 0) entry.id = new_entry_id();
    news = news || entry.kind != EntryKind::event || entry.count == 1 || entry.id > parts.highest_entry_id;
    parts.highest_entry_id = std::max(parts.highest_entry_id, entry.id);
    parts.notes.add(entry);
  }
  for (auto& [name, value] : changed) parts.notes.set(name, std::move(value));
  parts.notes_need_sync = parts.notes_need_sync || news;
  // In a storm of one event, most repeats are overtaken before they are written.
  parts.write_by(news || patience > 0 ? 0 : os::now() + repeat_delay);
  if (patience > 0) {
    const uint64_t round = parts.rounds_begun + 1;
    parts.work_done.wait_for(lock, std::chrono::duration<double>(std::min(patience, 1e6)),
                             [&] { return parts.rounds_with_notes_done >= round; });
  }
}

void Recorder::flush() {
  std::unique_lock lock(parts_->mutex);
  parts_->framer.cut();
  parts_->queue_chunks();
  parts_->write_by(0);
  const uint64_t round = parts_->rounds_begun + 1;
  parts_->work_done.wait(lock, [&] { return parts_->rounds_done >= round; });
}

SourceStatus Recorder::status() const {
  const std::lock_guard lock(parts_->mutex);
  SourceStatus status{.name = "history", .seconds = parts_->round_seconds, .error = parts_->problem};
  if (status.error.empty() && parts_->overflowed) status.error = "the disk is too slow, so samples are being lost";
  status.ok = status.error.empty();
  if (parts_->last_success) status.age = os::now() - *parts_->last_success;
  return status;
}

}  // namespace gpuvet::store
