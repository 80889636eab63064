#pragma once

// What is deleted, and when: by age, under the size cap, and on a full disk.

#include "store/tables.hpp"

namespace gpuvet::store {

class Space {
 public:
  // What samples must leave free in the file, so that on a full disk they stop before entries do.
  static constexpr int64_t kept_for_entries = 8 * page_bytes;

  Space(Database& database, const Retention& retention);

  // `recorded` is the time of recording so far.
  void expire(Millis recorded);
  // Deletes the oldest until that many bytes more would fit under the cap, and shrinks the files to it.
  void fit(size_t incoming);
  // On a full disk: frees that many bytes within the file, from samples. The disk gets nothing back, or whatever
  // filled it would take that too, until no history was left.
  void make_room(size_t bytes);
  // Moves the log into the file, so that its room is used again. False if a reader is in the way.
  bool rewind_log();
  // The same, and gives that room back.
  bool truncate_log();

 private:
  bool drop_oldest_block(Tier tier);
  bool drop_oldest_samples();
  bool drop_oldest();
  void drop_scenes_before(Millis recorded);
  void shrink();

  Database& database_;
  Retention retention_;
  int64_t cap_, log_share_, file_share_;
};

}  // namespace gpuvet::store
