#pragma once

// Keeps an archive going through a full disk and through damage. For one thread, but for `new_entry_id`.

#include <atomic>

#include "store/archive.hpp"

namespace gpuvet::store {

// For a thread that writes. Signals are for the main one, and at a limit on file size a write must fail rather than
// kill.
void block_signals();

class Writer {
 public:
  Writer(std::string path, const Retention& retention);

  // Gives the recorded states. Throws only for a later format, and nothing else here throws at all.
  States open();
  int64_t new_entry_id() { return ++last_entry_id_; }

  // What cannot be written is kept for the next call.
  void write(Notes notes);
  // Of what cannot be written, only the newest scene is kept. False if blocks must begin again.
  bool write(Samples samples);
  void sync();
  void finish();

  bool has_backlog() const { return !notes_.empty() || !scene_written_; }
  // Whether it has written entries late, or of its own, since the last call.
  bool take_needs_sync() { return std::exchange(needs_sync_, false); }
  // Empty if all is well.
  std::string problem() const;

 private:
  // Gives what went wrong, if anything did.
  std::string attempt(const std::function<void()>& work);
  void connect();
  void replace_damaged(std::string_view reason);
  void note(std::string title, std::vector<std::string> details);
  void write_notes();

  std::string path_;
  Retention retention_;
  std::optional<Archive> archive_;
  std::atomic<int64_t> last_entry_id_;
  States states_;  // as written, for a new file
  Notes notes_;
  std::optional<NewScene> scene_;  // the newest
  bool scene_written_ = true;
  std::string notes_problem_, samples_problem_;
  bool needs_sync_ = false, samples_lost_ = false;
};

}  // namespace gpuvet::store
