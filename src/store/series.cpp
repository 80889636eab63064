// One signal over time.

#include "store/timeline.hpp"

namespace gpuvet::store {
namespace {

// Far beyond any node. They bound what a block from a rogue agent can cost.
constexpr size_t most_devices = 16'384, longest_name = 256;

class Gatherer {
 public:
  Gatherer(Shelf& shelf, const SeriesQuery& query) : shelf_(shelf), query_(query) {}

  std::vector<Series> gather() {
    const std::vector<Piece> all = pieces(Tier::fine);
    if (all.empty() || query_.most_points == 0) return {};
    span_ = all.back().to - all.front().from;
    // The step depends on the number of devices, which shows only in the blocks.
    while (!gather_at(step())) {
      for (Series& series : series_) series.points.clear();
    }
    std::erase_if(series_, [](const Series& series) { return series.points.empty(); });
    if (series_.size() > query_.most_points) series_.resize(query_.most_points);
    return std::move(series_);
  }

 private:
  struct Wanted {
    size_t device, signal, series;
  };

  std::vector<Piece> pieces(Tier preferred) {
    return pieces_between(shelf_, to_millis(query_.from), to_millis(query_.to), preferred);
  }

  size_t points_each() const { return std::max<size_t>(1, query_.most_points / std::max<size_t>(1, series_.size())); }

  Millis step() const {
    // A sample that came a moment early should not cost its point.
    const Millis asked = to_millis(query_.step), lenient = asked - std::min<Millis>(asked / 10, 250);
    return std::max(lenient, static_cast<Millis>(static_cast<size_t>(span_) / points_each()) + 1);
  }

  // False if it met so many devices that the step must rise.
  bool gather_at(Millis step) {
    const bool coarse = std::max(step, to_millis(query_.step)) >= shelf_.coarse_interval();
    Millis due = INT64_MIN;
    for (const Piece& piece : pieces(coarse ? Tier::coarse : Tier::fine)) {
      if (piece.to < due) continue;
      const auto begin = [&](const Layout& layout) { return choose(layout) && this->step() == step; };
      read_piece(shelf_, piece, begin, [&](const Decoder& frame) {
        if (frame.stamp().wall < due) return;
        due = frame.stamp().wall + step;
        add_points(frame);
      });
      if (this->step() != step) return false;
    }
    return true;
  }

  bool is_asked(std::string_view device) const {
    return query_.device.empty() || device == query_.device ||
           (query_.scope == Scope::link && before(device, "/") == query_.device);
  }

  bool choose(const Layout& layout) {
    wanted_.clear();
    const auto table = std::ranges::find(layout.tables, name_of(query_.scope), &Layout::Table::scope);
    const auto signal = table == layout.tables.end() ? std::nullopt : table->find(query_.signal);
    for (size_t device = 0; signal && device < layout.devices.size(); ++device) {
      const auto& [its_table, name] = layout.devices[device];
      if (&layout.tables[its_table] != &*table || !is_asked(name)) continue;
      if (name.size() > longest_name || (places_.size() == most_devices && !places_.contains(name))) continue;
      const auto [place, is_new] = places_.emplace(name, series_.size());
      if (is_new) series_.push_back({name});
      wanted_.push_back({device, *signal, place->second});
    }
    return !wanted_.empty();
  }

  void add_points(const Decoder& frame) {
    const double time = to_seconds(frame.stamp().wall);
    for (const auto& [device, signal, series] : wanted_) {
      const Reading reading = frame.reading(device, signal);
      auto& points = series_[series].points;
      // Devices that could not be identified share a name.
      if (reading.known() && (points.empty() || points.back().first < time)) points.emplace_back(time, reading.value);
    }
  }

  Shelf& shelf_;
  const SeriesQuery& query_;
  Millis span_ = 0;
  std::vector<Series> series_;
  std::map<std::string, size_t> places_;
  std::vector<Wanted> wanted_;  // in the block being read
};

}  // namespace

std::vector<Series> read_series(Shelf& shelf, const SeriesQuery& query) { return Gatherer(shelf, query).gather(); }

}  // namespace gpuvet::store
