// A part of the machine is a record: one cell for each row of its property table.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "state/noise.hpp"

namespace sim {

// An integral is a counter that, like anything internal, no scenario sets.
enum class Type { number, signed_number, flag, counter, text, ranges, list, ber, internal, integral };

// Where the host shows a counter.
enum class Group { none, aer_correctable, port_counters, port_hw_counters, ethtool };

struct Property {
  std::string_view name;
  Type type;
  double initial = 0;
  std::string_view initial_text;
  Group group = Group::none;
  int bits = 63;  // A counter sticks at the largest value that fits.
};

// A number with this value follows from the rest of the machine.
inline constexpr double automatic = -1;

// Cells hold text as an offset into the run's pool, so that every process can map them at any address.
inline const char* text_pool = nullptr;

struct Cell {
  double value;
  double rate;
  float noise;  // The most that a gauge strays, or the share by which a counter's rate does.
  std::uint32_t stream;

  double growth(double seconds) const {
    return rate * (noise == 0 || rate == 0 ? seconds : seconds + noise * wander(stream, seconds));
  }
  double at(double seconds) const { return value + growth(seconds); }
  void zero(double seconds) { value = -growth(seconds); }
  double gauge(double seconds) const {
    return value + noise * random_at(4 * stream, static_cast<std::int64_t>(seconds));
  }
  std::uint64_t count(double seconds, int bits = 63) const {
    return std::min(static_cast<std::uint64_t>(std::clamp(at(seconds), 0.0, 9e18)), (std::uint64_t{1} << bits) - 1);
  }
  std::string_view text() const { return text_pool + static_cast<std::size_t>(value); }
};

void no_such_property();

template <const auto& table>
struct Record {
  static constexpr const auto& properties = table;

  // Names are resolved by the compiler: a typo does not build, and a read is an array access.
  struct Key {
    std::size_t index = 0;
    consteval Key(const char* name) {
      while (index < std::size(table) && table[index].name != name) ++index;
      if (index == std::size(table)) no_such_property();
    }
  };

  std::array<Cell, std::size(table)> cells;

  Cell& operator[](Key key) { return cells[key.index]; }
  const Cell& operator[](Key key) const { return cells[key.index]; }
  int number(Key key) const { return static_cast<int>(cells[key.index].value); }
  bool is(Key key) const { return cells[key.index].value != 0; }
  std::string_view text(Key key) const { return cells[key.index].text(); }
  std::uint64_t count(Key key, double seconds) const { return cells[key.index].count(seconds); }
};

// Visits each number of a kernel-style list such as "0-3,8". Returns false if the list is malformed.
template <class Visit>
bool for_each_in_ranges(std::string_view ranges, Visit visit) {
  const auto take = [&](char expected) {
    const bool found = ranges.starts_with(expected);
    if (found) ranges.remove_prefix(1);
    return found;
  };
  const auto take_number = [&] {
    int number = -1;
    for (; !ranges.empty() && ranges[0] >= '0' && ranges[0] <= '9' && number < 1000; ranges.remove_prefix(1)) {
      number = std::max(number, 0) * 10 + (ranges[0] - '0');
    }
    return number;
  };
  while (!ranges.empty()) {
    const int first = take_number();
    const int last = take('-') ? take_number() : first;
    if (first < 0 || last < first || !(ranges.empty() || take(','))) return false;
    for (int number = first; number <= last; ++number) visit(number);
  }
  return true;
}

}  // namespace sim
