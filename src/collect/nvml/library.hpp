#pragma once

#include <unordered_map>

#include "collect/nvml/api.hpp"
#include "collect/nvml/protocol.hpp"
#include "model/gpu.hpp"

namespace gpuvet::nvml {

State state_of(Status status);

inline Reading reading(Status status, double value) {
  return status == Status::success ? Reading(value) : Reading(state_of(status));
}

// libnvidia-ml.so.1, with every call announced.
class Library {
 public:
  Library(Announcement& announcement, std::vector<std::string> skipped);

  // Empty if the library loaded.
  const std::string& error() const { return error_; }
  std::string describe(Status status) const;
  bool skips(int gpu, std::string_view call) const;

  // For a call that blocks by design, and so is not announced. Null if the library lacks it.
  template <class... Arguments>
  auto address_of(Function<Arguments...> function) {
    return reinterpret_cast<Status (*)(Arguments...)>(find(function.name));
  }

  template <class... Arguments>
  Status call(int gpu, Function<Arguments...> function, std::type_identity_t<Arguments>... arguments) {
    const auto address = address_of(function);
    if (!address) return Status::function_not_found;
    if (skips(gpu, function.name)) return skipped;
    announce(gpu, function.name);
    const Status status = address(arguments...);
    announcement_.started = 0;
    return status;
  }

  static constexpr Status skipped{-1};

 private:
  void* find(const char* name);
  void announce(int gpu, const char* name);

  Announcement& announcement_;
  std::vector<std::string> skipped_;
  void* handle_;
  std::string error_;
  std::unordered_map<const char*, void*> addresses_;
};

// One GPU's calls. It remembers the errors that say something of the GPU itself.
class Handle {
 public:
  Handle(Library& library, int index);

  int index;
  Device device = nullptr;
  Access access = Access::answered;
  bool inforom_corrupt = false;
  unsigned generation = 0;
  // By the number of a link's error counter.
  std::array<std::bitset<4>, most_links> unbatched;
  std::bitset<4> lacks_counter;

  template <class... Arguments>
  Status call(Query<Arguments...> function, std::type_identity_t<Arguments>... arguments) {
    return note(library_.call(index, function, device, arguments...));
  }

  Reading read(Count function);
  Reading read(Choice function, unsigned which);
  Reading read(Query<unsigned long long*> function);
  std::string text(Text function);
  IdSet affinity(Affinity function);

  // One member of the struct that a call fills.
  template <class Result, class Member>
  Reading read(Query<Result*> function, Member Result::* member) {
    Result result{};
    const Status status = call(function, &result);
    return reading(status, static_cast<double>(result.*member));
  }

  Status note(Status status);

 private:
  Library& library_;
};

// Gathers field requests, and makes them in few calls.
class Batch {
 public:
  // Where two fields fill one reading, the first with a value counts.
  void add(unsigned id, unsigned scope, Reading& into, double scale = 1);
  void run(Handle& gpu);

 private:
  struct Target {
    Reading* into;
    double scale;
  };
  std::vector<FieldValue> requests_;
  std::vector<Target> targets_;
};

}  // namespace gpuvet::nvml
