#pragma once

// Varints and compression. Nothing here trusts what it reads.

#include <cstdint>
#include <string>
#include <string_view>

#include "store/store.hpp"

namespace gpuvet::store {

// One block or scene makes no sense. The rest of the history may be sound.
struct Unreadable : Error {
  Unreadable() : Error("a record of the history is unreadable") {}
};

// Of a scene, or of one stream of a block.
inline constexpr size_t most_record_bytes = size_t{8} << 20;

// Each gives one zstd frame.
std::string compress(std::string_view text);
// For parts that hardly repeat. Each gets an entropy code of its own.
std::string compress_noise(const std::vector<std::string>& parts);
// For a text that is much like `base`, which its reader needs too.
std::string compress_against(std::string_view base, std::string_view text);
// What a frame says that it holds; more than any limit if it is no frame.
uint64_t plain_size(std::string_view packed);
// Throws Unreadable.
std::string decompress(std::string_view packed, std::string_view base = {});

inline void put_number(std::string& bytes, uint64_t number) {
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  bytes += static_cast<char>(number);
}

// Differences are unsigned, so that they wrap. Zigzag keeps those just below zero short.
inline void put_difference(std::string& bytes, uint64_t difference) {
  put_number(bytes, (difference << 1) ^ (0 - (difference >> 63)));
}

inline void put_text(std::string& bytes, std::string_view text) {
  put_number(bytes, text.size());
  bytes += text;
}

// Reads what those wrote. Throws Unreadable.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes) : next_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  bool at_end() const { return next_ == end_; }
  std::string_view rest() const { return {next_, end_}; }

  uint64_t number() {
    uint64_t result = 0;
    for (int shift = 0; shift < 64 && next_ != end_; shift += 7) {
      const uint64_t byte = static_cast<uint8_t>(*next_++);
      result |= (byte & 0x7f) << shift;
      if (byte < 0x80) return result;
    }
    throw Unreadable();
  }

  size_t at_most(size_t most) {
    const uint64_t result = number();
    if (result > most) throw Unreadable();
    return result;
  }

  uint64_t difference() {
    const uint64_t zigzag = number();
    return (zigzag >> 1) ^ (0 - (zigzag & 1));
  }

  std::string_view text() {
    const uint64_t size = number();
    if (size > static_cast<size_t>(end_ - next_)) throw Unreadable();
    return {std::exchange(next_, next_ + size), size};
  }

 private:
  const char *next_, *end_;
};

}  // namespace gpuvet::store
