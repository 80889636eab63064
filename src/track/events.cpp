#include "track/events.hpp"

#include <cmath>

namespace gpuvet::track {
namespace {

constexpr const char* unlogged = "reported by NVML, and not seen in the kernel log";
constexpr double same_xid = 10;  // seconds between its two reports, at most

bool is_xid(const Event& event) { return event.kind == EventKind::xid && event.device; }

bool repeats(const Event& a, const Event& b) {
  const auto identity = [](const Event& event) {
    return std::tie(event.kind, event.code, event.device, event.link, event.fatal, event.caused_by, event.pid,
                    event.words);
  };
  return identity(a) == identity(b) && (a.text == unlogged) == (b.text == unlogged);
}

}  // namespace

// Gives how many of its occurrences were already counted from NVML.
uint64_t Events::replace_unlogged(const Event& logged, Time now) {
  const auto bare = std::ranges::find_if(book.events, [&](const Event& known) {
    const bool near =
        now.uptime - known.last.seconds < same_xid || std::abs(logged.last.seconds - known.last.seconds) < same_xid;
    return known.text == unlogged && known.code == logged.code && known.device == logged.device && near;
  });
  if (bare == book.events.end()) return 0;
  const uint64_t counted = std::min(bare->count, logged.count);
  bare->count -= counted;
  if (bare->count == 0) book.events.erase(bare);
  return counted;
}

std::optional<Event> Events::add_logged(Event event, Time now, bool happened_now) {
  // Over months the log's clock drifts from the uptime, by which events are aged.
  if (const double drift = now.uptime - event.last.seconds; happened_now && std::abs(drift) > same_xid / 2) {
    event.first.seconds += drift;
    event.last.seconds += drift;
  }
  event.date = happened_now ? now.wall : now.wall - std::max(now.uptime - event.last.seconds, 0.0);
  const uint64_t counted = is_xid(event) ? replace_unlogged(event, now) : 0;
  keep(event);
  event.count -= counted;
  if (event.count == 0) return std::nullopt;
  if (is_xid(event) && now.wall - *event.date < same_xid) {
    Balance& balance = balances_[{*event.device, event.code}];
    balance = {balance.log_ahead_by + static_cast<int64_t>(event.count), now.uptime};
  }
  count(event);
  return event;
}

void Events::add_signalled(const Event& event, Time now) {
  Balance& balance = balances_[{*event.device, event.code}];
  if (balance.log_ahead_by >= 0) balance.since = now.uptime;
  balance.log_ahead_by -= static_cast<int64_t>(event.count);
}

bool Events::awaits_log() const {
  return std::ranges::any_of(balances_, [](const auto& entry) { return entry.second.log_ahead_by < 0; });
}

std::vector<Event> Events::take_unlogged(Time now, double patience) {
  std::vector<Event> events;
  std::erase_if(balances_, [&](const auto& entry) {
    const auto& [xid, balance] = entry;
    const double waited = now.uptime - balance.since;
    if (balance.log_ahead_by >= 0 || waited < patience) return waited > same_xid;
    const Moment time{Clock::since_boot, balance.since};
    events.push_back({.code = xid.second,
                      .device = xid.first,
                      .text = unlogged,
                      .count = static_cast<uint64_t>(-balance.log_ahead_by),
                      .first = time,
                      .last = time,
                      .date = now.wall - waited});
    return true;
  });
  for (const Event& event : events) {
    keep(event);
    count(event);
  }
  return events;
}

void Events::keep(const Event& event) {
  // Every rule looks at every event each second. The history has the rest.
  constexpr size_t most_events = 64;
  std::vector<Event>& events = book.events;
  Minute& minute = minutes_[{event.kind, event.device}];
  if (event.first.seconds - minute.start >= 60) minute = {event.first.seconds};
  minute.count += event.most_in_a_minute;

  const auto known = std::ranges::find_if(events, [&](const Event& other) { return repeats(other, event); });
  if (known == events.end()) {
    events.push_back(event);
  } else {
    known->count += event.count;
    known->most_in_a_minute = std::max(known->most_in_a_minute, minute.count);
    std::tie(known->last, known->last_stamp, known->date) = std::tie(event.last, event.last_stamp, event.date);
    known->over = false;
  }
  if (events.size() <= most_events) return;
  // A storm of one kind must not push out the fault that began it.
  std::map<std::pair<EventKind, int>, int> kinds;
  for (const Event& each : events) ++kinds[{each.kind, each.code}];
  events.erase(std::ranges::min_element(events, {}, [&](const Event& each) {
    return std::tuple(!each.over, -kinds[{each.kind, each.code}], each.last.seconds);
  }));
}

void Events::count(const Event& event) {
  if (!is_xid(event)) return;
  auto known = std::ranges::find_if(
      book.xids, [&](const XidCount& xid) { return xid.device == event.device && xid.code == event.code; });
  if (known == book.xids.end()) known = book.xids.insert(known, {*event.device, event.code});
  known->count += event.count;
  known->last = *event.date;
}

}  // namespace gpuvet::track
