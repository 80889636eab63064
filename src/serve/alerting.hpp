#pragma once

#include "notify/notify.hpp"

namespace gpuvet::serve {

struct AlertReceivers {
  std::vector<notify::Receiver> alertmanagers, webhooks;
};

// All of a server's alert sinks. What each was told is kept under a name, as text.
class Alerting {
 public:
  Alerting(const AlertReceivers& receivers, const std::function<std::vector<Alert>(const std::string&)>& recall,
           const std::function<void(const std::string&, std::string)>& keep);

  void update(const std::vector<Firing>& alerts);
  void add_sources(std::vector<SourceStatus>& sources) const;

 private:
  std::vector<std::unique_ptr<notify::AlertSink>> sinks_;
};

// Logs the sources that have begun to fail, or work again.
class SourceLog {
 public:
  void update(const std::vector<SourceStatus>& sources, const std::function<void(std::string_view)>& log);

 private:
  std::map<std::string, std::string> errors_;
};

}  // namespace gpuvet::serve
