#pragma once

// Deliveries. Each receiver has a thread and a bounded queue, so that a dead one holds up nothing else.

#include <functional>
#include <memory>

#include "http/http.hpp"
#include "model/watch.hpp"

namespace gpuvet::notify {

struct Receiver {
  http::Url url;
  http::Fields headers;
  std::string authorities;  // see http::Call
};

class AlertSink {
 public:
  virtual ~AlertSink() = default;

  // All that fire now. Cheap, and never waits for the network.
  virtual void update(const std::vector<Alert>& firing) = 0;
  virtual SourceStatus status() const = 0;
};

// Hears, on the sink's thread, which alerts its receiver now knows to be firing.
using Remember = std::function<void(const std::vector<Alert>&)>;

// `told` is what `remember` last heard before a restart, so that nothing is announced twice or left firing.
std::unique_ptr<AlertSink> alertmanager(Receiver receiver, std::vector<Alert> told, Remember remember);
std::unique_ptr<AlertSink> webhook(Receiver receiver, std::vector<Alert> told, Remember remember);

// OTLP over HTTP, in protobuf. The receiver's URL is the base of /v1/metrics and /v1/logs.
class Otlp {
 public:
  explicit Otlp(Receiver receiver);
  ~Otlp();

  // These never wait for the network. Metrics replace any that have not been sent.
  void push_metrics(const Report& report, const AgentStatus& status, double now);
  // An event's count is that of its new occurrences.
  void push_logs(const Node& node, const AgentStatus& status, const std::vector<Entry>& entries);
  SourceStatus status() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace gpuvet::notify
