#include "os/bell.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <system_error>

namespace gpuvet::os {

void wait_for_input(std::span<const int> descriptors, double seconds) {
  std::vector<pollfd> waits;
  for (const int descriptor : descriptors) waits.push_back({descriptor, POLLIN, 0});
  ::poll(waits.data(), waits.size(), static_cast<int>(std::ceil(std::clamp(seconds, 0.0, 86400.0) * 1000)));
}

Bell::Bell() : counter_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!counter_) throw std::system_error(errno, std::generic_category(), "cannot make an event descriptor");
}

void Bell::ring() const { ::eventfd_write(counter_.number(), 1); }

bool Bell::rang(double seconds) const {
  if (seconds > 0) wait_for_input(std::array{descriptor()}, seconds);
  eventfd_t rings = 0;
  return ::eventfd_read(counter_.number(), &rings) == 0;
}

Follower::Follower(const std::string& path)
    : file_(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)),
      error_(file_ ? 0 : errno),
      changes_(::inotify_init1(IN_CLOEXEC | IN_NONBLOCK)) {
  ::inotify_add_watch(changes_.number(), path.c_str(), IN_MODIFY);
}

Contents Follower::read(size_t most) {
  if (!file_) return {.error = error_};
  std::array<char, 16384> buffer;  // /dev/kmsg refuses one that is smaller than a record
  while (::read(changes_.number(), buffer.data(), buffer.size()) > 0) {
  }
  std::string text = std::move(unfinished_);
  at_end_ = false;
  while (text.size() < most && !at_end_) {
    const ssize_t got = ::read(file_.number(), buffer.data(), buffer.size());
    if (got < 0 && errno == EAGAIN) break;
    if (got < 0 && errno != EINTR && errno != EPIPE) return {.error = errno};  // EPIPE: a record was overwritten
    if (got > 0) text.append(buffer.data(), static_cast<size_t>(got));
    at_end_ = got == 0;
  }
  const size_t whole = text.rfind('\n') + 1;
  unfinished_ = text.size() - whole < most ? text.substr(whole) : "";
  text.resize(whole);
  return {std::move(text)};
}

void Follower::wait() const {
  constexpr double unless_told = 5;
  wait_for_input(std::array{at_end_ ? changes_.number() : file_.number()}, unless_told);
}

}  // namespace gpuvet::os
