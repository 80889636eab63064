#pragma once

#include <deque>

#include "track/lives.hpp"

namespace gpuvet::track {

// Notes when jobs start and end, and what a fault did to them.
class Jobs {
 public:
  // For each sample.
  std::vector<Entry> advance(const Node& node, const std::vector<Tracked>& lives, const Step& step);

 private:
  struct Pulse {
    double time = 0;
    std::optional<double> nvlink, network, activity;
  };
  struct Hit {
    Entry entry;  // of the finding
    double began = 0, opened = 0;
  };
  struct Job {
    IdSet gpus;
    double first_seen = 0, last_seen = 0;
    bool announced = false;
    std::deque<Pulse> pulses;
    std::optional<Hit> hit;
    std::vector<std::string> episodes;  // whose effect is noted or awaited
  };

  static Pulse pulse_of(const Node& node, const IdSet& gpus, double time);
  static std::string effect_on(const Job& job);
  static void look_for_hit(const std::string& name, Job& job, const std::vector<Tracked>& lives, const Step& step);

  std::map<std::string, Job> jobs_;
  std::optional<double> started_;
};

}  // namespace gpuvet::track
