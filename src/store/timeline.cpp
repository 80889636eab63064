#include "store/timeline.hpp"

namespace gpuvet::store {
namespace {

// Whole blocks, the winners first. They reach past their last frames, so that no loser shows between two of them, or
// in the seconds that have yet to be written.
std::vector<Piece> blocks_near(Database& database, Millis from, Millis to, Tier preferred) {
  const Millis margin = reach_of(Tier::coarse);
  Rows rows = database.query(R"(
      SELECT id, stretch, tier, max(first, ?1), min(last, ?2) FROM blocks
      WHERE last >= ?1 AND first <= ?2 AND first <= last ORDER BY stretch DESC, tier = ?3 DESC, id DESC)",
                             from - margin, to + margin, static_cast<int64_t>(preferred));
  std::vector<Piece> blocks;
  while (rows.next()) {
    Piece block{rows.integer(0), rows.integer(1), rows.integer(2) == 0 ? Tier::fine : Tier::coarse, rows.integer(3),
                rows.integer(4)};
    const Millis reached = block.to + reach_of(block.tier);
    const Piece* next = blocks.empty() ? nullptr : &blocks.back();
    const bool is_followed = next && next->stretch == block.stretch && next->tier == block.tier &&
                             next->from > block.to && next->from <= reached;
    if (is_followed) {
      block.to = next->from - 1;
    } else if (block.tier == Tier::fine) {
      block.to = reached;
    }
    blocks.push_back(block);
  }
  return blocks;
}

}  // namespace

std::vector<Piece> pieces_between(Database& database, Millis from, Millis to, Tier preferred) {
  std::map<Millis, Piece> taken;  // by their ends
  for (const Piece& block : blocks_near(database, from, to, preferred)) {
    const Millis end = std::min(block.to, to);
    for (Millis start = std::max(block.from, from); start <= end;) {
      const auto next = taken.lower_bound(start);
      if (next != taken.end() && next->second.from <= start) {
        start = next->first + 1;
        continue;
      }
      const Millis stop = next == taken.end() ? end : std::min(end, next->second.from - 1);
      taken[stop] = {block.block, block.stretch, block.tier, start, stop};
    }
  }
  std::vector<Piece> pieces;
  for (const auto& [end, piece] : taken) pieces.push_back(piece);
  return pieces;
}

void read_piece(Database& database, const Piece& piece, const std::function<bool(const Layout&)>& begin,
                const std::function<void(const Decoder&)>& visit) {
  try {
    Decoder frames(read_block(database, piece.block));
    if (!begin(frames.layout())) return;
    while (frames.next() && frames.stamp().wall <= piece.to) {
      if (frames.stamp().wall >= piece.from) visit(frames);
    }
  } catch (const Unreadable&) {
    return;
  } catch (const Damaged&) {
    return;
  }
}

}  // namespace gpuvet::store
