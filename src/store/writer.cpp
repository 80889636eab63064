#include "store/writer.hpp"

#include <pthread.h>

#include <csignal>

#include "os/time.hpp"

namespace gpuvet::store {
namespace {

// Ids start from the time in microseconds, so that they stay unique when the earlier ones cannot be read.
// JavaScript holds such numbers exactly.
constexpr int64_t most_entry_id = int64_t{1} << 53;

}  // namespace

void block_signals() {
  sigset_t blocked;
  sigemptyset(&blocked);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGXFSZ}) sigaddset(&blocked, signal);
  pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
}

Writer::Writer(std::string path, const Retention& retention)
    : path_(std::move(path)), retention_(retention), last_entry_id_(to_millis(os::wall_time() * 1000)) {}

States Writer::open() {
  // Reading works on a disk that takes no writes, and often in a file that is damaged elsewhere.
  try {
    Database database(path_, Database::Mode::read);
    for (Rows rows = database.query("SELECT name, value FROM states"); rows.next();) {
      states_.emplace(rows.bytes(0), rows.bytes(1));
    }
    last_entry_id_ =
        std::max(last_entry_id_.load(), database.integer("SELECT max(id) FROM entries WHERE id < ?", most_entry_id));
  } catch (const LaterFormat& error) {
    throw Error(fmt::format("{}: {}", path_, error.what()));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): there is no file yet, or writing meets the same trouble
  }
  write(Notes());
  return states_;
}

void Writer::write(Notes notes) {
  notes_.add(std::move(notes));
  needs_sync_ = needs_sync_ || !notes_problem_.empty();
  notes_problem_ = attempt([&] { write_notes(); });
}

void Writer::write_notes() {
  if (notes_.empty()) return;
  archive_->write(notes_);
  for (const auto& [name, value] : notes_.states()) states_[name] = value;
  if (const size_t lost = std::exchange(notes_, {}).take_lost()) {
    note(fmt::format("The history lost {} that it could not write in time", counted(lost, "line")), {});
    write_notes();
  }
}

bool Writer::write(Samples samples) {
  if (!std::exchange(scene_written_, true)) samples.scenes.insert(samples.scenes.begin(), *scene_);
  bool whole = true;
  size_t chunks = 0, scenes = 0;
  const std::string problem = attempt([&] {
    for (; chunks < samples.chunks.size(); ++chunks) whole = archive_->write(samples.chunks[chunks]) && whole;
    for (; scenes < samples.scenes.size(); ++scenes) archive_->write(samples.scenes[scenes]);
    archive_->tidy();
  });
  if (!samples.scenes.empty()) {
    scene_ = std::move(samples.scenes.back());
    scene_written_ = scene_written_ && scenes == samples.scenes.size();
  }
  // Only samples that were written show that samples can be.
  if (!problem.empty() || !samples.empty() || !samples_lost_) samples_problem_ = problem;
  if (!samples.empty()) samples_lost_ = chunks < samples.chunks.size();
  return whole && chunks == samples.chunks.size();
}

void Writer::sync() {
  if (archive_ && notes_problem_.empty()) notes_problem_ = attempt([&] { archive_->sync(); });
}

void Writer::finish() {
  attempt([&] {
    write_notes();
    archive_->finish();
  });
  archive_.reset();
}

std::string Writer::problem() const {
  const std::string& problem = notes_problem_.empty() ? samples_problem_ : notes_problem_;
  return problem.empty() ? "" : fmt::format("cannot write {}: {}", path_, problem);
}

std::string Writer::attempt(const std::function<void()>& work) {
  try {
    try {
      connect();
      work();
    } catch (const Damaged& damage) {
      replace_damaged(damage.what());
      work();
    }
    return "";
  } catch (const Full& error) {
    return error.what();
  } catch (const std::exception& error) {
    // A connection that met a read-only or failing disk may not notice when it is mended.
    archive_.reset();
    return error.what();
  }
}

void Writer::connect() {
  if (archive_ && !archive_->was_moved()) return;
  archive_.emplace(path_, retention_);
  if (!archive_->is_new()) return;
  scene_written_ = !scene_;
  for (const auto& [name, value] : states_) {
    if (!notes_.states().contains(name)) notes_.set(name, value);
  }
}

void Writer::replace_damaged(std::string_view reason) {
  archive_.reset();
  const std::string name = set_aside(path_, "damaged");
  note("The history was damaged, so a new one was started",
       {fmt::format("What was wrong: {}.", reason), fmt::format("The old one is kept as {}.", name)});
  connect();
  write_notes();
}

void Writer::note(std::string title, std::vector<std::string> details) {
  notes_.add(Entry{.id = new_entry_id(),
                   .time = os::wall_time(),
                   .kind = EntryKind::agent,
                   .severity = Severity::warning,
                   .title = std::move(title),
                   .details = std::move(details)});
  needs_sync_ = true;
}

}  // namespace gpuvet::store
