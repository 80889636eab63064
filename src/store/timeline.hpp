#pragma once

// Which block answers for which time, where tiers and recordings overlap.

#include "store/block.hpp"

namespace gpuvet::store {

// The part of a block from one wall time to another, both included.
struct Piece {
  int64_t block = 0, stretch = 0;
  Tier tier = Tier::fine;
  Millis from = 0, to = 0;
  Millis reach = 0;  // for how long after a frame the agent is taken to have been recording
};

// One node's blocks, wherever they are kept.
class Shelf {
 public:
  explicit Shelf(Millis coarse_interval) : coarse_interval_(coarse_interval) {}
  virtual ~Shelf() = default;

  // At least those with frames in that span, each whole. Within a stretch and a tier, later ones have higher numbers.
  virtual std::vector<Piece> blocks(Millis from, Millis to) = 0;
  // Throws Unreadable.
  virtual Streams read(const Piece& piece) = 0;

  Millis coarse_interval() const { return coarse_interval_; }
  Millis longest_reach() const { return 2 * coarse_interval_; }

 private:
  Millis coarse_interval_;
};

// In order, and apart. A later stretch wins, and within one, the preferred tier.
std::vector<Piece> pieces_between(Shelf& shelf, Millis from, Millis to, Tier preferred);

// Calls `begin` with the block's layout, and then, if that gives true, `visit` with each frame of the piece.
// It passes over what it cannot read.
void read_piece(Shelf& shelf, const Piece& piece, const std::function<bool(const Layout&)>& begin,
                const std::function<void(const Decoder&)>& visit);

std::vector<Series> read_series(Shelf& shelf, const SeriesQuery& query);
std::optional<double> replay_into(Shelf& shelf, Node& node, Millis time, Millis span);

}  // namespace gpuvet::store
