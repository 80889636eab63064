#pragma once

// Turns samples into chunks for the database: which frames each tier gets, and where its blocks begin. No I/O.

#include "store/block.hpp"

namespace gpuvet::store {

// The frames by which a block grew. It is of no use without all the block's earlier chunks.
struct Chunk {
  Tier tier = Tier::fine;
  int64_t stretch = 0;
  int64_t place = 0;           // in its block; 0 begins one
  Millis first = 0, last = 0;  // on the wall clock
  Millis elapsed = 0;          // on the steady clock, since the tier's previous chunk
  Streams streams;
};

class Framer {
 public:
  explicit Framer(Millis coarse_interval) : coarse_interval_(coarse_interval) {}

  void add_samples(const Node& node, Instant now);
  // Puts the frames around a new scene in the coarse tier.
  void mark_scene(Instant now);
  // Makes chunks of all frames so far.
  void cut();
  // After a chunk was lost: the next frame begins new blocks.
  void restart() { restart_ = true; }
  std::vector<Chunk> take() { return std::exchange(chunks_, {}); }

  // Counts from 0, and rises when the wall clock steps. Within one stretch, wall times are in order.
  int64_t stretch() const { return stretch_; }

 private:
  struct Track {
    Tier tier;
    Encoder encoder;
    Millis began = 0;
    size_t bytes = 0;
    int64_t chunks = 0;
    std::optional<Millis> first_uncut, last_cut;
  };

  void notice_step(Stamp now);
  void begin_stretch();
  void prepare(Track& track, Stamp stamp, bool new_block);
  void add_coarse_frame(bool new_block);
  void cut(Track& track);

  Millis coarse_interval_;
  Layout layout_;
  Track fine_{Tier::fine}, coarse_{Tier::coarse};
  std::vector<Chunk> chunks_;
  int64_t stretch_ = 0;
  std::optional<Millis> wall_less_steady_;
  Millis coarse_due_ = 0;
  bool restart_ = true, coarse_has_newest_ = false, scene_awaits_frame_ = false;
};

}  // namespace gpuvet::store
