#pragma once

// A batch is a run of records, which a hub stores as they come. docs/hub-storage.md gives the bytes.

#include "store/backlog.hpp"

namespace gpuvet::store {

// These numbers are stored.
enum class RecordKind : uint8_t { fine, coarse, scene, entry };

// Its node and its first four fields are its key. It needs the record at place 0 of its block, and a chunk of samples
// also needs all those in between.
struct Record {
  RecordKind kind = RecordKind::fine;
  int64_t block = 0;  // when that began; an entry's id
  int64_t stretch = 0, place = 0;
  Millis time = 0;   // of a chunk, that of its last frame
  Millis reach = 0;  // as Piece's
  std::string packed;
};

inline constexpr size_t most_batches = 65'536;  // in a parcel
// A scene is compressed against the first of its block.
inline constexpr Millis scene_block_span = 3'600'000;

void put_record(std::string& records, const Record& record);
void put_batch(std::string& batches, std::string_view records);
// Both throw Unreadable, and decompress nothing. This gives the next batch's records.
std::string_view read_batch(Cursor& batches);
void each_record(std::string_view records, const std::function<void(Record)>& visit);

// Turns what an agent sees into records. No I/O, and bounded however seldom they are taken.
class Packer {
 public:
  explicit Packer(double interval) : interval_(std::max<Millis>(0, to_millis(interval))) {}

  // Stretches are numbered from the time, or from above this if the clock has gone back.
  void follow(int64_t stretch) { first_stretch_ = stretch + 1; }
  int64_t stretch() const { return first_stretch_ + framer_.stretch(); }

  void add_samples(const Node& node, Instant now);
  void add_scene(std::string_view scene, Instant now);
  void add_entries(std::vector<Entry> entries);
  // After records were lost: what follows needs none of the earlier ones.
  void restart();
  std::vector<Record> take();

 private:
  void begin(Instant now);
  void pack_chunks();
  void pack_scene(std::string_view scene, Millis time);
  void keep(Record record);

  Millis interval_;
  Framer framer_{fleet_coarse_interval};
  int64_t first_stretch_ = 0, last_entry_id_ = 0;
  std::optional<Millis> last_frame_;  // on the steady clock
  std::array<Millis, 2> blocks_{};    // by tier
  Record first_scene_, last_scene_;   // of the open block
  bool begun_ = false, frame_wanted_ = false, scenes_lost_ = false;
  Notes notes_;
  std::vector<Record> records_;
  size_t bytes_ = 0;
};

}  // namespace gpuvet::store
