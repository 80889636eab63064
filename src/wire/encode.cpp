#include <boost/describe/members.hpp>
#include <boost/json/serialize.hpp>
#include <boost/mp11/algorithm.hpp>
#include <cmath>

#include "model/text.hpp"
#include "wire/fields.hpp"

#include "wire/wire.hpp"

namespace gpuvet::wire {
namespace {

namespace describe = boost::describe;

// Writes text directly: building a tree of values first costs several times more.
class Encoder {
 public:
  std::string text;

  void put(std::string_view value) { text += boost::json::serialize(boost::json::string_view(printable(value))); }
  void put(const std::string& value) { put(std::string_view(value)); }
  void put(bool value) { text += value ? "true" : "false"; }
  void put(std::integral auto value) { text += fmt::format_int(value).c_str(); }

  void put(double value) {
    if (std::abs(value) < 1e18 && value == std::trunc(value)) return put(static_cast<int64_t>(value));
    fmt::format_to(std::back_inserter(text), "{}", value);
  }

  template <class Value>
  void put(const std::optional<Value>& value) {
    put(*value);
  }

  template <class Value>
  void put(const std::vector<Value>& values) {
    text += '[';
    for (const Value& value : values) {
      put(value);
      text += ',';
    }
    close(']');
  }

  template <class Name, class Value>
  void put(const std::map<Name, Value>& values) {
    text += '{';
    for (const auto& [name, value] : values) {
      put(fmt::to_string(name));
      text += ':';
      put(value);
      text += ',';
    }
    close('}');
  }

  template <Scope scope>
  void put(const Window<scope>& window) {
    put(window.samples);
  }

  template <Scope scope>
  void put(const Sample<scope>& sample) {
    text += '{';
    member("time", sample.time);
    member("epoch", sample.epoch);
    text += "\"values\":{";
    for (size_t i = 0; i < sample.readings.size(); ++i) {
      const Reading& reading = sample.readings[i];
      if (reading.known()) member(signals_of(scope)[i].id, reading.value);
      if (!reading.known() && reading.state != State::not_seen) member(signals_of(scope)[i].id, reading.state);
    }
    close('}');
    text += '}';
  }

  template <class Value>
    requires(!std::is_arithmetic_v<Value>)
  void put(const Value& value) {
    if constexpr (std::is_enum_v<Value>) {
      text.append("\"").append(describe::enum_to_string(value, "")).append("\"");
    } else if constexpr (describe::has_describe_members<Value>::value) {
      text += '{';
      boost::mp11::mp_for_each<describe::describe_members<Value, describe::mod_public>>([&](auto field) {
        if (!is_blank(value.*field.pointer)) member(field.name, value.*field.pointer);
      });
      close('}');
    } else {
      put(value.name());
    }
  }

  void member(std::string_view name, const auto& value) {
    text.append("\"").append(name).append("\":");
    put(value);
    text += ',';
  }

  void close(char bracket) {
    if (text.back() == ',') text.pop_back();
    text += bracket;
  }

 private:
  static bool is_blank(const Source& source) { return source.path.empty() && source.line == 0; }
  static bool is_blank(const auto& value) {
    if constexpr (requires { value.has_value(); }) return !value.has_value();
    if constexpr (requires { value.empty(); }) return value.empty();
    return false;
  }
};

}  // namespace

template <class Value>
std::string encode(const Value& value) {
  Encoder encoder;
  encoder.put(value);
  return std::move(encoder.text);
}

#define INSTANTIATE(Value) template std::string encode<Value>(const std::type_identity_t<Value>&);
WIRE_VALUES(INSTANTIATE)

std::string encode_snapshot(const Node& node, std::string_view writer) {
  Encoder encoder{fmt::format("{{{}:{},", snapshot_marker, format_version)};
  encoder.member("writer", writer);
  encoder.member("node", node);
  encoder.close('}');
  return std::move(encoder.text);
}

std::string encode_acks(const std::vector<Ack>& acks) {
  Encoder encoder{fmt::format("{{{}:{},", acks_marker, format_version)};
  encoder.member("acks", acks);
  encoder.close('}');
  return std::move(encoder.text);
}

}  // namespace gpuvet::wire
