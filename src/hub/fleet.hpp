#pragma once

#include <deque>

#include "hub/hub.hpp"
#include "hub/members.hpp"
#include "os/bell.hpp"
#include "os/shared.hpp"

namespace gpuvet::hub {

// The name under which the hub's own entries stand in the history. No node can have it.
inline constexpr const char* hub_as_node = "(hub)";

// One view of the fleet, and its JSON once someone has asked for it.
struct Published {
  FleetView view;
  double made = 0;  // on the steady clock
  mutable std::once_flag rendered;
  mutable std::string json, tag;

  const FleetNode* find(std::string_view name) const;
};

// Judges the nodes together. One thread steps it, and any may call the rest.
class Fleet {
 public:
  Fleet(const Options& options, store::Ledger& ledger, store::FleetHistory& history);

  // Call it again when the bell rings, or at the steady time that it gives.
  double step();
  const os::Bell& bell() const { return bell_; }
  void save();

  Members& members() { return members_; }
  std::shared_ptr<const Published> published() const { return published_.get(); }
  std::vector<SourceStatus> sources() const;

  // These are on disk and in the view when they return. They throw Refusal.
  void acknowledge(const std::string& incident, const AckRequest& request);
  std::string silence(Silence silence);
  void end_silence(const std::string& id, const std::string& by);
  void note(std::string title);

 private:
  // The hub's own findings on one node.
  struct Judged {
    std::vector<Tracked> lives;
    std::vector<Finding> findings;
  };

  void judge_together(const std::vector<FleetNode>& nodes);
  void note_changes(const std::vector<FleetNode>& nodes, double now);
  void track_node(const Evidence& evidence, size_t place, Report report, const track::Step& step);
  void publish();
  void complete(FleetNode& node, double wall);
  void alert(const FleetView& view);
  void record(Entry entry);
  void store_own_entries();
  void keep(std::string_view table, const store::States& changes);

  const Options& options_;
  store::Ledger& ledger_;
  store::FleetHistory& history_;
  Members members_;
  os::Bell bell_;
  os::Shared<std::shared_ptr<const Published>> published_;
  os::Shared<std::string> ledger_error_;
  serve::Alerting alerting_;
  serve::SourceLog source_log_;

  std::mutex mutex_;  // over all below
  std::map<std::string, Judged, std::less<>> judged_;
  std::map<std::string, std::vector<Ack>, std::less<>> acks_;  // by node
  std::map<std::string, Silence> silences_;
  std::vector<Firing> alerts_;
  store::Batcher own_entries_{1};
  std::deque<std::string> unstored_;  // batches of those
  store::Parcel own_parcel_;
  std::map<std::string, std::shared_ptr<const Digest>, std::less<>> settled_;  // each node's last with traits
  std::map<std::string, std::map<std::string, double>> changes_;               // by trait and node, when
  double judged_at_ = 0, stepped_at_ = 0;
};

}  // namespace gpuvet::hub
