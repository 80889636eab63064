#include "store/timeline.hpp"

namespace gpuvet::store {
namespace {

// Far beyond any block that an agent writes. A frame can be three bytes long, and still costs its reader all columns.
constexpr int most_frames = 65'536;

// Whole blocks, the winners first. They reach past their last frames, so that no loser shows between two of them, or
// in the seconds that have yet to be written.
std::vector<Piece> blocks_near(Shelf& shelf, Millis from, Millis to, Tier preferred) {
  from -= shelf.longest_reach();
  to += shelf.longest_reach();
  std::vector<Piece> whole = shelf.blocks(from, to), blocks;
  std::ranges::sort(whole, std::greater(), [&](const Piece& block) {
    return std::tuple(block.stretch, block.tier == preferred, block.block);
  });
  for (Piece block : whole) {
    block.from = std::max(block.from, from);
    block.to = std::min(block.to, to);
    if (block.from > block.to) continue;
    const Millis reached = block.to + block.reach;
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

std::vector<Piece> pieces_between(Shelf& shelf, Millis from, Millis to, Tier preferred) {
  std::map<Millis, Piece> taken;  // by their ends
  for (const Piece& block : blocks_near(shelf, from, to, preferred)) {
    const Millis end = std::min(block.to, to);
    for (Millis start = std::max(block.from, from); start <= end;) {
      const auto next = taken.lower_bound(start);
      if (next != taken.end() && next->second.from <= start) {
        start = next->first + 1;
        continue;
      }
      const Millis stop = next == taken.end() ? end : std::min(end, next->second.from - 1);
      taken[stop] = {block.block, block.stretch, block.tier, start, stop, block.reach};
    }
  }
  std::vector<Piece> pieces;
  for (const auto& [end, piece] : taken) pieces.push_back(piece);
  return pieces;
}

void read_piece(Shelf& shelf, const Piece& piece, const std::function<bool(const Layout&)>& begin,
                const std::function<void(const Decoder&)>& visit) {
  try {
    Decoder frames(shelf.read(piece));
    if (!begin(frames.layout())) return;
    for (int count = 0; count < most_frames && frames.next() && frames.stamp().wall <= piece.to; ++count) {
      if (frames.stamp().wall >= piece.from) visit(frames);
    }
  } catch (const Unreadable&) {
    return;
  }
}

}  // namespace gpuvet::store
