#pragma once

// Times as people type and read them. A time is seconds since 1970.

#include <optional>
#include <string>
#include <string_view>

namespace gpuvet::os {

// "90s", "5m", "1.5h", "30d", "2 hours"
std::optional<double> parse_duration(std::string_view text);

inline constexpr const char* time_forms = "03:12, 2026-03-14 03:12:45, 2026-03-14T03:12:45Z or 2h (ago)";
// One of those, or seconds since 1970. It is local unless it names a zone. A time of day is the last one before `now`.
std::optional<double> parse_time(std::string_view text, double now);

std::string local_time(double time, const char* format = "%F %T");

}  // namespace gpuvet::os
