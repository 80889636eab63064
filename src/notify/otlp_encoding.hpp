#pragma once

// The parts of OTLP's protobuf messages that metrics and logs share. Field numbers are those of opentelemetry-proto.

#include <protozero/pbf_writer.hpp>
#include <unordered_map>

#include "model/watch.hpp"

namespace gpuvet::notify {

using protozero::pbf_writer;

inline uint64_t nanoseconds(double seconds) { return static_cast<uint64_t>(std::clamp(seconds, 0.0, 1e10) * 1e9); }

// Fills an AnyValue.
template <class Value>
void write_value(pbf_writer any, const Value& value) {
  enum : uint8_t { string_value = 1, bool_value = 2, int_value = 3, array_value = 5, array_item = 1 };
  if constexpr (std::is_same_v<Value, bool>) {
    any.add_bool(bool_value, value);
  } else if constexpr (std::is_integral_v<Value>) {
    any.add_int64(int_value, static_cast<int64_t>(value));
  } else if constexpr (std::is_enum_v<Value>) {
    any.add_string(string_value, name_of(value));
  } else if constexpr (std::is_convertible_v<Value, std::string_view>) {
    any.add_string(string_value, printable(value));  // a receiver refuses a whole request for one bad UTF-8 string
  } else if constexpr (requires { value.begin(); }) {
    pbf_writer array(any, array_value);
    for (const auto& item : value) write_value({array, array_item}, item);
  } else {
    any.add_string(string_value, value.name());
  }
}

// The attributes of one message, encoded, so that a device's are written once and copied into each of its points.
template <protozero::pbf_tag_type field>
class Attributes {
 public:
  // What is absent or empty is left out.
  template <class Value>
  Attributes& add(std::string_view key, const Value& value) {
    if constexpr (requires { value.has_value(); }) {
      return value ? add(key, *value) : *this;
    } else {
      if constexpr (requires { value.empty(); }) {
        if (value.empty()) return *this;
      }
      enum : uint8_t { key_field = 1, value_field = 2 };
      pbf_writer message(bytes_), pair(message, field);
      pair.add_string(key_field, key.data(), key.size());
      write_value({pair, value_field}, value);
      return *this;
    }
  }

  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

// Who is speaking.
struct Origin {
  std::string host, version;
};

// An export request has the same shape for metrics and logs. `fill` adds the items.
template <class Fill>
void write_request(std::string& request, const Origin& origin, Fill fill) {
  enum : uint8_t {
    of_resource = 1,
    resource = 1,
    of_scope = 2,
    scope = 1,
    scope_name = 1,
    scope_version = 2,
    item = 2
  };
  pbf_writer whole(request), resource_items(whole, of_resource);
  resource_items.add_message(resource, Attributes<1>()
                                           .add("host.name", origin.host)
                                           .add("service.name", "gpuvet")
                                           .add("service.version", origin.version)
                                           .bytes());
  pbf_writer scope_items(resource_items, of_scope);
  {
    pbf_writer name(scope_items, scope);
    name.add_string(scope_name, "gpuvet");
    name.add_string(scope_version, origin.version);
  }
  fill([&](const std::string& encoded) { scope_items.add_message(item, encoded); });
}

// The value of `hw.id`.
inline std::string hardware_id(const Gpu& gpu) {
  return gpu.uuid ? gpu.uuid->name() : gpu.pci ? gpu.pci->name() : gpu.name();
}

// Since when a counter has run without a reset.
struct Run {
  double start = 0, seen = 0, value = 0;
};

// By a hash of the metric's name and the attributes.
using Runs = std::unordered_map<size_t, Run>;

std::string metrics_request(const Report& report, const AgentStatus& status, double now, Runs& runs);

}  // namespace gpuvet::notify
