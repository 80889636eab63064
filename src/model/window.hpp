#pragma once

// Readings over time, and the one place that makes deltas of them.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "model/signals.hpp"

namespace gpuvet {

BOOST_DEFINE_ENUM_CLASS(State, not_seen, measured, unsupported, denied, failed)
BOOST_DEFINE_ENUM_CLASS(Clock, unknown, since_boot, wall)

struct Moment {
  Clock clock = Clock::unknown;
  double seconds = 0;

  // Nothing when the two clocks cannot be compared.
  std::optional<double> since(const Moment& earlier) const {
    if (clock == Clock::unknown || clock != earlier.clock) return std::nullopt;
    return seconds - earlier.seconds;
  }
};

// Where saved evidence stands. Live evidence has no path.
struct Source {
  std::string path;
  uint64_t line = 0;
};

struct Reading {
  double value = 0;
  State state = State::not_seen;
  uint32_t line = 0;

  Reading() = default;
  Reading(double measured) : value(measured), state(State::measured) {}
  Reading(State absent) : state(absent) {}

  bool known() const { return state == State::measured; }
  bool positive() const { return known() && value > 0; }
  bool zero() const { return known() && value == 0; }
  double value_or(double otherwise) const { return known() ? value : otherwise; }
  uint32_t bits() const { return known() && value >= 0 && value <= UINT32_MAX ? static_cast<uint32_t>(value) : 0; }
  template <class Code>
  bool is(Code code) const {
    return known() && value == static_cast<int>(code);
  }
  Reading scaled(double factor) const {
    Reading result = *this;
    result.value *= factor;
    return result;
  }
};

struct Change {
  double count = 0;
  double seconds = 0;

  double per_second() const { return count / seconds; }
};

template <Scope scope>
struct Sample {
  Moment time;
  int epoch = 0;  // counters of different epochs may have been reset in between
  std::string path;
  std::array<Reading, signals_of(scope).size()> readings;

  Reading& operator[](Key<scope> key) { return readings[key.index]; }
  const Reading& operator[](Key<scope> key) const { return readings[key.index]; }

  // Takes the time of a newer sample, and the readings that it has.
  void overlay(const Sample& newer) {
    time = newer.time;
    for (size_t i = 0; i < readings.size(); ++i) {
      if (newer.readings[i].state != State::not_seen) readings[i] = newer.readings[i];
    }
  }

  void keep_counters() {
    for (size_t i = 0; i < readings.size(); ++i) {
      if (signals_of(scope)[i].kind != Kind::counter) readings[i] = {};
    }
  }
};

inline constexpr double sliding_span = 60;  // seconds

template <Scope scope>
struct Window {
  std::vector<Sample<scope>> samples;  // oldest first

  // The newest reading; facts that do not change are only in the first sample.
  Reading operator[](Key<scope> key) const {
    const Sample<scope>* sample = newest_with(key);
    return sample ? (*sample)[key] : Reading{};
  }

  Source source(Key<scope> key) const {
    const Sample<scope>* sample = newest_with(key);
    return sample ? Source{sample->path, (*sample)[key].line} : Source{};
  }

  bool saturated(Key<scope> key) const {
    const int bits = key.signal().bits;
    return bits > 0 && (*this)[key].value_or(0) == static_cast<double>((uint64_t{1} << bits) - 1);
  }

  // How far a counter rose. A step down is a reset and says nothing; nor does a counter stuck at its maximum.
  std::optional<Change> change(Key<scope> key) const {
    Change total;
    each_step(key, [&](double count, std::optional<double> seconds) {
      if (seconds > 0) total = {total.count + count, total.seconds + *seconds};
    });
    if (total.seconds == 0 || (total.count == 0 && saturated(key))) return std::nullopt;
    return total;
  }

  // The same between saved captures that give no time, taken in the order in which they came.
  std::optional<double> untimed_rise(Key<scope> key) const {
    std::optional<double> total;
    each_step(key, [&](double count, std::optional<double> seconds) {
      if (!seconds) total = total.value_or(0) + count;
    });
    return total;
  }

  bool rose(Key<scope> key) const { return change(key).value_or(Change{}).count > 0; }

  // Between the last two samples alone.
  std::optional<Change> last_change(Key<scope> key) const {
    if (samples.size() < 2) return std::nullopt;
    const Sample<scope>&from = samples[samples.size() - 2], &to = samples.back();
    const double seconds = to.time.since(from.time).value_or(0);
    if (!follows(from, to, key) || seconds <= 0) return std::nullopt;
    return Change{to[key].value - from[key].value, seconds};
  }

  // Adds a sample to a window that is kept for ever. It holds the last two whole, and enough earlier counters for a
  // rate over at least `sliding_span`.
  void slide(const Sample<scope>& fresh) {
    const auto apart = [](const Sample<scope>& from, const Sample<scope>& to) {
      return to.time.seconds - from.time.seconds;
    };
    if (const size_t count = samples.size(); count >= 2) {
      Sample<scope>& older = samples[count - 2];
      if (count > 2 && apart(samples[count - 3], older) < sliding_span / 2) {
        older = std::exchange(samples.back(), fresh);
        return;
      }
      older.keep_counters();
      while (samples.size() > 2 && apart(samples[1], fresh) >= sliding_span) samples.erase(samples.begin());
    }
    samples.reserve(samples.size() + 1);
    samples.push_back(fresh);
  }

  // Whether the test held in every sample that has the signal, so that a passing blip does not count.
  template <class Test>
  bool throughout(Key<scope> key, Test test) const {
    for (const Sample<scope>& sample : samples) {
      if (sample[key].known() && !test(sample[key])) return false;
    }
    return (*this)[key].known();
  }

 private:
  static bool follows(const Sample<scope>& from, const Sample<scope>& to, Key<scope> key) {
    return from.epoch == to.epoch && from[key].known() && to[key].known() && to[key].value >= from[key].value;
  }

  template <class Visit>
  void each_step(Key<scope> key, Visit visit) const {
    const Sample<scope>* from = nullptr;
    for (const Sample<scope>& to : samples) {
      if (!to[key].known()) continue;
      if (from && follows(*from, to, key)) {
        visit(to[key].value - (*from)[key].value, to.time.since(from->time));
      }
      from = &to;
    }
  }

  const Sample<scope>* newest_with(Key<scope> key) const {
    for (auto sample = samples.rbegin(); sample != samples.rend(); ++sample) {
      if ((*sample)[key].state != State::not_seen) return &*sample;
    }
    return nullptr;
  }
};

}  // namespace gpuvet
