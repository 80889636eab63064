#include "collect/watch/board.hpp"

#include <cmath>

#include "model/text.hpp"

namespace gpuvet::collect {
namespace {

// An interval of 0 is of a source that is not polled.
Pace pace_of(Feed feed) {
  switch (feed) {
    case Feed::nvml_events:
    case Feed::kernel_log: return {.usual = 0, .longest = 0};
    case Feed::gpu_processes:
    case Feed::placement: return {.usual = 1, .longest = 30};
    case Feed::pcie_traffic:
    case Feed::host: return {.usual = 10, .longest = 60};
    case Feed::gpu_settings:
    case Feed::devices: return {.usual = 60, .longest = 600};
    default: return {.usual = 1, .longest = 10};
  }
}

}  // namespace

std::vector<double> intervals_within(double budget, std::span<const Pace> sources) {
  const auto interval_at = [](double share, const Pace& pace) {
    return std::clamp(std::ceil(pace.cost / share), pace.usual, pace.longest);
  };
  // What cannot be stretched further must not take the whole budget from a cheap source, such as link state.
  const auto fits = [&](double share) {
    double fixed = 0, stretchable = 0;
    for (const Pace& pace : sources) {
      const double interval = interval_at(share, pace);
      if (interval > 0) (interval == pace.longest ? fixed : stretchable) += pace.cost / interval;
    }
    return stretchable <= std::max(budget - fixed, budget / 2);
  };
  // The largest share of the time for any one source that keeps them all within the budget.
  double share = budget;
  while (share > budget / 16 && !fits(share)) share *= 0.9;
  std::vector<double> intervals;
  for (const Pace& pace : sources) intervals.push_back(interval_at(share, pace));
  return intervals;
}

Board::Board(const WatchOptions& options) : root(options.root), budget_(options.budget) {
  for (size_t feed = 0; feed <= static_cast<size_t>(Feed::kernel_log); ++feed) {
    const Pace pace = pace_of(static_cast<Feed>(feed));
    sources_.push_back({.pace = pace, .interval = pace.usual});
  }
}

double Board::next_turn(double phase) const { return origin_ + phase + std::floor(os::now() - origin_ - phase) + 1; }

double Board::interval_of(Feed feed) const {
  const double interval = sources_[static_cast<size_t>(feed)].interval;
  return resting && feed < Feed::nvml_events ? std::max(interval, resting_interval) : interval;
}

bool Board::take_turn(Feed feed) {
  const std::lock_guard lock(mutex_);
  const double now = os::now();
  if (now - source(feed).turn_taken < source(feed).interval - 0.5) return false;
  source(feed).turn_taken = now;
  return true;
}

void Board::succeeded(Feed feed, double seconds) {
  const std::lock_guard lock(mutex_);
  Source& read = source(feed);
  read.present = true;
  read.last_success = os::now();
  read.error.clear();
  if (read.reads == 0) read.costs.fill(seconds);
  read.costs[read.reads++ % read.costs.size()] = seconds;
  auto costs = read.costs;
  std::ranges::sort(costs);
  read.pace.cost = costs[1];

  std::vector<Pace> paces;
  paces.reserve(sources_.size());
  for (const Source& each : sources_) paces.push_back(each.pace);
  const std::vector<double> intervals = intervals_within(budget_, paces);
  for (size_t i = 0; i < sources_.size(); ++i) sources_[i].interval = intervals[i];
}

void Board::failed(Feed feed, std::string why) {
  const std::lock_guard lock(mutex_);
  source(feed).present = true;
  source(feed).error = std::move(why);
}

void Board::drop(Feed feed) {
  const std::lock_guard lock(mutex_);
  source(feed).present = false;
  source(feed).pace.cost = 0;
}

bool Board::is_stale(Feed feed) const {
  const Source& read = sources_[static_cast<size_t>(feed)];
  const double age = os::now() - read.last_success.value_or(origin_);
  return read.present && read.interval > 0 && age > 1.5 * interval_of(feed) + read.pace.cost + 3.5;
}

bool Board::stale(Feed feed) const {
  const std::lock_guard lock(mutex_);
  return is_stale(feed);
}

std::vector<SourceStatus> Board::statuses() const {
  const std::lock_guard lock(mutex_);
  std::vector<SourceStatus> statuses;
  for (size_t i = 0; i < sources_.size(); ++i) {
    const auto feed = static_cast<Feed>(i);
    const Source& read = sources_[i];
    if (!read.present) continue;
    const std::string error = read.error.empty() && is_stale(feed) ? no_answer : read.error;
    SourceStatus& status =
        statuses.emplace_back(SourceStatus{name_of(feed), error.empty(), {}, interval_of(feed), read.pace.cost, error});
    if (read.last_success) status.age = status.ok && read.interval == 0 ? 0 : os::now() - *read.last_success;
  }
  return statuses;
}

void Board::post(Change change) {
  for (;;) {
    // Should the node's owner ever stall, the sources wait for it and do not fill the memory.
    constexpr size_t most_waiting = 64;
    std::unique_lock lock(mutex_);
    if (changes_.size() < most_waiting) return changes_.push_back(std::move(change));
    lock.unlock();
    posted.ring();
    os::sleep_until(os::now() + 0.02);
  }
}

std::vector<Board::Change> Board::take_changes() {
  const std::lock_guard lock(mutex_);
  return std::exchange(changes_, {});
}

}  // namespace gpuvet::collect
