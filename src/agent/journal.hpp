#pragma once

#include "agent/uplink.hpp"
#include "wire/wire.hpp"

namespace gpuvet::agent {

// What the agent writes down and tells others: history, state, its own log, alerts, OTLP and a hub.
class Journal {
 public:
  explicit Journal(const Options& options);

  // Blank if nothing was kept under that name.
  template <class Value>
  Value recall(std::string_view name) const {
    const auto known = recorder_.recalled().find(name);
    try {
      return known == recorder_.recalled().end() ? Value{} : wire::decode<Value>(known->second);
    } catch (const wire::Malformed& error) {
      options_.log(fmt::format("its stored {} cannot be used: {}", name, error.what()));
      return {};
    }
  }

  // These take effect together, at `commit`.
  void keep(const std::string& name, const auto& value) { states_[name] = wire::encode(value); }
  void note(Entry entry);
  // Repeats add to one entry for a minute. True if it starts one.
  bool note(const Node& node, const Event& event);
  void commit(const Node& node, const AgentStatus& status);

  // For each sample. `seen` is not narrowed to what is open.
  void record(const Report& seen, store::Instant now);
  void publish(const Report& report, const std::vector<Firing>& alerts, const AgentStatus& status, store::Instant now);

  void flush() { recorder_.flush(); }

  void add_sources(std::vector<SourceStatus>& sources) const;
  void log_changes(const std::vector<SourceStatus>& sources) { source_log_.update(sources, options_.log); }

 private:
  struct Burst {
    Entry entry;
    uint64_t told = 0;  // of its count
    double last = 0;
  };

  const Options& options_;
  store::Recorder recorder_;
  serve::Alerting alerting_;
  std::optional<Uplink> uplink_;
  std::optional<notify::Otlp> otlp_;

  store::States states_;
  std::vector<Entry> entries_;
  std::map<std::tuple<EventKind, int, std::optional<PciAddress>>, Burst> bursts_;
  serve::SourceLog source_log_;
  size_t scene_shape_ = 0;
  double scene_at_ = -1e9, scene_allowance_ = 0, pushed_at_ = -1e9, scene_sent_at_ = -1e9;
};

}  // namespace gpuvet::agent
