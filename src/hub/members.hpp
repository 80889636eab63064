#pragma once

#include <mutex>

#include "model/fleet.hpp"
#include "store/fleet.hpp"
#include "wire/wire.hpp"

namespace gpuvet::hub {

// A table's rows. One that cannot be read must not keep the hub from starting, and what it held comes again.
template <class Value>
std::map<std::string, Value, std::less<>> read_table(const store::Ledger& ledger, std::string_view table) {
  std::map<std::string, Value, std::less<>> rows;
  for (const auto& [name, text] : ledger.all(table)) {
    try {
      rows.emplace(name, wire::decode<Value>(text));
    } catch (const wire::Malformed&) {
      continue;
    }
  }
  return rows;
}

// The last word of each node. Any thread may call it, and nothing here waits for a disk but `save`.
class Members {
 public:
  explicit Members(store::Ledger& ledger);

  // False if the node reports too often.
  bool allows(const std::string& node);
  struct Heard {
    bool wants_digest = false, changed = false;
  };
  Heard hear(const std::string& node, std::optional<Digest> digest);
  // False if there is none such.
  bool remove(const std::string& node);

  // Seconds; nothing if it never reported.
  std::optional<double> silent_for(const std::string& node) const;
  // By name, and without findings.
  std::vector<FleetNode> list();
  void save();

 private:
  struct Member {
    std::shared_ptr<const Digest> digest;
    double heard = 0;  // on the steady clock
    bool silent = false, unsaved = false;
    bool current = false;  // its digest is not from before a restart
    double digested = 0;   // when that came
    double allowance = 0, asked = -1e9;
  };

  store::Ledger& ledger_;
  mutable std::mutex mutex_;
  std::map<std::string, Member, std::less<>> members_;
  std::vector<std::string> removed_;
};

// Throws Refusal for one that no agent would send.
void validate(const Digest& digest);
bool is_node_name(std::string_view name);

}  // namespace gpuvet::hub
