#include "os/dates.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <ctime>
#include <tuple>

namespace gpuvet::os {
namespace {

std::string_view without_blanks(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

// Takes the number off the front of the text.
std::optional<double> take_number(std::string_view& text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  if (error != std::errc{} || std::isnan(number) || number < 0 || number >= 1e11) return std::nullopt;
  text = without_blanks({end, text.data() + text.size()});
  return number;
}

std::optional<double> parse_date(const std::string& text, const char* format, double now) {
  const auto today = static_cast<std::time_t>(now);
  const bool has_day = format[1] == 'F';
  ::tzset();
  std::tm parts{}, zone{};
  const char* end = ::strptime(text.c_str(), format, &parts);
  if (!end) return std::nullopt;
  std::string_view rest = without_blanks(end);
  const double fraction = rest.starts_with('.') ? take_number(rest).value_or(0) : 0;
  const bool local = rest.empty() || rest == ::tzname[0] || rest == ::tzname[1];
  if (!local && rest != "UTC") {
    const std::string offset(rest);
    end = ::strptime(offset.c_str(), "%z", &zone);
    if (!end || *end != '\0') return std::nullopt;
  }
  if (!has_day) {
    std::tm day{};
    const std::time_t there = today + zone.tm_gmtoff;
    local ? ::localtime_r(&today, &day) : ::gmtime_r(&there, &day);
    std::tie(parts.tm_year, parts.tm_mon, parts.tm_mday) = std::tie(day.tm_year, day.tm_mon, day.tm_mday);
  }
  const auto seconds = [&](std::tm& of) {
    of.tm_isdst = local ? -1 : 0;
    return local ? std::mktime(&of) : ::timegm(&of) - zone.tm_gmtoff;
  };
  std::tm normal = parts;
  std::time_t time = seconds(normal);
  if (normal.tm_mday != parts.tm_mday) return std::nullopt;  // 30 February
  if (!has_day && time > today) {
    --parts.tm_mday;
    time = seconds(parts);
  }
  return static_cast<double>(time) + fraction;
}

}  // namespace

std::optional<double> parse_duration(std::string_view text) {
  constexpr std::pair<std::string_view, double> units[] = {
      {"seconds", 1}, {"secs", 1}, {"minutes", 60}, {"mins", 60}, {"hours", 3600}, {"days", 86400}, {"weeks", 604800}};
  text = without_blanks(text);
  std::optional<double> total;
  while (!text.empty()) {
    const auto number = take_number(text);
    std::string unit(text.begin(),
                     std::ranges::find_if_not(text, [](unsigned char c) { return std::isalpha(c) != 0; }));
    text = without_blanks(text.substr(unit.size()));
    for (char& c : unit) c = static_cast<char>(std::tolower(c));
    const auto* known = std::ranges::find_if(units, [&](const auto& each) { return each.first.starts_with(unit); });
    if (!number || unit.empty() || known == std::end(units)) return std::nullopt;
    total = total.value_or(0) + *number * known->second;
  }
  return total;
}

std::optional<double> parse_time(std::string_view text, double now) {
  text = without_blanks(text);
  if (text == "now") return now;
  std::string_view span = text.substr(text.starts_with('-') ? 1 : 0);
  if (span.ends_with(" ago")) span.remove_suffix(4);
  if (const auto ago = parse_duration(span)) return now - *ago;
  std::string_view digits = text.substr(text.starts_with('@') ? 1 : 0);
  // A small number is more likely a duration that lacks its unit.
  if (const auto number = take_number(digits); number && digits.empty()) {
    return number > 1e8 || number == 0 ? number : std::nullopt;
  }
  for (const char* format : {"%FT%T", "%F %T", "%FT%R", "%F %R", "%F", "%T", "%R"}) {
    if (const auto time = parse_date(std::string(text), format, now)) return time;
  }
  return std::nullopt;
}

std::string local_time(double time, const char* format) {
  const auto whole = static_cast<std::time_t>(std::clamp(time, 0.0, 1e11));
  std::tm parts{};
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, ::localtime_r(&whole, &parts))};
}

}  // namespace gpuvet::os
