// Event sets. Only Xids are ever raised.
#include <new>

#include "nvml/call.hpp"

namespace sim::nvml {
namespace {

constexpr std::uint64_t ecc_events = 0x3, state_and_clock_events = 0x14, xid_event = 0x8, recovery_events = 0xc000;
constexpr std::uint64_t never = ~std::uint64_t{0};

std::uint64_t supported_events(const View& view) {
  if (!view.machine.host.is("nvml_events")) return 0;
  return xid_event | state_and_clock_events | (view.gpu.is("ecc") ? ecc_events : 0) |
         (view.branch() >= 570 ? recovery_events : 0);
}

// Atomic throughout, because one thread may register while others wait.
class EventSet {
 public:
  explicit EventSet(const Shared& run) : run_(run), driver_unloads_(run.driver_unloads), next_(run.xids.count.load()) {
    for (auto& first : first_wanted_) first = never;
  }

  bool outlived_its_driver() const { return driver_unloads_ != run_.driver_unloads; }

  void record_xids_of(int gpu) {
    std::uint64_t unregistered = never;
    first_wanted_[gpu].compare_exchange_strong(unregistered, run_.xids.count);
  }

  std::optional<Xid> take() {
    for (std::uint64_t number = next_; number < run_.xids.count; number = next_) {
      if (!next_.compare_exchange_strong(number, number + 1)) continue;
      const std::optional<Xid> xid = run_.xids.at(number);
      if (xid && number >= first_wanted_[xid->gpu]) return xid;
    }
    return {};
  }

 private:
  const Shared& run_;
  std::uint32_t driver_unloads_;
  std::atomic<std::uint64_t> next_;
  std::array<std::atomic<std::uint64_t>, max_gpus> first_wanted_;
};

}  // namespace

NVML_API Status nvmlEventSetCreate(void** set) {
  if (const Status status = enter(__func__)) return status;
  if (!set) return invalid_argument;
  void* memory = std::malloc(sizeof(EventSet));
  return memory ? put(set, new (memory) EventSet(*current_run())) : unknown_error;
}

NVML_API Status nvmlEventSetFree(void* set) {
  if (const Status status = enter(__func__, CallRule::no_gpu, Needs::init)) return status;
  std::free(set);
  return success;
}

NVML_API Status nvmlDeviceGetSupportedEventTypes(Handle gpu, std::uint64_t* types) {
  return gpu_call(__func__, gpu, types, [&](const View& view) { return put(types, supported_events(view)); });
}

NVML_API Status nvmlDeviceRegisterEvents(Handle gpu, std::uint64_t types, void* set) {
  auto* events = static_cast<EventSet*>(set);
  const Status status = gpu_call(__func__, gpu, set, [&](const View& view) {
    if (events->outlived_its_driver()) return unknown_error;
    const std::uint64_t supported = supported_events(view);
    return supported == 0 || (types & ~supported) != 0 ? not_supported : success;
  });
  if (status == success && (types & xid_event) != 0) events->record_xids_of(gpu_index(gpu));
  return status;
}

NVML_API Status nvmlEventSetWait_v2(void* set, EventData* event, unsigned timeout_ms) {
  if (const Status status = enter(__func__)) return status;
  if (!set || !event) return invalid_argument;
  auto& events = *static_cast<EventSet*>(set);
  const Shared& run = *current_run();
  for (const double deadline = run.seconds() + timeout_ms / 1000.0;;) {
    const std::uint32_t heard = run.news.rings;
    if (const Status status = readiness(run, Needs::driver)) return status;
    if (events.outlived_its_driver() || run.finished) return unknown_error;
    if (const std::optional<Xid> xid = events.take()) {
      return put(event, EventData{&run.machine.gpus[xid->gpu], xid_event, xid->code, ~0U, ~0U});
    }
    const double left = deadline - run.seconds();
    if (left <= 0 || !run.news.wait(heard, left / run.speed)) return timed_out;
  }
}

}  // namespace sim::nvml
