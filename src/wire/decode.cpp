#include <boost/describe/enum_from_string.hpp>
#include <boost/describe/members.hpp>
#include <boost/json/monotonic_resource.hpp>
#include <boost/json/parser.hpp>
#include <boost/mp11/algorithm.hpp>

#include "model/text.hpp"
#include "wire/fields.hpp"
#include "wire/wire.hpp"

namespace gpuvet::wire {
namespace {

namespace describe = boost::describe;
namespace json = boost::json;

// Fields and signals that it does not know are passed over, and absent ones keep their defaults.
class Decoder {
 public:
  void get(const json::value& from, std::string& value) { value = text(from); }
  void get(const json::value& from, bool& value) { value = *expect(from.if_bool()); }

  template <class Value>
  void get(const json::value& from, std::optional<Value>& value) {
    if (!from.is_null()) get(from, value.emplace());
  }

  template <class Value>
  void get(const json::value& from, std::vector<Value>& values) {
    values.reserve(expect(from.if_array())->size());
    for (const json::value& item : from.get_array()) get(item, values.emplace_back());
  }

  template <class Name, class Value>
  void get(const json::value& from, std::map<Name, Value>& values) {
    for (const auto& item : *expect(from.if_object())) {
      if constexpr (std::is_integral_v<Name>) {
        get(item.value(), values[*expect(parse_integer(item.key()))]);
      } else {
        get(item.value(), values[Name(item.key())]);
      }
    }
  }

  template <Scope scope>
  void get(const json::value& from, Window<scope>& window) {
    get(from, window.samples);
  }

  template <Scope scope>
  void get(const json::value& from, Sample<scope>& sample) {
    member(from, "time", sample.time);
    member(from, "epoch", sample.epoch);
    const auto table = signals_of(scope);
    auto next = table.begin();  // signals are written in the table's order
    for (const auto& item : *expect(expect(from.get_object().if_contains("values"))->if_object())) {
      const std::string_view id = item.key();
      auto row = std::ranges::find(next, table.end(), id, &Signal::id);
      if (row == table.end()) row = std::ranges::find(table, id, &Signal::id);
      if (row == table.end()) continue;
      next = row;
      field_ = id;
      Reading& reading = sample.readings[static_cast<size_t>(row - table.begin())];
      reading.state = State::measured;
      item.value().is_string() ? get(item.value(), reading.state) : get(item.value(), reading.value);
    }
  }

  template <class Value>
  void get(const json::value& from, Value& value) {
    if constexpr (std::is_arithmetic_v<Value>) {
      json::error_code error;
      value = from.to_number<Value>(error);
      expect(!error && std::abs(static_cast<double>(value)) < 1e20);
    } else if constexpr (std::is_enum_v<Value>) {
      expect(describe::enum_from_string(expect(from.if_string())->c_str(), value));
    } else if constexpr (describe::has_describe_members<Value>::value) {
      boost::mp11::mp_for_each<describe::describe_members<Value, describe::mod_public>>(
          [&](auto field) { member(from, field.name, value.*field.pointer); });
    } else {
      value = *expect(Value::parse(text(from)));
    }
  }

  void member(const json::value& from, std::string_view name, auto& value) {
    if (const json::value* found = expect(from.if_object())->if_contains(name)) {
      field_ = name;
      get(*found, value);
    }
  }

 private:
  template <class Result>
  Result expect(Result result) const {
    if (!result) throw Malformed(fmt::format("its \"{}\" has a wrong value", field_));
    return result;
  }

  std::string_view text(const json::value& from) const { return *expect(from.if_string()); }

  std::string_view field_ = "node";
};

json::value parse(std::string_view text, json::monotonic_resource& memory) {
  json::parser parser;
  parser.reset(&memory);
  json::error_code error;
  parser.write_some(text.data(), text.size(), error);
  if (error) throw Malformed(error == json::error::incomplete ? "it is cut off" : "it is not valid JSON");
  return parser.release();
}

template <class Value>
Value decode_stored(std::string_view text, std::string_view marker, std::string_view name) {
  json::monotonic_resource memory;
  const json::value document = parse(text, memory);
  int version = 0;
  Decoder().member(document, marker.substr(1, marker.size() - 2), version);
  if (version != format_version) {
    throw Malformed(fmt::format("it has format {}, and this gpuvet reads format {}", version, format_version));
  }
  Value value;
  Decoder().member(document, name, value);
  return value;
}

void check_shape(Node& node) {
  const auto in_range = [](int index) { return index >= 0 && index <= static_cast<int>(most_gpus); };
  const bool gpus_fit = node.gpus.size() <= most_gpus && node.pairs.size() <= most_gpus * most_gpus &&
                        in_range(node.driver.gpu_count.value_or(0)) &&
                        std::ranges::all_of(node.gpus, [&](const Gpu& gpu) { return in_range(gpu.index.value_or(0)); });
  const bool pairs_fit = std::ranges::all_of(
      node.pairs, [&](const Pair& pair) { return pair.a < pair.b && node.gpu(pair.a) && node.gpu(pair.b); });
  if (!gpus_fit || !pairs_fit) throw Malformed("its GPUs and pairs do not fit together");
  std::ranges::sort(node.pci.devices, {}, &PciDevice::address);
}

}  // namespace

template <class Value>
Value decode(std::string_view text) {
  json::monotonic_resource memory;
  Value value;
  Decoder().get(parse(text, memory), value);
  if constexpr (std::is_same_v<Value, std::vector<Node>>) std::ranges::for_each(value, check_shape);
  return value;
}

#define INSTANTIATE(Value) template std::type_identity_t<Value> decode<Value>(std::string_view);
WIRE_VALUES(INSTANTIATE)

Node decode_snapshot(std::string_view text) {
  Node node = decode_stored<Node>(text, snapshot_marker, "node");
  check_shape(node);
  return node;
}

std::vector<Ack> decode_acks(std::string_view text) {
  return decode_stored<std::vector<Ack>>(text, acks_marker, "acks");
}

}  // namespace gpuvet::wire
