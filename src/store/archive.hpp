#pragma once

// One history file, open for writing. Everything throws Error, or one of its kinds.

#include "store/backlog.hpp"
#include "store/space.hpp"

namespace gpuvet::store {

class Archive {
 public:
  // Creates the file if there is none.
  Archive(const std::string& path, const Retention& retention);

  bool is_new() const { return database_.is_blank(); }
  bool was_moved() { return database_.was_moved(); }

  void write(const Notes& notes);
  // False if the chunks before it are not all there.
  bool write(const Chunk& chunk);
  void write(const NewScene& scene);
  // Applies the size cap, and now and then looks for damage where writing would not meet it.
  void tidy();
  // Makes what is written safe from a power cut.
  void sync();
  // Leaves all of the history in the one file.
  void finish();

 private:
  struct OpenBlock {
    int64_t id = 0, chunks = 0;
  };

  void seal(Tier tier);
  void write_samples(size_t bytes, const std::function<void()>& work);
  void check_pages();

  Database database_;
  std::optional<Space> space_;
  std::array<OpenBlock, 2> open_{};  // by tier
  int64_t first_stretch_ = 0;
  Millis recorded_ = 0, check_due_ = 0;
};

}  // namespace gpuvet::store
