#pragma once

// A block is a layout and a run of frames, each stored as what changed since the one before. docs/history.md gives
// the bytes.

#include "store/layout.hpp"

namespace gpuvet::store {

using Millis = int64_t;

// Any number will do, even an infinite one.
Millis to_millis(double seconds);
inline double to_seconds(Millis time) { return static_cast<double>(time) / 1000; }

struct Stamp {
  Millis wall = 0, steady = 0;
};

enum class Tier { fine, coarse };

constexpr Millis block_span(Tier tier) { return tier == Tier::fine ? 300'000 : 3'600'000; }
// Between coarse frames, in a node's own history and at a hub.
inline constexpr Millis own_coarse_interval = 60'000, fleet_coarse_interval = 300'000;
// For how long after a frame the agent is taken to have been recording, if it keeps every sample.
inline constexpr Millis least_reach = 10'000;

// These numbers are stored.
enum class Form : uint8_t { not_seen, unsupported, denied, failed, steps, float_bits };

// What the writer and the reader of a block both know of one column.
struct Cell {
  uint64_t value = 0;  // it stays while the signal is not measured
  int32_t usual_rise = 0;
  uint16_t lane = 0;
  Form form = Form::not_seen;
  bool counter = false;

  uint64_t expected() const { return value + static_cast<uint64_t>(usual_rise); }
  void change(Form new_form, uint64_t new_value);
};

// They are kept apart because changes repeat from frame to frame, and residuals are noise. Each signal's residuals
// have a lane of their own: one code for all would spend a bit a value on telling the signals apart.
struct Streams {
  std::string changes, residuals;

  size_t size() const { return changes.size() + residuals.size(); }
};

// Of a whole block. Throws Unreadable.
Streams compressed(Streams plain);

class Encoder {
 public:
  // Begins a block. What was not taken of the last one is lost.
  void start(const Layout& layout);
  // The layout must be the block's, and fit the node.
  void add(const Layout& layout, const Node& node, Stamp stamp);
  // The newest frame of a block with the same layout.
  void add_newest_of(const Encoder& other);
  // How the streams grew since the last call.
  Streams take();

  Stamp newest() const { return stamp_; }

 private:
  void begin_frame(Stamp stamp);
  void put(size_t column, Form form, uint64_t value);
  void put_change(size_t column, Form form, uint64_t value);
  void end_run();
  void end_frame();

  std::string changes_;
  std::vector<std::string> lanes_;
  std::vector<Cell> cells_;
  Stamp stamp_;
  size_t run_start_ = 0, run_end_ = 0, previous_run_end_ = 0;  // of neighbours that changed and have one form
};

// Throws Unreadable.
class Decoder {
 public:
  explicit Decoder(Streams streams);
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;

  const Layout& layout() const { return layout_; }
  // Moves to the next frame, if there is one.
  bool next();

  Stamp stamp() const { return stamp_; }
  // Nothing if the device had no sample.
  std::optional<int> epoch(size_t device) const;
  // `signal` is a place in the device's table.
  Reading reading(size_t device, size_t signal) const;

 private:
  std::string change_bytes_;
  std::vector<std::string> lane_bytes_;
  Cursor changes_;
  std::vector<Cursor> lanes_;
  Layout layout_;
  std::vector<size_t> first_columns_;  // by device
  std::vector<Cell> cells_;
  Stamp stamp_;
};

}  // namespace gpuvet::store
