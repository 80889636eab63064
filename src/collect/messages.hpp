#pragma once

// What a child sends its parent. Both are the same program, so samples travel as their bytes: as JSON, a second's
// samples would cost more than reading them.

#include <cstring>
#include <stdexcept>

#include "model/window.hpp"

namespace gpuvet::collect {

class Packer {
 public:
  template <class Plain>
    requires std::is_trivially_copyable_v<Plain>
  void put(const Plain& value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof(value));
  }

  template <Scope scope>
  void put(const Sample<scope>& sample) {
    put(sample.time);
    put(sample.readings);
  }

  // A message is its length, and what `fill` puts.
  template <class Fill>
  void message(Fill fill) {
    const size_t start = bytes.size();
    put(size_t{0});
    fill();
    const size_t length = bytes.size() - start - sizeof(size_t);
    std::memcpy(&bytes[start], &length, sizeof(length));
  }

  void text_message(std::string_view text) {
    message([&] { bytes += text; });
  }

  std::string bytes;
};

class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : rest_(bytes) {}

  template <class Plain>
  Plain take() {
    if (rest_.size() < sizeof(Plain)) throw std::runtime_error("a child's message is cut short");
    Plain value;
    rest_.copy(reinterpret_cast<char*>(&value), sizeof(value));
    rest_.remove_prefix(sizeof(value));
    return value;
  }

  template <Scope scope>
  Sample<scope> sample() {
    return {.time = take<Moment>(), .readings = take<decltype(Sample<scope>::readings)>()};
  }

 private:
  std::string_view rest_;
};

// Takes the whole messages off the front of `unread`.
template <class Visit>
void each_message(std::string& unread, Visit visit) {
  std::string_view rest = unread;
  while (rest.size() >= sizeof(size_t)) {
    const auto length = Unpacker(rest).take<size_t>();
    if (rest.size() - sizeof(size_t) < length) break;
    visit(rest.substr(sizeof(size_t), length));
    rest.remove_prefix(sizeof(size_t) + length);
  }
  unread.erase(0, unread.size() - rest.size());
}

}  // namespace gpuvet::collect
