#pragma once

// What a node is compared with its like by.

#include <map>

#include "model/window.hpp"

namespace gpuvet {

BOOST_DEFINE_ENUM_CLASS(Severity, info, warning, critical)

// Something that like nodes should have alike.
struct Trait {
  std::string value;  // empty where the node lacks it
  Source source;
  Severity severity = Severity::warning;
};

struct Measure {
  double value = 0;
  double floor = 0;  // a difference under this does not matter
  bool low_is_bad = false;
  Severity severity = Severity::warning;
};

struct Profile {
  std::vector<std::string> hardware;  // the same for like nodes
  // By name: "driver". Only what was seen is there.
  std::map<std::string, Trait> traits;
  std::map<std::string, Measure> measures;
};

}  // namespace gpuvet
