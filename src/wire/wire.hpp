#pragma once

// The encoding of evidence, for the NVML child, snapshots and acknowledgements. docs/snapshots.md describes the format.

#include <stdexcept>

#include "model/watch.hpp"

namespace gpuvet::wire {

// A stored document starts with its marker, whose value is the version of its format.
inline constexpr int format_version = 1;
inline constexpr std::string_view snapshot_marker = "\"gpuvet_snapshot\"", acks_marker = "\"gpuvet_acks\"";

using Texts = std::map<std::string, std::string>;

struct Malformed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Each gives one line of JSON, without its newline.
template <class Value>
std::string encode(const Value& value);  // for the types that WIRE_VALUES lists
std::string encode_snapshot(const Node& node, std::string_view writer);
std::string encode_acks(const std::vector<Ack>& acks);

// These throw Malformed.
template <class Value = Node>
Value decode(std::string_view text);
// Text after the snapshot is ignored.
Node decode_snapshot(std::string_view text);
std::vector<Ack> decode_acks(std::string_view text);

}  // namespace gpuvet::wire
