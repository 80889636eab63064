#pragma once

#include <boost/json/array.hpp>
#include <boost/json/object.hpp>
#include <boost/json/value.hpp>

#include "model/report.hpp"
#include "model/text.hpp"

namespace gpuvet::present {

namespace json = boost::json;

// Indented, with plain numbers and printable strings. Boost.JSON itself writes one line, and 41.5 as 4.15E1.
std::string indented(const json::value& value, size_t depth = 0);
void append_compact(const json::value& value, std::string& text);

template <class Value>
json::value to_json(const Value& value) {
  if constexpr (requires { value.has_value(); }) {
    return value ? to_json(*value) : json::value();
  } else if constexpr (std::is_enum_v<Value>) {
    return json::string(name_of(value));
  } else if constexpr (Named<Value>) {
    return json::string(value.name());
  } else if constexpr (std::is_convertible_v<Value, std::string_view>) {
    return json::string(std::string_view(value));
  } else if constexpr (std::is_arithmetic_v<Value>) {
    return json::value(value);
  } else {
    json::array items;
    for (const auto& item : value) items.push_back(to_json(item));
    return items;
  }
}

template <class Items, class Convert>
json::array to_json(const Items& items, Convert convert) {
  json::array converted;
  for (const auto& item : items) converted.emplace_back(convert(item));
  return converted;
}

template <class Pairs>
json::object map_json(const Pairs& pairs) {
  json::object object;
  for (const auto& [name, value] : pairs) object[fmt::to_string(name)] = to_json(value);
  return object;
}

json::object fix_json(const Fix& fix);
json::object ack_json(const Ack& ack);
json::object node_json(const Report& report, size_t place);
json::object marks_json(const Node& node, const Finding& finding);

}  // namespace gpuvet::present
