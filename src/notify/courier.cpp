#include "notify/courier.hpp"

#include <condition_variable>
#include <mutex>
#include <random>

#include "os/time.hpp"

namespace gpuvet::notify {
namespace {

// In seconds.
constexpr double patience = 10, last_patience = 0.8, longest_farewell = 1;
constexpr double first_back_off = 0.25, longest_back_off = 30, longest_retry_after = 300;

constexpr size_t largest_reply = size_t{1} << 20;

std::chrono::steady_clock::time_point steady(double seconds) {
  using Clock = std::chrono::steady_clock;
  return Clock::time_point(std::chrono::ceil<Clock::duration>(std::chrono::duration<double>(seconds)));
}

http::Url with_path(http::Url url, std::string_view path) {
  if (path.empty()) return url;
  std::string_view base = before(url.target, "?");
  const std::string_view query = std::string_view(url.target).substr(base.size());
  while (base.ends_with('/')) base.remove_suffix(1);
  url.target = fmt::format("{}{}{}", base, base.ends_with(path) ? "" : path, query);
  return url;
}

double retry_after(const http::Response& response) {
  const auto header = response.headers.find("retry-after");
  return header == response.headers.end() ? 0 : std::min(parse_number(header->second).value_or(0), longest_retry_after);
}

struct Result {
  Delivery delivery = Delivery::accepted;
  std::string error;
  double retry_after = 0;
};

}  // namespace

// All that the thread uses, so that it can be left behind in a call that hangs.
struct Courier::Round {
  Round(std::string name, Receiver to, std::shared_ptr<Outbox> owed)
      : receiver(std::move(to)), outbox(std::move(owed)), status{.name = std::move(name), .ok = true} {}

  void run() {
    std::unique_lock lock(mutex);
    while (!close_by) {
      const double next = std::max(outbox->due(), not_before);
      if (next == Outbox::never) {
        changed.wait(lock);
      } else if (next > os::now()) {
        changed.wait_until(lock, steady(next));
      } else {
        attempt(lock, patience);
      }
    }
    while (outbox->due() <= os::now() && os::now() < *close_by) {
      if (attempt(lock, *close_by - os::now()) == Delivery::postponed) break;
    }
    finished = true;
    changed.notify_all();
  }

  Delivery attempt(std::unique_lock<std::mutex>& lock, double seconds) {
    Letter letter = outbox->take();
    lock.unlock();
    const double started = os::now();
    const Result result = post(letter, seconds);
    lock.lock();
    outbox->settle(std::move(letter), result.delivery);
    record(result, started);
    lock.unlock();
    const std::string failure = remember();
    lock.lock();
    if (!failure.empty()) std::tie(status.ok, status.error) = std::pair(false, failure);
    return result.delivery;
  }

  Result post(Letter& letter, double seconds) const {
    http::Call call{"POST", receiver.headers, std::move(letter.body), seconds, largest_reply, receiver.authorities};
    call.headers["Content-Type"] = letter.content_type;
    Result result;
    try {
      result = judge(http::fetch(with_path(receiver.url, letter.path), call));
    } catch (const std::exception& error) {
      result = {Delivery::postponed, error.what()};
    }
    letter.body = std::move(call.body);
    return result;
  }

  Result judge(const http::Response& response) const {
    if (response.status / 100 != 2) {
      return {outbox->worth_retrying(response.status) ? Delivery::postponed : Delivery::refused,
              fmt::format("{} answered with status {}", receiver.url.name(), response.status), retry_after(response)};
    }
    const std::string objection = outbox->objection(response.body);
    if (objection.empty()) return {};
    return {Delivery::refused, fmt::format("{} {}", receiver.url.name(), objection)};
  }

  void record(const Result& result, double started) {
    const double now = os::now();
    status.ok = result.delivery == Delivery::accepted;
    status.error = result.error;
    status.seconds = now - started;
    if (status.ok) succeeded = now;
    if (result.delivery != Delivery::postponed) {
      back_off = first_back_off;
      return;
    }
    // At random, so that a fleet does not return to its receiver all at once.
    not_before = now + std::max(result.retry_after, std::uniform_real_distribution(back_off / 2, back_off)(random));
    back_off = std::min(2 * back_off, longest_back_off);
  }

  // Gives the reason if it fails.
  std::string remember() try {
    const std::lock_guard lock(owner_mutex);
    if (!owner_gone) outbox->remember();
    return {};
  } catch (const std::exception& error) {
    return fmt::format("what was delivered could not be saved: {}", error.what());
  }

  const Receiver receiver;
  const std::shared_ptr<Outbox> outbox;

  std::mutex mutex;
  std::condition_variable changed;
  SourceStatus status;
  std::optional<double> succeeded, close_by;
  double not_before = 0, back_off = first_back_off;
  std::minstd_rand random{std::random_device()()};
  bool finished = false;

  // Apart from `mutex`, so that a slow disk under `remember` does not hold up sampling.
  std::mutex owner_mutex;
  bool owner_gone = false;
};

Courier::Courier(std::string name, Receiver receiver, std::shared_ptr<Outbox> outbox)
    : round_(std::make_shared<Round>(std::move(name), std::move(receiver), std::move(outbox))),
      thread_([round = round_] { round->run(); }) {}

Courier::~Courier() {
  std::unique_lock lock(round_->mutex);
  round_->close_by = os::now() + last_patience;
  round_->changed.notify_all();
  const bool finished =
      round_->changed.wait_until(lock, steady(os::now() + longest_farewell), [&] { return round_->finished; });
  lock.unlock();
  finished ? thread_.join() : thread_.detach();
  const std::lock_guard owner_lock(round_->owner_mutex);
  round_->owner_gone = true;
}

void Courier::change(const std::function<void()>& edit) {
  const std::lock_guard lock(round_->mutex);
  const double was_due = round_->outbox->due();
  edit();
  if (round_->outbox->due() < was_due) round_->changed.notify_all();
}

SourceStatus Courier::status() const {
  const std::lock_guard lock(round_->mutex);
  SourceStatus status = round_->status;
  if (round_->succeeded) status.age = os::now() - *round_->succeeded;
  return status;
}

}  // namespace gpuvet::notify
