#pragma once

// The shape of an NVLink failure says where to look: one pair points at a link, a row and column at the GPU
// where they cross, the same switch on every GPU at that switch, and everything at the fabric.

#include "diagnose/rule.hpp"

namespace gpuvet::diagnose {

struct BadLink {
  const Gpu* gpu = nullptr;
  const NvLink* link = nullptr;  // none when it is not known which
  Severity severity = Severity::warning;
  std::string evidence;
  bool lull = false;  // see Finding
};

// Whether the node's GPUs reach each other through NVSwitches.
bool switched(const Node& node);

// `trouble` completes "The links are ...".
Outcome by_shape(const Context& context, const std::vector<BadLink>& links, std::string_view trouble, bool lost);

}  // namespace gpuvet::diagnose
