#include "store/batch.hpp"

#include "store/fleet.hpp"

namespace gpuvet::store {
namespace {

constexpr uint64_t batch_format = 1;
constexpr size_t most_waiting_bytes = size_t{512} << 10;
constexpr size_t most_number = size_t{1} << 60;  // leaves room to add and subtract

// What a reader may have to decompress.
bool is_too_large(const Record& record) {
  const size_t most = record.kind == RecordKind::entry ? size_t{64} << 10 : most_record_bytes;
  return record.packed.size() > most || plain_size(record.packed) > most;
}

int64_t read_signed(Cursor& bytes) {
  const uint64_t number = bytes.difference();
  if (number + most_number > 2 * most_number) throw Unreadable();
  return static_cast<int64_t>(number);
}

}  // namespace

void put_record(std::string& records, const Record& record) {
  put_number(records, static_cast<uint64_t>(record.kind));
  for (const int64_t number : {record.block, record.stretch, record.place, record.time, record.reach}) {
    put_difference(records, static_cast<uint64_t>(number));
  }
  put_text(records, record.packed);
}

void put_batch(std::string& batches, std::string_view records) {
  put_number(batches, batch_format);
  put_text(batches, records);
}

std::string_view read_batch(Cursor& batches) {
  if (batches.number() != batch_format) throw Unreadable();
  return batches.text();
}

void each_record(std::string_view records, const std::function<void(Record)>& visit) {
  for (Cursor bytes(records); !bytes.at_end();) {
    Record record{static_cast<RecordKind>(bytes.at_most(static_cast<size_t>(RecordKind::entry)))};
    for (int64_t* number : {&record.block, &record.stretch, &record.place, &record.time, &record.reach}) {
      *number = read_signed(bytes);
    }
    record.packed = bytes.text();
    if (is_too_large(record)) throw Unreadable();
    if (record.kind == RecordKind::entry && (record.stretch != 0 || record.place != 0)) throw Unreadable();
    visit(std::move(record));
  }
}

void Packer::begin(Instant now) {
  if (!std::exchange(begun_, true)) first_stretch_ = std::max(first_stretch_, to_millis(now.wall));
}

void Packer::add_samples(const Node& node, Instant now) {
  const Millis steady = to_millis(now.steady);
  // A sample that comes a moment early should not cost its frame.
  const bool is_due = !last_frame_ || steady < *last_frame_ || steady - *last_frame_ >= interval_ - interval_ / 20;
  if (!std::exchange(frame_wanted_, false) && !is_due) return;
  if (is_due) last_frame_ = steady;
  begin(now);
  framer_.add_samples(node, now);
  pack_chunks();
  // The scene still holds, and these frames would have none.
  if (!last_scene_.packed.empty() && (scenes_lost_ || last_scene_.stretch != stretch())) {
    pack_scene(decompress(last_scene_.packed, last_scene_.place == 0 ? "" : decompress(first_scene_.packed)),
               to_millis(now.wall));
  }
}

void Packer::add_scene(std::string_view scene, Instant now) {
  if (scene.size() > most_record_bytes) return;
  begin(now);
  framer_.mark_scene(now);
  frame_wanted_ = true;
  pack_chunks();
  pack_scene(scene, to_millis(now.wall));
}

void Packer::add_entries(std::vector<Entry> entries) {
  for (Entry& entry : entries) {
    if (entry.id == 0) entry.id = last_entry_id_ = std::max(last_entry_id_ + 1, to_millis(entry.time * 1000));
    notes_.add(entry);
  }
}

void Packer::restart() {
  framer_.restart();
  scenes_lost_ = true;
}

std::vector<Record> Packer::take() {
  framer_.cut();
  pack_chunks();
  const Notes notes = std::exchange(notes_, {});
  for (const auto& [id, line] : notes.entries()) {
    Record record{.kind = RecordKind::entry, .block = id, .time = to_millis(line.time), .packed = compress(line.json)};
    if (!is_too_large(record)) records_.push_back(std::move(record));
  }
  bytes_ = 0;
  return std::exchange(records_, {});
}

void Packer::pack_chunks() {
  for (const Chunk& chunk : framer_.take()) {
    const bool fine = chunk.tier == Tier::fine;
    Millis& block = blocks_.at(static_cast<size_t>(chunk.tier));
    if (chunk.place == 0) block = chunk.first;
    std::string plain;
    put_text(plain, chunk.streams.changes);
    plain += chunk.streams.residuals;
    keep({fine ? RecordKind::fine : RecordKind::coarse, block, first_stretch_ + chunk.stretch, chunk.place, chunk.last,
          fine ? 3 * interval_ : 2 * fleet_coarse_interval, compress(plain)});
  }
}

void Packer::pack_scene(std::string_view scene, Millis time) {
  const bool continues = !std::exchange(scenes_lost_, false) && !first_scene_.packed.empty() &&
                         first_scene_.stretch == stretch() && time - first_scene_.block < scene_block_span;
  if (continues) {
    ++last_scene_.place;
    last_scene_.time = time;
    last_scene_.packed = compress_against(decompress(first_scene_.packed), scene);
  } else {
    first_scene_ = last_scene_ = {RecordKind::scene, time, stretch(), 0, time, 0, compress(scene)};
  }
  last_scene_.packed.shrink_to_fit();
  keep(last_scene_);
}

void Packer::keep(Record record) {
  if (bytes_ > most_waiting_bytes || is_too_large(record)) return restart();
  record.packed.shrink_to_fit();
  bytes_ += sizeof record + record.packed.size();
  records_.push_back(std::move(record));
}

struct Batcher::Parts {
  Packer packer;
};

Batcher::Batcher(double interval) : parts_(std::make_unique<Parts>(Parts{Packer(interval)})) {}
Batcher::~Batcher() = default;

void Batcher::add_samples(const Node& node, Instant now) { parts_->packer.add_samples(node, now); }
// NOLINTNEXTLINE(performance-unnecessary-value-param): as Recorder's
void Batcher::add_scene(std::string scene, Instant now) { parts_->packer.add_scene(scene, now); }
void Batcher::add_entries(std::vector<Entry> entries) { parts_->packer.add_entries(std::move(entries)); }

std::string Batcher::take() {
  std::string records, batch;
  for (const Record& record : parts_->packer.take()) put_record(records, record);
  put_batch(batch, records);
  return batch;
}

}  // namespace gpuvet::store
