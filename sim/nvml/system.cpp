// Start-up, versions and finding GPUs.
#include <fcntl.h>
#include <pthread.h>

#include <cstdio>

#include "nvml/call.hpp"
#include "state/clients.hpp"

namespace sim::nvml {
namespace {

std::atomic<std::uint32_t> attached_gpus;

// Guards the first initialisation and the last shutdown, with the descriptors that are held between them.
pthread_mutex_t session_mutex = PTHREAD_MUTEX_INITIALIZER;
FixedList<int, max_gpus + 1> held_files;

void begin_session(const Shared& run) {
  driver_unloads_at_init = run.driver_unloads.load();
  held_files[held_files.size++] = become_client();
  // The real library opens each GPU's device file in turn, and keeps it open.
  if (const double cost = run.machine.host["open_ms"].value; cost > 0) {
    for ([[maybe_unused]] const Gpu& gpu : run.machine.gpus) {
      held_files[held_files.size++] = open("/dev/null", O_RDONLY | O_CLOEXEC);
      sleep_ms(cost);
    }
  }
}

void end_session() {
  for (const int file : held_files) close(file);
  held_files.size = 0;
  attached_gpus = 0;
}

Status initialise(FunctionId function) {
  if (const Status status = enter(function, CallRule::no_gpu, Needs::nothing)) return status;
  if (!current_run()->machine.host.is("driver_loaded")) return driver_not_loaded;
  pthread_mutex_lock(&session_mutex);
  if (init_count == 0) begin_session(*current_run());
  ++init_count;
  pthread_mutex_unlock(&session_mutex);
  return success;
}

// NVML numbers only the GPUs that this process can see.
int nth_visible_gpu(const Machine& machine, unsigned position) {
  for (const Gpu& gpu : machine.gpus) {
    if (gpu.is("visible") && position-- == 0) return machine.gpus.index_of(gpu);
  }
  return CallRule::no_gpu;
}

}  // namespace

NVML_API Status nvmlInit_v2() { return initialise(__func__); }

NVML_API Status nvmlInitWithFlags(unsigned) { return initialise(__func__); }

NVML_API Status nvmlShutdown() {
  if (const Status status = enter(__func__, CallRule::no_gpu, Needs::init)) return status;
  pthread_mutex_lock(&session_mutex);
  if (init_count == 1) end_session();
  if (init_count > 0) --init_count;
  pthread_mutex_unlock(&session_mutex);
  return success;
}

NVML_API const char* nvmlErrorString(int status) {
  if (Shared* run = current_run()) ++run->calls[FunctionId(__func__).index];
  switch (status) {
    case 0: return "Success";
    case 1: return "Uninitialized";
    case 2: return "Invalid Argument";
    case 3: return "Not Supported";
    case 4: return "Insufficient Permissions";
    case 6: return "Not Found";
    case 7: return "Insufficient Size";
    case 9: return "Driver Not Loaded";
    case 10: return "Timeout";
    case 13: return "Function Not Found";
    case 14: return "Corrupted infoROM";
    case 15: return "GPU is lost";
    case 16: return "GPU requires reset";
    case 17: return "GPU access blocked by the operating system";
    case 18: return "Driver/library version mismatch";
    case 25: return "Argument version mismatch";
    default: return "Unknown Error";
  }
}

NVML_API Status nvmlSystemGetDriverVersion(char* version, unsigned size) {
  return system_call(__func__, version, [&](const Machine& machine) {
    return copy_text(machine.host.text("driver_version"), version, size);
  });
}

NVML_API Status nvmlSystemGetNVMLVersion(char* version, unsigned size) {
  return system_call(__func__, version, [&](const Machine& machine) {
    const std::string_view driver = machine.host.text("driver_version");
    char text[80];
    std::snprintf(text, sizeof text, "%d.%.*s", machine.host.number("cuda_version") / 1000,
                  static_cast<int>(driver.size()), driver.data());
    return copy_text(text, version, size);
  });
}

NVML_API Status nvmlSystemGetCudaDriverVersion_v2(int* version) {
  return system_call(__func__, version,
                     [&](const Machine& machine) { return put(version, machine.host.number("cuda_version")); });
}

NVML_API Status nvmlSystemGetConfComputeSettings(ConfComputeSettings* settings) {
  return system_call(__func__, settings, [&](const Machine& machine) {
    if (settings->version != struct_version<ConfComputeSettings>(1)) return version_mismatch;
    if (machine.gpus[0].number("architecture") < hopper) return not_supported;
    settings->feature = machine.host.number("cc_feature");
    settings->multi_gpu_mode = machine.host.number("multi_gpu_mode");
    settings->environment = settings->feature || settings->multi_gpu_mode ? 2 : 0;
    return put(&settings->dev_tools, 0);
  });
}

NVML_API Status nvmlDeviceGetCount_v2(unsigned* count) {
  return system_call(__func__, count, [&](const Machine& machine) {
    return put(count, std::ranges::count_if(machine.gpus, [](const Gpu& gpu) { return gpu.is("visible"); }));
  });
}

NVML_API Status nvmlDeviceGetHandleByIndex_v2(unsigned position, Handle* handle) {
  const Shared* run = current_run();
  if (!run) return uninitialized;
  const int index = run->read([&](const Machine& machine, double) { return nth_visible_gpu(machine, position); });
  if (const Status status = enter(__func__, index)) return status;
  if (index == CallRule::no_gpu || !handle) return invalid_argument;

  const Gpu& gpu = run->machine.gpus[index];
  if (gpu.is("lost")) return gpu_is_lost;
  const bool attached = attached_gpus.fetch_or(1U << index) >> index & 1;
  if (!attached && !gpu.initialised()) sleep_ms(run->machine.host["attach_ms"].value);
  return put(handle, &gpu);
}

}  // namespace sim::nvml
