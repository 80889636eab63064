#pragma once

// The thread, back-off and status of one receiver. What it is sent is an outbox's business.

#include <limits>
#include <thread>

#include "notify/notify.hpp"

namespace gpuvet::notify {

struct Letter {
  std::string_view path;  // under the receiver's URL
  std::string_view content_type;
  std::string body;
};

enum class Delivery { accepted, refused, postponed };

// What a receiver is owed. It may outlive its courier, so it must own all that it uses.
class Outbox {
 public:
  static constexpr double at_once = 0, never = std::numeric_limits<double>::infinity();

  virtual ~Outbox() = default;

  // These run under the courier's lock. Each `take` is followed by one `settle`, and changes may come between them.
  virtual double due() const = 0;  // on the clock of os::now
  virtual Letter take() = 0;
  virtual void settle(Letter letter, Delivery delivery) = 0;

  // These run on the courier's thread, without the lock.
  virtual bool worth_retrying(int status) const { return status == 408 || status == 429 || status >= 500; }
  // What the receiver objects to in a reply whose status says success.
  virtual std::string objection(const std::string& /*reply*/) const { return {}; }
  // Follows `settle`, but never the courier's destruction.
  virtual void remember() {}
};

class Courier {
 public:
  Courier(std::string name, Receiver receiver, std::shared_ptr<Outbox> outbox);
  // Tries once more to send what is due. After a second, it leaves the thread behind.
  ~Courier();

  // The only way to touch the outbox from another thread.
  void change(const std::function<void()>& edit);
  SourceStatus status() const;

 private:
  struct Round;
  std::shared_ptr<Round> round_;
  std::thread thread_;
};

}  // namespace gpuvet::notify
