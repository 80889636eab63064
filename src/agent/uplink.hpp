#pragma once

#include <thread>

#include "agent/agent.hpp"
#include "model/fleet.hpp"
#include "os/bell.hpp"
#include "os/shared.hpp"
#include "store/fleet.hpp"

namespace gpuvet::agent {

// Reports to a hub: findings at once, and history in batches that wait on disk until the hub has stored them.
class Uplink {
 public:
  explicit Uplink(const Options& options);
  // Tries once more. After a second, it leaves its thread behind.
  ~Uplink();

  store::Outbox& outbox() { return link_->outbox; }
  // Sends what the outbox has now, so that a kill does not keep it from the hub.
  void hurry() { link_->news.ring(); }
  // For each concluded report.
  void update(const Report& report, const AgentStatus& status, double steady);
  void add_sources(std::vector<SourceStatus>& sources) const;

 private:
  // All that its thread uses.
  struct Link {
    Link(HubLink to, std::string private_folder);

    HubLink hub;
    std::string folder;
    store::Outbox outbox;
    os::Shared<std::shared_ptr<const Digest>> digest;
    os::Shared<SourceStatus> status;
    os::Bell news, ended;
    std::atomic<bool> stopping = false;
  };
  class Reporter;

  std::shared_ptr<Link> link_;
  std::thread thread_;
  std::optional<uint32_t> shape_;
  double digested_at_ = 0;
};

}  // namespace gpuvet::agent
