#include "store/block.hpp"

#include <bit>
#include <cmath>

namespace gpuvet::store {
namespace {

constexpr int form_bits = 3;

bool has_value(Form form) { return form >= Form::steps; }

// Lane 0 has the times and the epochs. This gives each table's first lane, and then the number of lanes.
std::vector<size_t> lane_bounds(const Layout& layout) {
  std::vector<size_t> bounds{1};
  for (const Layout::Table& table : layout.tables) bounds.push_back(bounds.back() + table.columns.size());
  return bounds;
}

// Joins the pieces of each lane.
std::vector<std::string> lanes_of(std::string_view residuals) {
  std::vector<std::string> lanes;
  for (Cursor pieces(residuals); !pieces.at_end();) {
    const size_t lane = pieces.at_most(UINT16_MAX);
    lanes.resize(std::max(lanes.size(), lane + 1));
    lanes[lane] += pieces.text();
  }
  return lanes;
}

// Empties the lanes into a piece each.
std::vector<std::string> take_pieces(std::vector<std::string>& lanes) {
  std::vector<std::string> pieces;
  for (size_t lane = 0; lane < lanes.size(); ++lane) {
    if (lanes[lane].empty()) continue;
    put_number(pieces.emplace_back(), lane);
    put_text(pieces.back(), lanes[lane]);
    std::string().swap(lanes[lane]);
  }
  return pieces;
}

std::vector<Cell> blank_cells(const Layout& layout) {
  const std::vector<size_t> first_lanes = lane_bounds(layout);
  std::vector<Cell> cells;
  cells.reserve(layout.width());
  for (const Layout::Device& device : layout.devices) {
    cells.emplace_back();
    auto lane = static_cast<uint16_t>(first_lanes[device.table]);
    for (const Layout::Column& column : layout.tables[device.table].columns) {
      cells.push_back({.lane = lane++, .counter = column.counter});
    }
  }
  return cells;
}

std::pair<Form, uint64_t> stored_form(const Reading& reading, double steps_per_unit) {
  switch (reading.state) {
    case State::not_seen: return {Form::not_seen, 0};
    case State::unsupported: return {Form::unsupported, 0};
    case State::denied: return {Form::denied, 0};
    case State::failed: return {Form::failed, 0};
    case State::measured: break;
  }
  const bool exact = steps_per_unit == 0;
  const double steps = exact ? reading.value : reading.value * steps_per_unit;
  if (std::abs(steps) < 0x1p51) {
    const auto whole = static_cast<int64_t>(steps + std::copysign(0.5, steps));
    if (!exact || static_cast<double>(whole) == steps) return {Form::steps, whole};
  }
  return {Form::float_bits, std::bit_cast<uint64_t>(reading.value)};
}

Millis advanced(Millis time, uint64_t difference) {
  return static_cast<Millis>(static_cast<uint64_t>(time) + difference);
}

}  // namespace

Millis to_millis(double seconds) {
  constexpr double far = 1e14;  // leaves room to add and subtract
  return std::isnan(seconds) ? 0 : std::llround(std::clamp(seconds, -far, far) * 1000);
}

// A running mean foretells noisy traffic better than the last rise does, which would count the noise twice.
inline void Cell::change(Form new_form, uint64_t new_value) {
  if (counter) {
    const uint64_t rise = new_value - value;
    if (new_form != form || rise > INT32_MAX) {
      usual_rise = 0;
    } else {
      usual_rise += (static_cast<int32_t>(rise) - usual_rise) / (usual_rise == 0 ? 1 : 4);
    }
  }
  form = new_form;
  value = new_value;
}

Streams compressed(Streams plain) {
  const std::string changes = compress(std::exchange(plain.changes, {}));
  std::vector<std::string> lanes = lanes_of(std::exchange(plain.residuals, {}));
  return {changes, compress_noise(take_pieces(lanes))};
}

void Encoder::start(const Layout& layout) {
  *this = {};
  cells_ = blank_cells(layout);
  lanes_.resize(lane_bounds(layout).back());
  layout.write(changes_);
}

Streams Encoder::take() { return {std::exchange(changes_, {}), join(take_pieces(lanes_), "")}; }

inline void Encoder::put(size_t column, Form form, uint64_t value) {
  const Cell& cell = cells_[column];
  if (form != cell.form || (has_value(form) && value != cell.value)) put_change(column, form, value);
}

void Encoder::put_change(size_t column, Form form, uint64_t value) {
  if (column != run_end_ || form != cells_[run_start_].form) {
    end_run();
    run_start_ = column;
  }
  run_end_ = column + 1;
  Cell& cell = cells_[column];
  if (has_value(form)) put_difference(lanes_[cell.lane], value - cell.expected());
  cell.change(form, has_value(form) ? value : cell.value);
}

void Encoder::add(const Layout& layout, const Node& node, Stamp stamp) {
  begin_frame(stamp);
  size_t column = 0;
  each_window(node, [&](const auto& window) {
    const auto& signals = layout.tables[static_cast<size_t>(scope_of(window))].columns;
    if (window.samples.empty()) {
      for (size_t i = 0; i <= signals.size(); ++i) put(column++, Form::not_seen, 0);
      return;
    }
    const auto& sample = window.samples.back();
    put(column++, Form::steps, static_cast<uint64_t>(sample.epoch));
    for (size_t i = 0; i < sample.readings.size(); ++i) {
      const auto [form, value] = stored_form(sample.readings[i], signals[i].steps_per_unit);
      put(column++, form, value);
    }
  });
  end_frame();
}

void Encoder::add_newest_of(const Encoder& other) {
  begin_frame(other.stamp_);
  for (size_t column = 0; column < cells_.size(); ++column) {
    put(column, other.cells_[column].form, other.cells_[column].value);
  }
  end_frame();
}

void Encoder::begin_frame(Stamp stamp) {
  put_difference(lanes_[0], static_cast<uint64_t>(stamp.wall - stamp_.wall));
  put_difference(lanes_[0], static_cast<uint64_t>(stamp.steady - stamp_.steady));
  stamp_ = stamp;
  run_start_ = run_end_ = previous_run_end_ = 0;
}

void Encoder::end_run() {
  if (run_start_ == run_end_) return;
  put_number(changes_, (run_end_ - run_start_) << form_bits | static_cast<size_t>(cells_[run_start_].form));
  put_number(changes_, run_start_ - previous_run_end_);
  previous_run_end_ = run_end_;
}

void Encoder::end_frame() {
  end_run();
  put_number(changes_, 0);
}

Decoder::Decoder(Streams streams)
    : change_bytes_(std::move(streams.changes)),
      lane_bytes_(lanes_of(streams.residuals)),
      changes_(change_bytes_),
      layout_(Layout::read(changes_)),
      cells_(blank_cells(layout_)) {
  lane_bytes_.resize(lane_bounds(layout_).back());
  for (const std::string& lane : lane_bytes_) lanes_.emplace_back(lane);
  size_t column = 0;
  for (const Layout::Device& device : layout_.devices) {
    first_columns_.push_back(column);
    column += layout_.width(device);
  }
}

bool Decoder::next() {
  if (changes_.at_end()) return false;
  stamp_.wall = advanced(stamp_.wall, lanes_[0].difference());
  stamp_.steady = advanced(stamp_.steady, lanes_[0].difference());
  Cell *cell = cells_.data(), *const end = cell + cells_.size();
  while (const uint64_t run = changes_.number()) {
    const auto form = static_cast<Form>(run % (1 << form_bits));
    cell += changes_.at_most(static_cast<size_t>(end - cell));
    if (form > Form::float_bits || run >> form_bits > static_cast<size_t>(end - cell)) throw Unreadable();
    for (const Cell* const run_end = cell + (run >> form_bits); cell != run_end; ++cell) {
      cell->change(form, has_value(form) ? cell->expected() + lanes_[cell->lane].difference() : cell->value);
    }
  }
  return true;
}

std::optional<int> Decoder::epoch(size_t device) const {
  const Cell& cell = cells_[first_columns_[device]];
  return cell.form == Form::steps ? std::optional(static_cast<int>(cell.value)) : std::nullopt;
}

Reading Decoder::reading(size_t device, size_t signal) const {
  const Cell& cell = cells_[first_columns_[device] + 1 + signal];
  switch (cell.form) {
    case Form::not_seen: return State::not_seen;
    case Form::unsupported: return State::unsupported;
    case Form::denied: return State::denied;
    case Form::failed: return State::failed;
    case Form::float_bits: return std::bit_cast<double>(cell.value);
    case Form::steps: break;
  }
  const auto steps = static_cast<double>(static_cast<int64_t>(cell.value));
  const double steps_per_unit = layout_.tables[layout_.devices[device].table].columns[signal].steps_per_unit;
  return steps_per_unit == 0 ? steps : steps / steps_per_unit;
}

}  // namespace gpuvet::store
