// From a depot's records back to one node's past. An agent may have sent anything.

#include <ranges>

#include "os/time.hpp"
#include "store/depot.hpp"
#include "store/timeline.hpp"
#include "wire/wire.hpp"

namespace gpuvet::store {
namespace {

// For one query, and far beyond what a real node's history takes.
constexpr double most_seconds = 20;
constexpr size_t most_blocks = 16'384;
constexpr Millis blocks_read_ahead = 48;

RecordKind kind_of(Tier tier) { return tier == Tier::fine ? RecordKind::fine : RecordKind::coarse; }
std::pair<int64_t, int64_t> block_of(const Record& record) { return {record.block, record.stretch}; }

// For one query. It reads ahead, since each question to ClickHouse takes milliseconds.
class DepotShelf : public Shelf {
 public:
  DepotShelf(Depot& depot, std::string_view node) : Shelf(fleet_coarse_interval), depot_(depot), node_(node) {}

  std::vector<Piece> blocks(Millis from, Millis to) override {
    if (from >= listed_from_ && to <= listed_to_) return listed_;
    listed_.clear();
    for (const Tier tier : {Tier::fine, Tier::coarse}) list(tier, from, to);
    if (listed_.size() > most_blocks) {
      std::ranges::sort(listed_, std::greater(), &Piece::block);
      listed_.resize(most_blocks);
    }
    listed_from_ = from;
    listed_to_ = to;
    return listed_;
  }

  Streams read(const Piece& piece) override {
    if (os::now() > deadline_) throw Error("reading this node's history takes too long");
    Loaded& loaded = loaded_.at(static_cast<size_t>(piece.tier));
    if (piece.block < loaded.from || piece.block > loaded.to) {
      const Millis to =
          std::min(piece.block + blocks_read_ahead * block_span(piece.tier), listed_to_ - longest_reach());
      loaded = {piece.block, std::max(to, piece.block)};
      loaded.records = depot_.select({node_, kind_of(piece.tier), loaded.from, loaded.to});
    }
    Streams streams;
    int64_t place = 0;
    for (const Record& record :
         std::ranges::equal_range(loaded.records, std::pair(piece.block, piece.stretch), {}, block_of)) {
      if (record.place != place) continue;
      if (plain_size(record.packed) > most_record_bytes - streams.size()) throw Unreadable();
      const std::string plain = decompress(record.packed);
      Cursor bytes(plain);
      streams.changes += bytes.text();
      streams.residuals += bytes.rest();
      ++place;
    }
    return streams;
  }

 private:
  struct Loaded {
    Millis from = 0, to = -1;
    std::vector<Record> records;
  };

  // A block ends at its first missing chunk.
  void list(Tier tier, Millis from, Millis to) {
    // A wall clock can be slewed by a tenth.
    const Millis longest = block_span(tier) + block_span(tier) / 8;
    std::optional<std::pair<int64_t, int64_t>> open;
    int64_t place = 0;
    for (const Record& record : depot_.select({node_, kind_of(tier), from - longest, to, false})) {
      if (open != block_of(record)) {
        if (record.place != 0) continue;
        open = block_of(record);
        place = 0;
        listed_.push_back({record.block, record.stretch, tier, record.block, record.block,
                           std::clamp(record.reach, least_reach + 1, longest_reach())});
      }
      if (record.place != place) continue;
      listed_.back().to = std::min(record.time, record.block + longest);
      ++place;
    }
  }

  Depot& depot_;
  std::string_view node_;
  Millis listed_from_ = 0, listed_to_ = -1;
  std::vector<Piece> listed_;
  std::array<Loaded, 2> loaded_;  // by tier
  double deadline_ = os::now() + most_seconds;
};

// Throws Unreadable.
std::string scene_text(const Record& scene, const std::vector<Record>& scenes) {
  if (scene.place == 0) return decompress(scene.packed);
  const Record& first = *std::ranges::lower_bound(scenes, block_of(scene), {}, block_of);
  if (first.place != 0) throw Unreadable();
  return decompress(scene.packed, decompress(first.packed));
}

}  // namespace

std::vector<NodeEntry> read_entries(Depot& depot, std::string_view node, Millis from, Millis to, size_t most) {
  std::vector<NodeEntry> entries;
  uint64_t plain_bytes = 0;
  for (auto& [name, record, received] : depot.entries(node, from, to, std::min(most, most_selected_records))) {
    try {
      const std::string json = decompress(record.packed);
      plain_bytes += json.size();
      if (plain_bytes > most_selected_bytes) break;
      auto entry = wire::decode<Entry>(json);
      if (entry.id == record.block && to_millis(entry.time) == record.time) {
        entries.push_back({std::move(name), std::move(entry)});
      }
    } catch (const Unreadable&) {
      continue;
    } catch (const wire::Malformed&) {
      continue;
    }
  }
  std::ranges::reverse(entries);
  return entries;
}

std::vector<Series> read_series(Depot& depot, std::string_view node, const SeriesQuery& query) {
  DepotShelf shelf(depot, node);
  return read_series(shelf, query);
}

std::optional<Scene> read_scene(Depot& depot, std::string_view node, Millis time) {
  const std::optional<Millis> block = depot.scene_block(node, time);
  if (!block) return std::nullopt;
  const std::vector<Record> scenes = depot.select({node, RecordKind::scene, *block - scene_block_span, *block});
  std::vector<const Record*> earlier;
  for (const Record& scene : scenes) {
    if (scene.time <= time) earlier.push_back(&scene);
  }
  std::ranges::sort(earlier, std::greater(),
                    [](const Record* scene) { return std::tuple(scene->stretch, scene->time, scene->place); });

  // After a step of the clock, the scene must go with the samples, unless a later recording is just beginning.
  if (!earlier.empty() && earlier.front()->stretch != earlier.back()->stretch) {
    DepotShelf shelf(depot, node);
    for (const Piece& recording : pieces_between(shelf, time, time, Tier::fine)) {
      std::ranges::stable_partition(earlier, [&](const Record* scene) {
        return scene->stretch <= recording.stretch || scene->time >= time - least_reach;
      });
    }
  }
  constexpr int most_tries = 32;
  for (const Record* scene : earlier | std::views::take(most_tries)) {
    try {
      return Scene{to_seconds(scene->time), scene_text(*scene, scenes)};
    } catch (const Unreadable&) {
      continue;
    }
  }
  return std::nullopt;
}

std::optional<double> replay_into(Depot& depot, std::string_view name, Node& node, Millis time, Millis span) {
  DepotShelf shelf(depot, name);
  return replay_into(shelf, node, time, span);
}

}  // namespace gpuvet::store
