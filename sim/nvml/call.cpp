#include "nvml/call.hpp"

#include <cerrno>
#include <csignal>
#include <cstring>

namespace sim::nvml {
namespace {

struct Behaviour {
  bool hang = false;
  bool crash = false;
  int error = success;
  double delay_ms = 0;
};

Behaviour behaviour_of(const Shared& run, FunctionId function, int gpu) {
  return run.read([&](const Machine& machine, double) {
    Behaviour behaviour{.delay_ms = functions[function.index].waits ? 0 : machine.host["delay_us"].value / 1000};
    for (const CallRule& rule : machine.call_rules) {
      if (!(rule.targets >> gpu & 1) || !rule.applies_to[function.index]) continue;
      behaviour = {rule.hang, rule.crash, rule.error, behaviour.delay_ms + rule.delay_ms};
    }
    return behaviour;
  });
}

}  // namespace

void sleep_ms(double milliseconds) {
  if (milliseconds <= 0) return;
  // A sleep overshoots by the timer slack, which would swamp a delay of a few microseconds.
  if (milliseconds < 0.2) {
    const double until = clock_seconds(CLOCK_MONOTONIC) + milliseconds / 1000;
    while (clock_seconds(CLOCK_MONOTONIC) < until) continue;
    return;
  }
  const auto nanoseconds = static_cast<long>(milliseconds * 1e6);
  timespec left{nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
  while (nanosleep(&left, &left) != 0 && errno == EINTR) continue;
}

int gpu_index(Handle handle) {
  const Shared* run = current_run();
  if (!run) return -1;
  for (const Gpu& gpu : run->machine.gpus) {
    if (&gpu == handle) return run->machine.gpus.index_of(gpu);
  }
  return -1;
}

Status readiness(const Shared& run, Needs needs) {
  if (needs != Needs::nothing && init_count == 0) return uninitialized;
  if (needs != Needs::driver || driver_unloads_at_init == run.driver_unloads) return success;
  return run.machine.host.is("driver_loaded") ? unknown_error : driver_not_loaded;
}

Status enter(FunctionId function, int gpu, Needs needs) {
  Shared* run = current_run();
  if (!run) return needs == Needs::nothing ? driver_not_loaded : uninitialized;
  run->calls[function.index].fetch_add(1, std::memory_order_relaxed);
  if (run->machine.host.number("driver_branch") < functions[function.index].first_branch) return function_not_found;
  if (const Status status = readiness(*run, needs)) return status;

  std::uint32_t heard = run->news.rings;
  Behaviour behaviour = behaviour_of(*run, function, gpu);
  for (; behaviour.hang; behaviour = behaviour_of(*run, function, gpu)) {
    if (run->finished) return gpu_is_lost;
    run->news.wait(heard, 1);
    heard = run->news.rings;
  }
  sleep_ms(behaviour.delay_ms);
  if (behaviour.crash) raise(SIGSEGV);
  return static_cast<Status>(behaviour.error);
}

Status copy_text(std::string_view text, char* buffer, unsigned size) {
  if (text.empty()) return not_supported;
  if (text.size() >= size) return insufficient_size;
  std::memcpy(buffer, text.data(), text.size());
  buffer[text.size()] = '\0';
  return success;
}

}  // namespace sim::nvml
