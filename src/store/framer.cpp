#include "store/framer.hpp"

namespace gpuvet::store {
namespace {

constexpr Millis chunk_span = 5000, least_clock_step = 1000;
// Sealing holds a block in memory, and fast sampling would make it large.
constexpr size_t most_block_bytes = size_t{512} << 10;

Stamp stamp_of(Instant instant) { return {to_millis(instant.wall), to_millis(instant.steady)}; }

}  // namespace

void Framer::add_samples(const Node& node, Instant now) {
  const Stamp stamp = stamp_of(now), previous = fine_.encoder.newest();
  const int64_t stretch_before = stretch_;
  notice_step(stamp);
  if (stretch_ == stretch_before && (stamp.wall < previous.wall || stamp.steady < previous.steady)) begin_stretch();

  bool new_blocks = std::exchange(restart_, false);
  if (!layout_.fits(node)) {
    layout_ = Layout::of(node);
    new_blocks = true;
  }
  prepare(fine_, stamp, new_blocks);
  fine_.encoder.add(layout_, node, stamp);
  coarse_has_newest_ = false;

  const bool coarse_is_due = new_blocks || stamp.steady >= coarse_due_;
  if (coarse_is_due) coarse_due_ = stamp.steady + coarse_interval_;
  if (std::exchange(scene_awaits_frame_, false) || coarse_is_due) add_coarse_frame(new_blocks);
  if (fine_.chunks == 0 || stamp.steady - *fine_.last_cut >= chunk_span) cut();
}

void Framer::mark_scene(Instant now) {
  const Stamp stamp = stamp_of(now);
  notice_step(stamp);
  if (!restart_ && !coarse_has_newest_) add_coarse_frame(false);
  scene_awaits_frame_ = stamp.steady > fine_.encoder.newest().steady;
  cut();
}

void Framer::cut() {
  cut(fine_);
  cut(coarse_);
}

void Framer::notice_step(Stamp now) {
  const Millis offset = now.wall - now.steady;
  if (std::abs(offset - wall_less_steady_.value_or(offset)) >= least_clock_step) begin_stretch();
  wall_less_steady_ = offset;
}

void Framer::begin_stretch() {
  cut();
  ++stretch_;
  restart_ = true;
}

void Framer::prepare(Track& track, Stamp stamp, bool new_block) {
  if (new_block || stamp.steady - track.began >= block_span(track.tier) || track.bytes >= most_block_bytes) {
    cut(track);
    track.encoder.start(layout_);
    track.began = stamp.steady;
    track.bytes = 0;
    track.chunks = 0;
  }
  if (!track.first_uncut) track.first_uncut = stamp.wall;
}

void Framer::add_coarse_frame(bool new_block) {
  prepare(coarse_, fine_.encoder.newest(), new_block);
  coarse_.encoder.add_newest_of(fine_.encoder);
  coarse_has_newest_ = true;
}

void Framer::cut(Track& track) {
  if (!track.first_uncut) return;
  const Stamp last = track.encoder.newest();
  chunks_.push_back({.tier = track.tier,
                     .stretch = stretch_,
                     .place = track.chunks++,
                     .first = *track.first_uncut,
                     .last = last.wall,
                     .elapsed = std::max<Millis>(0, last.steady - track.last_cut.value_or(last.steady)),
                     .streams = track.encoder.take()});
  track.bytes += chunks_.back().streams.size();
  track.first_uncut.reset();
  track.last_cut = last.steady;
}

}  // namespace gpuvet::store
