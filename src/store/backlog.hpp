#pragma once

// What waits to be written. It is bounded, however long the disk fails or stalls.

#include "store/framer.hpp"

namespace gpuvet::store {

// Entries and states, which are written together. The newest of each id and name counts.
class Notes {
 public:
  struct Line {
    double time = 0;
    bool is_finding = false;
    std::string json;
  };

  void add(const Entry& entry);
  void set(const std::string& name, std::string value) { states_[name] = std::move(value); }
  void add(Notes later);

  const std::map<int64_t, Line>& entries() const { return entries_; }
  const States& states() const { return states_; }
  bool empty() const { return entries_.empty() && states_.empty(); }
  size_t bytes() const;
  // How many entries the bound has cost since the last call.
  size_t take_lost() { return std::exchange(lost_, 0); }

 private:
  void add(int64_t id, Line line);

  std::map<int64_t, Line> entries_;
  States states_;
  size_t entry_bytes_ = 0, lost_ = 0;
};

struct NewScene {
  int64_t stretch = 0;
  Millis time = 0;
  std::string text;
};

class Samples {
 public:
  // False if there is no room for it.
  bool add(Chunk chunk);
  // With no room, it takes the place of the one before.
  void add(NewScene scene);

  bool empty() const { return chunks.empty() && scenes.empty(); }

  std::vector<Chunk> chunks;
  std::vector<NewScene> scenes;

 private:
  size_t bytes_ = 0;
};

}  // namespace gpuvet::store
