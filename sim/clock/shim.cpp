// Preloaded into every process of a run that is sped up or steps its clock: changes the time and shortens the waits.
#undef _FORTIFY_SOURCE  // It would define poll and ppoll inline.

#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>

#include "state/shared.hpp"

#define SHIM_API extern "C" [[gnu::visibility("default")]]

namespace sim {
namespace {

using Nanoseconds = std::int64_t;
constexpr Nanoseconds second = 1'000'000'000;

// The function that this library stands in front of. Other libraries' constructors may call it before ours has run.
template <class Function>
struct Next {
  const char* name;
  std::atomic<Function*> function = nullptr;

  Function* get() {
    if (Function* known = function.load(std::memory_order_relaxed)) return known;
    return function = reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
  }
};

constinit Next<int(clockid_t, timespec*)> next_clock_gettime{"clock_gettime"};
constinit Next<int(clockid_t, int, const timespec*, timespec*)> next_clock_nanosleep{"clock_nanosleep"};
constinit Next<int(pollfd*, nfds_t, const timespec*, const sigset_t*)> next_ppoll{"ppoll"};
constinit Next<int(int, epoll_event*, int, int)> next_epoll_wait{"epoll_wait"};
constinit Next<int(pthread_cond_t*, pthread_mutex_t*, clockid_t, const timespec*)> next_cond_clockwait{
    "pthread_cond_clockwait"};

const Shared* run = nullptr;

[[gnu::constructor]] void join_run() {
  next_clock_gettime.get();
  run = current_run();
}

// A sanitizer's allocator reads the clock before constructors run, when a look-up would call back into it.
int read_true_clock(clockid_t clock, timespec* time) {
  const auto reader = next_clock_gettime.function.load(std::memory_order_relaxed);
  return reader ? reader(clock, time) : static_cast<int>(syscall(SYS_clock_gettime, clock, time));
}

// Callers say "for ever" with the largest time there is.
Nanoseconds count_of(const timespec& time) {
  return std::min<Nanoseconds>(time.tv_sec, 8 * second) * second + time.tv_nsec;
}

timespec timespec_of(Nanoseconds count) {
  count = std::max<Nanoseconds>(count, 0);
  return {count / second, count % second};
}

Nanoseconds true_now(clockid_t clock) {
  timespec now{};
  read_true_clock(clock, &now);
  return count_of(now);
}

bool is_wall_clock(clockid_t clock) { return clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE; }

bool is_simulated(clockid_t clock) {
  return run && (is_wall_clock(clock) || clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_COARSE ||
                 clock == CLOCK_MONOTONIC_RAW || clock == CLOCK_BOOTTIME);
}

Nanoseconds simulated_now(clockid_t clock) {
  const Nanoseconds now = true_now(clock);
  const Nanoseconds step = is_wall_clock(clock) ? run->clock_step_ns.load(std::memory_order_relaxed) : 0;
  if (run->speed == 1) return now + step;
  const Nanoseconds monotonic = clock == CLOCK_MONOTONIC ? now : true_now(CLOCK_MONOTONIC);
  return now + step + (monotonic - static_cast<Nanoseconds>(run->started_at * 1e9)) * (run->speed - 1);
}

// Rounds up, so that no wait ends early.
Nanoseconds shortened(Nanoseconds duration) { return run ? (duration + run->speed - 1) / run->speed : duration; }

// A malformed time goes through unchanged, for libc to reject.
bool is_valid(const timespec& time) { return time.tv_sec >= 0 && time.tv_nsec >= 0 && time.tv_nsec < second; }

timespec true_duration(const timespec& duration) {
  return is_valid(duration) ? timespec_of(shortened(count_of(duration))) : duration;
}

timespec true_deadline(clockid_t clock, const timespec& deadline) {
  if (!is_simulated(clock) || !is_valid(deadline)) return deadline;
  const Nanoseconds left = shortened(count_of(deadline) - simulated_now(clock));
  return timespec_of(true_now(clock) + left);
}

int sleep_on(clockid_t clock, int flags, const timespec* time, timespec* left) {
  if (!is_simulated(clock)) return next_clock_nanosleep.get()(clock, flags, time, left);
  const bool absolute = (flags & TIMER_ABSTIME) != 0;
  const timespec until = absolute ? true_deadline(clock, *time) : true_duration(*time);
  const int error = next_clock_nanosleep.get()(clock, flags, &until, left);
  if (error == EINTR && !absolute && left) *left = timespec_of(count_of(*left) * run->speed);
  return error;
}

// Through ppoll, because a shortened timeout is seldom whole milliseconds.
int poll_for(pollfd* files, nfds_t count, int milliseconds) {
  const timespec timeout = timespec_of(shortened(Nanoseconds{milliseconds} * 1'000'000));
  return next_ppoll.get()(files, count, milliseconds < 0 ? nullptr : &timeout, nullptr);
}

// glibc has no call that tells a condition variable's clock.
clockid_t clock_of(const pthread_cond_t& condition) {
  constexpr unsigned monotonic_flag = 2;
  return __atomic_load_n(&condition.__data.__wrefs, __ATOMIC_RELAXED) & monotonic_flag ? CLOCK_MONOTONIC
                                                                                       : CLOCK_REALTIME;
}

}  // namespace
}  // namespace sim

SHIM_API int clock_gettime(clockid_t clock, timespec* time) noexcept {
  if (!sim::is_simulated(clock)) return sim::read_true_clock(clock, time);
  *time = sim::timespec_of(sim::simulated_now(clock));
  return 0;
}

SHIM_API time_t time(time_t* copy) noexcept {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  if (copy) *copy = now.tv_sec;
  return now.tv_sec;
}

SHIM_API int clock_nanosleep(clockid_t clock, int flags, const timespec* time, timespec* left) {
  return sim::sleep_on(clock, flags, time, left);
}

SHIM_API int nanosleep(const timespec* duration, timespec* left) {
  const int error = sim::sleep_on(CLOCK_MONOTONIC, 0, duration, left);
  if (error == 0) return 0;
  errno = error;
  return -1;
}

SHIM_API int poll(pollfd* files, nfds_t count, int milliseconds) { return sim::poll_for(files, count, milliseconds); }

SHIM_API int ppoll(pollfd* files, nfds_t count, const timespec* timeout, const sigset_t* signals) {
  const timespec shorter = timeout ? sim::true_duration(*timeout) : timespec{};
  return sim::next_ppoll.get()(files, count, timeout ? &shorter : nullptr, signals);
}

// What a fortified program calls in their place.
// NOLINTBEGIN(bugprone-reserved-identifier)
SHIM_API int __poll_chk(pollfd* files, nfds_t count, int milliseconds, std::size_t /*room*/) {
  return poll(files, count, milliseconds);
}

SHIM_API int __ppoll_chk(pollfd* files, nfds_t count, const timespec* timeout, const sigset_t* signals,
                         std::size_t /*room*/) {
  return ppoll(files, count, timeout, signals);
}
// NOLINTEND(bugprone-reserved-identifier)

SHIM_API int epoll_wait(int epoll, epoll_event* events, int room, int milliseconds) {
  if (milliseconds <= 0) return sim::next_epoll_wait.get()(epoll, events, room, milliseconds);
  pollfd ready{epoll, POLLIN, 0};
  const int count = sim::poll_for(&ready, 1, milliseconds);
  return count <= 0 ? count : sim::next_epoll_wait.get()(epoll, events, room, 0);
}

SHIM_API int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                                    const timespec* deadline) {
  const timespec until = sim::true_deadline(clock, *deadline);
  return sim::next_cond_clockwait.get()(condition, mutex, clock, &until);
}

SHIM_API int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex, const timespec* deadline) {
  return pthread_cond_clockwait(condition, mutex, sim::clock_of(*condition), deadline);
}
