#include "diagnose/fixes.hpp"

namespace gpuvet::diagnose {
namespace {

std::optional<std::string> lasting_id(const Subject& gpu) {
  if (gpu.uuid) return command("{}", *gpu.uuid);
  return gpu.pci ? std::optional(command("{}", *gpu.pci)) : std::nullopt;
}

}  // namespace

std::string query_gpu(const char* options, const Subject& gpu) {
  const auto id = gpu.gpu && !gpu.uuid && !gpu.pci ? command("{}", *gpu.gpu) : lasting_id(gpu);
  return id ? fmt::format("nvidia-smi {} -i {}", options, *id) : fmt::format("nvidia-smi {}", options);
}

std::string change_gpu(const std::string& options, const Subject& gpu) {
  const auto id = lasting_id(gpu);
  return id ? fmt::format("sudo nvidia-smi {} -i {}", options, *id)
            : "nvidia-smi --query-gpu=index,uuid,pci.bus_id --format=csv";
}

Fix reset_gpu(const Subject& gpu) {
  return {
      .steps = {drain_first, lasting_id(gpu)
                                 ? "Stop other monitors that hold the GPU open (sudo fuser -v /dev/nvidia* lists "
                                   "them), then reset the GPU. If the reset is refused, reboot."
                                 : "Find the GPU's UUID, and reset it with nvidia-smi --gpu-reset -i UUID, or reboot."},
      .commands = {change_gpu("--gpu-reset", gpu)},
      .disruption = "A reset ends all work on the GPU, and on older boards on every GPU linked to it.",
      .verify = check_again};
}

Fix reboot_node() {
  return {.steps = {drain_first, "Save the driver's report, then reboot."},
          .commands = {bug_report, "sudo systemctl reboot"},
          .disruption = "A reboot ends all work on the node.",
          .verify = check_again};
}

Fix service(std::string what) {
  return {.steps = {drain_first, std::move(what), "Send the vendor the driver's report."},
          .commands = {bug_report},
          .disruption = "The node is out of service until it is repaired.",
          .verify = check_again};
}

Fix fix_for(Action action, const Subject& gpu) {
  switch (action) {
    case Action::reset_gpu: return then(reset_gpu(gpu), "If it happens again, have the GPU serviced.");
    case Action::reboot: return then(reboot_node(), "If it happens again, have the hardware serviced.");
    case Action::service_hardware: return service("Have the hardware and its power cables checked.");
    case Action::restart_app:
      return {.steps = {"Restart the job that was hit. The node can stay in service."}, .verify = check_again};
    case Action::none: break;
  }
  return {.steps = {"No action is needed at once. If it repeats, send the vendor the driver's report."},
          .commands = {bug_report},
          .verify = check_again};
}

void pause_around_resets(Fix& fix) {
  const auto needs_gpus_free = [](const std::string& line) {
    return contains(line, "--gpu-reset") || contains(line, "modprobe -r nvidia") || contains(line, "rmmod nvidia");
  };
  auto& lines = fix.commands;
  const auto last = std::find_if(lines.rbegin(), lines.rend(), needs_gpus_free);
  if (last == lines.rend()) return;
  lines.insert(last.base(), "sudo gpuvet resume");
  lines.insert(std::ranges::find_if(lines, needs_gpus_free), "sudo gpuvet pause");
}

Fix then(Fix fix, std::string step) {
  fix.steps.push_back(std::move(step));
  return fix;
}

}  // namespace gpuvet::diagnose
