#include "model/text.hpp"

#include <array>
#include <boost/nowide/utf/utf.hpp>
#include <cmath>
#include <ctime>

namespace gpuvet {
namespace {

constexpr std::string_view blanks = " \t\r\n";

bool is_control(char32_t code) {
  const bool reorders = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || reorders;
}

}  // namespace

std::string_view trim(std::string_view text) {
  const size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    parts.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return parts;
}

std::vector<std::string_view> words(std::string_view text) {
  std::vector<std::string_view> parts;
  for (size_t start = text.find_first_not_of(blanks); start != std::string_view::npos;) {
    const size_t end = text.find_first_of(blanks, start);
    parts.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(blanks, end);
  }
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string_view after(std::string_view text, std::string_view marker) {
  const size_t at = text.find(marker);
  return at == std::string_view::npos ? std::string_view{} : text.substr(at + marker.size());
}

std::string listed(const std::vector<std::string>& parts, size_t most) {
  if (parts.size() < 2) return join(parts, "");
  const size_t named = std::min(parts.size(), most) - 1;
  const std::string last = parts.size() > most ? fmt::format("{} more", parts.size() - named) : parts.back();
  return fmt::format("{} and {}", fmt::join(parts.data(), parts.data() + named, ", "), last);
}

std::string counted(double count, std::string_view noun) {
  if (count == 1) return fmt::format("1 {}", noun);
  if (noun.ends_with("ry")) return fmt::format("{:.0f} {}ies", count, noun.substr(0, noun.size() - 1));
  return fmt::format("{:.0f} {}{}", count, noun, noun.ends_with("ss") || noun.ends_with("ch") ? "es" : "s");
}

std::string utc(double seconds) {
  const auto time = static_cast<std::time_t>(std::clamp(seconds, 0.0, 1e11));
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%SZ", ::gmtime_r(&time, &parts))};
}

std::string printable(std::string_view text) {
  namespace utf = boost::nowide::utf;
  if (std::ranges::all_of(text, [](char c) { return c >= ' ' && c < 0x7f; })) return std::string(text);
  std::string safe;
  safe.reserve(text.size());
  for (const char *at = text.data(), *end = at + text.size(); at != end;) {
    const char* start = at;
    const utf::code_point code = utf::utf_traits<char>::decode(at, end);
    if (code == utf::illegal || code == utf::incomplete) {
      safe += '?';
      at = start + 1;
    } else if (is_control(code)) {
      safe += code == '\t' || code == '\n' ? ' ' : '?';
    } else {
      safe.append(start, at);
    }
  }
  return safe;
}

std::string lower(std::string_view text) {
  std::string lowered(text);
  for (char& c : lowered) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lowered;
}

std::optional<double> parse_number(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc{} && end == text.data() + text.size() && std::isfinite(value) ? std::optional(value)
                                                                                          : std::nullopt;
}

std::optional<double> leading_number(std::string_view text) {
  text = trim(text);
  double value = 0;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), value, std::chars_format::fixed);
  if (result.ec != std::errc{} || !std::isfinite(value)) return std::nullopt;
  return value;
}

}  // namespace gpuvet
