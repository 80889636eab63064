#pragma once

// Who is next among a server's connections: to be evicted, or to be handled. No step looks at them all.
// A member holds a Place, which must not outlive its queue, and leaves by destroying it.

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>

namespace gpuvet::http {

struct Pinned {
  Pinned() = default;
  Pinned(const Pinned&) = delete;
  Pinned& operator=(const Pinned&) = delete;
};

// The weakest is the one that joined first, of the peer that has the most.
template <class Member>
class Crowd : Pinned {
  using Members = std::map<uint64_t, Member*>;  // by arrival
  using Peers = std::unordered_map<std::string, Members>;

 public:
  class Place : Pinned {
   public:
    Place(Crowd& crowd, Member& member, const std::string& peer)
        : crowd_(crowd), peer_(*crowd.peers_.try_emplace(peer).first), arrival_(crowd.arrivals_++) {
      crowd_.unrank(peer_.second);
      peer_.second.emplace(arrival_, &member);
      crowd_.rank(peer_.second);
      ++crowd_.size_;
    }
    ~Place() {
      --crowd_.size_;
      crowd_.unrank(peer_.second);
      peer_.second.erase(arrival_);
      crowd_.rank(peer_.second);
      if (peer_.second.empty()) crowd_.peers_.erase(crowd_.peers_.find(peer_.first));
    }

   private:
    Crowd& crowd_;
    Peers::value_type& peer_;
    uint64_t arrival_;
  };

  size_t size() const { return size_; }
  Member* weakest() const { return ranking_.empty() ? nullptr : ranking_.begin()->second; }

 private:
  using Claim = std::pair<ptrdiff_t, uint64_t>;

  static Claim claim(const Members& members) { return {-std::ssize(members), members.begin()->first}; }
  void rank(const Members& members) {
    if (!members.empty()) ranking_.emplace(claim(members), members.begin()->second);
  }
  void unrank(const Members& members) {
    if (!members.empty()) ranking_.erase(claim(members));
  }

  Peers peers_;
  std::map<Claim, Member*> ranking_;  // the first of each peer
  uint64_t arrivals_ = 0;
  size_t size_ = 0;
};

// Who holds how many bytes. The largest holding does not count, so that a message of any size can pass.
template <class Member>
class Budget : Pinned {
  using Holdings = std::multimap<size_t, Member*, std::greater<>>;

 public:
  class Place : Pinned {
   public:
    Place(Budget& budget, Member& member, size_t bytes)
        : budget_(budget), holding_(budget.holdings_.emplace(bytes, &member)) {
      budget_.total_ += bytes;
    }
    ~Place() {
      budget_.total_ -= holding_->first;
      budget_.holdings_.erase(holding_);
    }

   private:
    Budget& budget_;
    Holdings::iterator holding_;
  };

  explicit Budget(size_t bytes) : most_(bytes) {}

  bool is_exceeded() const { return total_ > most_ && total_ - holdings_.begin()->first > most_; }
  Member& largest() const { return *holdings_.begin()->second; }

 private:
  Holdings holdings_;
  size_t most_, total_ = 0;
};

// First come, first served, with a limit on how many are served at once: in all, and for one path.
template <class Member>
class Turns : Pinned {
  struct Line {
    std::map<uint64_t, Member*> waiting;  // by arrival
    size_t served = 0;
  };

 public:
  class Place : Pinned {
   public:
    Place(Turns& turns, Member& member, std::string path)
        : turns_(turns), path_(std::move(path)), arrival_(turns.arrivals_++) {
      turns_.change(path_, [&](Line& line) { line.waiting.emplace(arrival_, &member); });
    }
    ~Place() {
      turns_.change(path_, [&](Line& line) { line.waiting.erase(arrival_); });
    }

   private:
    Turns& turns_;
    std::string path_;
    uint64_t arrival_;
  };

  Turns(size_t most, size_t most_for_path) : most_(most), most_for_path_(most_for_path) {}

  Member* next() const { return served_ >= most_ || ready_.empty() ? nullptr : ready_.begin()->second; }
  void begin(const std::string& path) {
    ++served_;
    change(path, [](Line& line) { ++line.served; });
  }
  void end(const std::string& path) {
    --served_;
    change(path, [](Line& line) { --line.served; });
  }

 private:
  template <class Change>
  void change(const std::string& path, Change apply) {
    const auto entry = lines_.try_emplace(path).first;
    Line& line = entry->second;
    if (!line.waiting.empty()) ready_.erase(line.waiting.begin()->first);
    apply(line);
    if (!line.waiting.empty() && line.served < most_for_path_) ready_.insert(*line.waiting.begin());
    if (line.waiting.empty() && line.served == 0) lines_.erase(entry);
  }

  std::map<std::string, Line> lines_;
  std::map<uint64_t, Member*> ready_;  // the first of each line that has room
  size_t most_, most_for_path_, served_ = 0;
  uint64_t arrivals_ = 0;
};

}  // namespace gpuvet::http
