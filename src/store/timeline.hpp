#pragma once

// Which block answers for which time, where tiers and recordings overlap.

#include "store/tables.hpp"

namespace gpuvet::store {

// For how long after a frame the agent is taken to have been recording.
constexpr Millis reach_of(Tier tier) { return tier == Tier::fine ? 10'000 : 120'000; }

// The part of a block from one wall time to another, both included.
struct Piece {
  int64_t block = 0, stretch = 0;
  Tier tier = Tier::fine;
  Millis from = 0, to = 0;
};

// In order, and apart. A later stretch wins, and within one, the preferred tier.
std::vector<Piece> pieces_between(Database& database, Millis from, Millis to, Tier preferred);

// Calls `begin` with the block's layout, and then, if that gives true, `visit` with each frame of the piece.
// It passes over what it cannot read.
void read_piece(Database& database, const Piece& piece, const std::function<bool(const Layout&)>& begin,
                const std::function<void(const Decoder&)>& visit);

std::vector<Series> read_series(Database& database, const SeriesQuery& query);
std::optional<double> replay_into(Database& database, Node& node, Millis time, Millis span);

}  // namespace gpuvet::store
