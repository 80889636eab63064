#include "store/backlog.hpp"

#include "wire/wire.hpp"

namespace gpuvet::store {
namespace {

constexpr size_t most_entry_bytes = size_t{2} << 20, most_sample_bytes = size_t{4} << 20;

}  // namespace

void Notes::add(const Entry& entry) { add(entry.id, {entry.time, !entry.rule.empty(), wire::encode(entry)}); }

void Notes::add(Notes later) {
  for (auto& [id, line] : later.entries_) add(id, std::move(line));
  for (auto& [name, value] : later.states_) set(name, std::move(value));
  lost_ += later.lost_;
}

void Notes::add(int64_t id, Line line) {
  Line& place = entries_[id];
  entry_bytes_ += line.json.size() - place.json.size();
  place = std::move(line);
  while (entry_bytes_ > most_entry_bytes) {
    auto oldest = std::ranges::find_if(entries_, [](const auto& item) { return !item.second.is_finding; });
    if (oldest == entries_.end()) oldest = entries_.begin();
    entry_bytes_ -= oldest->second.json.size();
    entries_.erase(oldest);
    ++lost_;
  }
}

size_t Notes::bytes() const {
  size_t total = entry_bytes_;
  for (const auto& [name, value] : states_) total += name.size() + value.size();
  return total;
}

bool Samples::add(Chunk chunk) {
  if (bytes_ > most_sample_bytes) return false;
  bytes_ += sizeof chunk + chunk.streams.size();
  chunks.push_back(std::move(chunk));
  return true;
}

void Samples::add(NewScene scene) {
  if (bytes_ > most_sample_bytes && !scenes.empty()) scenes.pop_back();
  bytes_ += sizeof scene + scene.text.size();
  scenes.push_back(std::move(scene));
}

}  // namespace gpuvet::store
