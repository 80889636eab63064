#include "present/json.hpp"

#include <boost/json/serialize.hpp>

namespace gpuvet::present {
namespace {

void write_string(std::string_view text, std::string& out) {
  const auto is_plain = [](char c) { return c >= ' ' && c < 0x7f && c != '"' && c != '\\'; };
  if (std::ranges::all_of(text, is_plain)) {
    out.append("\"").append(text) += '"';
  } else {
    out += json::serialize(json::string_view(printable(text)));
  }
}

// With no depth, on one line.
void write(const json::value& value, std::optional<size_t> depth, std::string& out) {
  const auto deeper = depth ? std::optional(*depth + 1) : std::nullopt;
  const auto each = [&](const auto& items, std::string_view brackets, auto write_item) {
    out += brackets[0];
    for (const auto& item : items) {
      if (&item != &*items.begin()) out += ',';
      if (depth) out.append("\n").append(2 * *depth + 2, ' ');
      write_item(item);
    }
    if (depth && !items.empty()) out.append("\n").append(2 * *depth, ' ');
    out += brackets[1];
  };
  if (value.is_object()) {
    each(value.get_object(), "{}", [&](const json::key_value_pair& member) {
      write_string(member.key(), out);
      write(member.value(), deeper, out += depth ? ": " : ":");
    });
  } else if (value.is_array()) {
    each(value.get_array(), "[]", [&](const json::value& item) { write(item, deeper, out); });
  } else if (value.is_string()) {
    write_string(value.get_string(), out);
  } else if (value.is_double()) {
    fmt::format_to(std::back_inserter(out), "{}", value.get_double());
  } else {
    out += json::serialize(value);
  }
}

}  // namespace

void append_compact(const json::value& value, std::string& text) { write(value, std::nullopt, text); }

std::string indented(const json::value& value, size_t depth) {
  std::string out;
  write(value, depth, out);
  if (depth == 0) out += '\n';
  return out;
}

}  // namespace gpuvet::present
