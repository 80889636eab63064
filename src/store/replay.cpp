// Recorded frames, back into a node's windows.

#include "store/timeline.hpp"

namespace gpuvet::store {
namespace {

struct Frame {
  Millis wall = 0;
  int64_t stretch = 0;
  Millis reach = 0;
};

struct Ending {
  std::optional<Frame> last, before_last;  // of one stretch
  Millis stretch_began = 0;
};

Ending ending_of(Shelf& shelf, Millis from, Millis to) {
  Ending ending;
  auto& [last, before_last, stretch_began] = ending;
  for (const Piece& piece : pieces_between(shelf, from, to, Tier::fine)) {
    const auto note = [&](const Decoder& frame) {
      before_last = std::exchange(last, Frame{frame.stamp().wall, piece.stretch, piece.reach});
      if (before_last && before_last->stretch != piece.stretch) before_last.reset();
      if (!before_last) stretch_began = last->wall;
    };
    read_piece(shelf, piece, [](const Layout&) { return true; }, note);
  }
  return ending;
}

// The wall times of the first and the last frame to replay. They are of one stretch, since steady times and
// counters of different ones cannot be compared.
std::optional<std::pair<Millis, Millis>> frames_to_replay(Shelf& shelf, Millis time, Millis span) {
  // A short look back is usually enough, and decodes far less.
  Ending ending = ending_of(shelf, time - std::max(span, 3 * least_reach), time);
  if (!ending.before_last) ending = ending_of(shelf, time - std::max(span, 2 * shelf.longest_reach()), time);
  const auto& [last, before_last, stretch_began] = ending;
  if (!last || time - last->wall > last->reach) return std::nullopt;
  // A rate takes two frames, and sparse ones may lie further apart than the span.
  const Frame& needed = before_last && before_last->reach > least_reach ? *before_last : *last;
  return std::pair{std::max(stretch_began, std::min(time - span, needed.wall)), last->wall};
}

using Slider = std::function<void(const Decoder&)>;

// Finds the device and its signals by name, since another release may have written the block.
template <Scope scope>
Slider slider_for(const Layout& layout, const std::string& name, Window<scope>& window) {
  const auto found = std::ranges::find_if(layout.devices, [&](const Layout::Device& device) {
    return device.name == name && layout.tables[device.table].scope == name_of(scope);
  });
  if (found == layout.devices.end()) return [&window](const Decoder&) { window.samples.clear(); };

  std::vector<std::optional<size_t>> places;
  for (const Signal& signal : signals_of(scope)) places.push_back(layout.tables[found->table].find(signal.id));
  const auto device = static_cast<size_t>(found - layout.devices.begin());
  return [&window, device, places = std::move(places)](const Decoder& frame) {
    const std::optional<int> epoch = frame.epoch(device);
    if (!epoch) return window.samples.clear();
    Sample<scope> sample{.time = {Clock::since_boot, to_seconds(frame.stamp().steady)}, .epoch = *epoch};
    for (size_t i = 0; i < places.size(); ++i) {
      if (places[i]) sample.readings[i] = frame.reading(device, *places[i]);
    }
    window.slide(sample);
  };
}

}  // namespace

std::optional<double> replay_into(Shelf& shelf, Node& node, Millis time, Millis span) {
  const auto frames = frames_to_replay(shelf, time, span);
  if (!frames) return std::nullopt;

  each_window(node, [](auto& window) { window.samples.clear(); });
  std::vector<Slider> sliders;
  const auto match = [&](const Layout& layout) {
    sliders.clear();
    each_device(node,
                [&](const std::string& name, auto& window) { sliders.push_back(slider_for(layout, name, window)); });
    return true;
  };
  std::optional<double> last;
  for (const Piece& piece : pieces_between(shelf, frames->first, frames->second, Tier::fine)) {
    read_piece(shelf, piece, match, [&](const Decoder& frame) {
      for (const Slider& slide : sliders) slide(frame);
      last = to_seconds(frame.stamp().wall);
    });
  }
  return last;
}

}  // namespace gpuvet::store
