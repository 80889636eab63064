#pragma once

// Nodes beside their like. No specification is needed: the majority is the specification.

#include "model/report.hpp"

namespace gpuvet::diagnose {

// Only what was seen is there.
std::map<std::string, Trait> traits_of(const Node& node);
Profile profile_of(const Node& node);

struct Spread {
  size_t nodes = 0;
  double median = 0, deviation = 0;  // the median absolute deviation
};

class Fleet {
 public:
  struct Group {
    std::map<std::string, std::map<std::string, size_t>> traits;  // by name, how many nodes have each value
    std::map<std::string, Spread> measures;
  };
  struct Member {
    const Group* group = nullptr;
    std::map<std::string, Trait> traits;
    std::map<std::string, Measure> measures;
  };

  explicit Fleet(const std::vector<Node>& nodes);
  // Nothing for a node that stands alone.
  const Member* find(const Node& node) const;

 private:
  std::map<std::vector<std::string>, Group> groups_;  // by their hardware
  std::map<const Node*, Member> members_;
};

}  // namespace gpuvet::diagnose
