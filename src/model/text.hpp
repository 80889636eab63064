#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <boost/describe/enum.hpp>
#include <boost/describe/enum_to_string.hpp>
#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpuvet {

std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
std::vector<std::string_view> words(std::string_view text);
std::string join(const std::vector<std::string>& parts, std::string_view separator);

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

// What follows the first `marker`, or nothing if it is absent.
std::string_view after(std::string_view text, std::string_view marker);
// What precedes the first `marker`, or all of the text if it is absent.
inline std::string_view before(std::string_view text, std::string_view marker) {
  return text.substr(0, text.find(marker));
}
inline std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// "a", "a and b", "a, b and c"; past `most`, "a, b and 5 more".
std::string listed(const std::vector<std::string>& parts, size_t most = 8);
// "1 link", "2 links"
std::string counted(double count, std::string_view noun);
inline std::string counted(size_t count, std::string_view noun) { return counted(static_cast<double>(count), noun); }
// "2026-05-12T17:12:48Z", from seconds since 1970.
std::string utc(double seconds);

// Valid UTF-8 with no control or direction-changing characters: safe for a terminal and for JSON.
std::string printable(std::string_view text);

template <class Integer = int>
std::optional<Integer> parse_integer(std::string_view text, int base = 10) {
  if (base == 16 && text.starts_with("0x")) text.remove_prefix(2);
  Integer value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

// The finite number that starts "16.0 GT/s PCIe" or "8x".
std::optional<double> leading_number(std::string_view text);

// The finite number that is all of "15e-255".
std::optional<double> parse_number(std::string_view text);
std::string lower(std::string_view text);

// An enumerator as users see it: `bare_metal` is "bare-metal".
template <class Enum>
std::string name_of(Enum value) {
  std::string name = boost::describe::enum_to_string(value, "unknown");
  std::ranges::replace(name, '_', '-');
  return name;
}

template <class Item>
bool has(const std::vector<Item>& items, const std::type_identity_t<Item>& item) {
  return std::ranges::find(items, item) != items.end();
}

template <class Item>
void add_once(std::vector<Item>& items, std::type_identity_t<Item> item) {
  if (!has(items, item)) items.push_back(std::move(item));
}

template <class Value>
concept Named = requires(const Value& value) {
  { value.name() } -> std::convertible_to<std::string>;
};

}  // namespace gpuvet

template <gpuvet::Named Value>
struct fmt::formatter<Value> : fmt::formatter<std::string_view> {
  auto format(const Value& value, fmt::format_context& context) const {
    return fmt::formatter<std::string_view>::format(value.name(), context);
  }
};
