// Follows /dev/kmsg, and reads each record once.

#include <cstring>

#include "collect/sources.hpp"
#include "collect/watch/board.hpp"
#include "model/text.hpp"
#include "read/kernel/log_prefix.hpp"

namespace gpuvet::collect {
namespace {

constexpr size_t batch_bytes = size_t{256} << 10;

// Cuts off the records up to `last`, and moves that on to the newest. True if some were overwritten unread.
bool keep_new(std::string& records, std::optional<uint64_t>& last) {
  bool gap = false;
  size_t old = 0;
  for (const std::string_view line : split(records, '\n')) {
    const auto record = read::KmsgRecord::parse(line);
    if (!record) continue;
    if (record->sequence <= last) {
      old = static_cast<size_t>(line.data() - records.data()) + line.size() + 1;
    } else {
      gap = gap || (last && record->sequence > *last + 1);
      last = record->sequence;
    }
  }
  records.erase(0, old);
  return gap;
}

}  // namespace

void watch_kernel_log(Board& board, std::optional<uint64_t> sequence) {
  // The lines of one fault come within milliseconds, and are best read together. A storm is read in batches.
  constexpr double burst = 0.01, batch_interval = 0.05;
  os::Follower log(board.root + "/dev/kmsg");
  for (bool first = true;; first = false) {
    const double start = os::now();
    os::Contents records = log.read(batch_bytes);
    const bool more = records.text.size() > batch_bytes / 2, from_boot = first && !sequence;
    Node found{.seen = {.log_has_gap = keep_new(records.text, sequence)}};
    if (from_boot) {
      found = read_kernel_log(board.root, records, os::now() + 1);
    } else if (!records.text.empty()) {
      found.events = events_in(records.text);
    }
    // A container may have an empty file in its place.
    const State seen = !records ? state_of(records) : sequence ? State::measured : State::unsupported;
    seen == State::measured ? board.succeeded(Feed::kernel_log)
                            : board.failed(Feed::kernel_log, records ? "it is empty" : std::strerror(records.error));
    const bool urgent = !found.events.empty();
    if (first || !records || !records.text.empty()) {
      board.post([found = std::move(found), seen, sequence](Node& node, News& news) mutable {
        node.seen.log = seen;
        std::ranges::move(found.events, std::back_inserter(news.logged));
        news.sequence = sequence;
        news.log_has_gap = news.log_has_gap || (seen == State::measured && found.seen.log_has_gap);
      });
    }
    if (urgent) board.posted.ring();
    if (!records) return;
    if (more) continue;
    log.wait();
    os::sleep_until(std::max(os::now() + burst, start + batch_interval));
  }
}

}  // namespace gpuvet::collect
