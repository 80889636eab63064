// Temperatures, power, clocks and load.
#include "nvml/gauges.hpp"

namespace sim::nvml {
namespace {

Status clock_of(FunctionId function, Handle handle, unsigned type, unsigned* mhz, Gpu::Key sm_clock) {
  constexpr unsigned memory = 2, video = 3;
  return gpu_call(function, handle, mhz, [&](const View& view) {
    if (type > video) return invalid_argument;
    if (type == memory) return put(mhz, view.gpu.number("memory_clock"));
    return put(mhz, sm_clock.index == Gpu::Key("sm_clock").index ? sm_clock_mhz(view) : view.gpu.number(sm_clock));
  });
}

Status die_temperature(const View& view, unsigned sensor, int* celsius) {
  return sensor == 0 ? put(celsius, temperature(view, "temperature")) : invalid_argument;
}

}  // namespace

NVML_API Status nvmlDeviceGetTemperature(Handle gpu, unsigned sensor, int* celsius) {
  return gpu_call(__func__, gpu, celsius, [&](const View& view) { return die_temperature(view, sensor, celsius); });
}

NVML_API Status nvmlDeviceGetTemperatureV(Handle gpu, Temperature* reading) {
  return versioned_call(__func__, gpu, reading,
                        [&](const View& view) { return die_temperature(view, reading->sensor, &reading->celsius); });
}

NVML_API Status nvmlDeviceGetTemperatureThreshold(Handle gpu, unsigned threshold, unsigned* celsius) {
  static constexpr Gpu::Key thresholds[] = {"shutdown_temperature", "slowdown_temperature", "max_memory_temperature",
                                            "max_temperature"};
  return gpu_call(__func__, gpu, celsius, [&](const View& view) {
    if (threshold >= std::size(thresholds) || view.gpu.number(thresholds[threshold]) == 0) return not_supported;
    return put(celsius, view.gpu.number(thresholds[threshold]));
  });
}

NVML_API Status nvmlDeviceGetMarginTemperature(Handle gpu, MarginTemperature* margin) {
  return versioned_call(__func__, gpu, margin, [&](const View& view) {
    if (view.architecture() < ada) return not_supported;
    return put(&margin->celsius, view.gpu.number("max_temperature") - temperature(view, "temperature"));
  });
}

NVML_API Status nvmlDeviceGetPowerUsage(Handle gpu, unsigned* milliwatts) {
  return gpu_call(__func__, gpu, milliwatts,
                  [&](const View& view) { return put(milliwatts, power_watts(view) * 1000); });
}

NVML_API Status nvmlDeviceGetEnforcedPowerLimit(Handle gpu, unsigned* milliwatts) {
  return gpu_number(__func__, gpu, milliwatts, "power_limit_w", 1000);
}

NVML_API Status nvmlDeviceGetPowerManagementDefaultLimit(Handle gpu, unsigned* milliwatts) {
  return gpu_number(__func__, gpu, milliwatts, "default_power_limit_w", 1000);
}

NVML_API Status nvmlDeviceGetClockInfo(Handle gpu, unsigned type, unsigned* mhz) {
  return clock_of(__func__, gpu, type, mhz, "sm_clock");
}

NVML_API Status nvmlDeviceGetMaxClockInfo(Handle gpu, unsigned type, unsigned* mhz) {
  return clock_of(__func__, gpu, type, mhz, "max_sm_clock");
}

NVML_API Status nvmlDeviceGetApplicationsClock(Handle gpu, unsigned type, unsigned* mhz) {
  return clock_of(__func__, gpu, type, mhz, "application_clock");
}

NVML_API Status nvmlDeviceGetDefaultApplicationsClock(Handle gpu, unsigned type, unsigned* mhz) {
  return clock_of(__func__, gpu, type, mhz, "default_application_clock");
}

NVML_API Status nvmlDeviceGetPerformanceState(Handle gpu, unsigned* state) {
  return gpu_number(__func__, gpu, state, "performance_state");
}

NVML_API Status nvmlDeviceGetCurrentClocksEventReasons(Handle gpu, std::uint64_t* reasons) {
  return gpu_number(__func__, gpu, reasons, "clock_reasons");
}

NVML_API Status nvmlDeviceGetCurrentClocksThrottleReasons(Handle gpu, std::uint64_t* reasons) {
  return gpu_number(__func__, gpu, reasons, "clock_reasons");
}

NVML_API Status nvmlDeviceGetUtilizationRates(Handle gpu, Utilization* percent) {
  return gpu_call(__func__, gpu, percent, [&](const View& view) {
    const unsigned busy = utilization_percent(view);
    return view.gpu.is("mig") ? not_supported : put(percent, Utilization{busy, busy / 2});
  });
}

}  // namespace sim::nvml
