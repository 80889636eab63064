// What every NVML call goes through: counting, delays, injected faults and a consistent view of the machine.
#pragma once

#include "nvml/abi.hpp"
#include "state/shared.hpp"

namespace sim::nvml {

void no_such_function();

struct FunctionId {
  std::size_t index = 0;
  consteval FunctionId(const char* name) {
    while (index < function_count && functions[index].name != name) ++index;
    if (index == function_count) no_such_function();
  }
};

// One GPU at one moment.
struct View {
  const Machine& machine;
  const Gpu& gpu;
  double seconds;

  int architecture() const { return gpu.number("architecture"); }
  int branch() const { return machine.host.number("driver_branch"); }
  std::uint64_t count(Gpu::Key key) const { return gpu.count(key, seconds); }
  const PciDevice& device() const { return machine.device_of(gpu); }
};

inline std::atomic<int> init_count;
inline std::atomic<std::uint32_t> driver_unloads_at_init;

// What a call cannot do without. `driver` is the very one that the process initialised with.
enum class Needs { nothing, init, driver };
Status readiness(const Shared& run, Needs needs);

void sleep_ms(double milliseconds);

// Returns -1 for a handle that this library did not give out.
int gpu_index(Handle handle);

// Counts the call and applies its delay and rules. Anything but success is the call's answer.
Status enter(FunctionId function, int gpu = CallRule::no_gpu, Needs needs = Needs::driver);

Status copy_text(std::string_view text, char* buffer, unsigned size);

template <class Target, class Value>
Status put(Target* target, Value value) {
  *target = static_cast<Target>(value);
  return success;
}

// `output` is the pointer that `answer` writes through.
template <class Answer>
Status system_call(FunctionId function, const void* output, Answer answer) {
  if (const Status status = enter(function)) return status;
  if (!output) return invalid_argument;
  return current_run()->read([&](const Machine& machine, double) -> Status { return answer(machine); });
}

template <class Answer>
Status gpu_call(FunctionId function, Handle handle, const void* output, Answer answer) {
  const int index = gpu_index(handle);
  if (const Status status = enter(function, index < 0 ? CallRule::no_gpu : index)) return status;
  if (index < 0 || !output) return invalid_argument;
  return current_run()->read([&](const Machine& machine, double seconds) -> Status {
    const Gpu& gpu = machine.gpus[index];
    return gpu.is("lost") ? gpu_is_lost : answer(View{machine, gpu, seconds});
  });
}

template <class Target>
Status gpu_number(FunctionId function, Handle handle, Target* output, Gpu::Key key, double scale = 1) {
  return gpu_call(function, handle, output, [&](const View& view) {
    return put(output, static_cast<std::int64_t>(view.gpu[key].value * scale));
  });
}

// For a struct whose only version is 1.
template <class Struct, class Answer>
Status versioned_call(FunctionId function, Handle handle, Struct* output, Answer answer) {
  return gpu_call(function, handle, output, [&](const View& view) -> Status {
    return output->version == struct_version<Struct>(1) ? answer(view) : version_mismatch;
  });
}

// Shared by the calls and the fields that report the same thing.
enum Location : unsigned { l1 = 0, l2 = 1, dram = 2, registers = 3, texture = 4, sram = 7 };
Status ecc_count(const View& view, bool uncorrected, bool lifetime, unsigned location, std::uint64_t* count);
Status remap_support(const View& view);
void describe_pci(const Machine& machine, const PciDevice& device, PciInfo* info);

}  // namespace sim::nvml
