#include "diagnose/rule.hpp"

#include <cmath>

namespace gpuvet::diagnose {

Outcome& Outcome::operator+=(Outcome other) {
  std::ranges::move(other.findings, std::back_inserter(findings));
  for (Gap& gap : other.gaps) add_once(gaps, std::move(gap));
  judged = judged || other.judged;
  if (excuse.empty()) excuse = std::move(other.excuse);
  return *this;
}

Outcome about(const std::optional<PciAddress>& device, Outcome outcome) {
  for (Gap& gap : outcome.gaps) gap.device = device;
  return outcome;
}

bool Context::in_vm() const {
  return node.host.machine == Machine::vm || std::ranges::any_of(node.gpus, [](const Gpu& gpu) {
           const Reading mode = gpu.signals["virtualization"];
           return mode.is(Virtualization::passthrough) || mode.is(Virtualization::vgpu_guest);
         });
}

bool Context::on_superchip() const {
  const auto is_superchip = [](std::optional<uint16_t> id) {
    return platform_of(id).attachment == Attachment::superchip;
  };
  return std::ranges::any_of(node.gpus,
                             [&](const Gpu& gpu) {
                               return gpu.signals["c2c"].positive() ||
                                      platform_of(gpu).attachment == Attachment::superchip;
                             }) ||
         std::ranges::any_of(node.pci.with_role(PciRole::gpu), is_superchip, &PciDevice::device_id);
}

std::vector<const Gpu*> Context::siblings(const Gpu& gpu) const {
  std::vector<const Gpu*> alike;
  for (const Gpu& other : node.gpus) {
    if (&other != &gpu && other.answered() && other.model == gpu.model) alike.push_back(&other);
  }
  return alike;
}

std::optional<double> Context::siblings_median(const Gpu& gpu, GpuKey key) const {
  std::vector<double> values;
  for (const Gpu* other : siblings(gpu)) {
    if (other->signals[key].known()) values.push_back(other->signals[key].value);
  }
  return upper_median(std::move(values));
}

Subject subject_of(const Gpu& gpu) {
  const std::string name = gpu.name();
  return {.title = name,
          .label = gpu.index && gpu.pci ? fmt::format("{} ({})", name, *gpu.pci) : name,
          .key = gpu.uuid  ? gpu.uuid->name()
                 : gpu.pci ? gpu.pci->name()
                           : name,
          .gpu = gpu.index,
          .pci = gpu.pci,
          .uuid = gpu.uuid};
}

Subject subject_of(const Port& port) {
  const std::string name = port.name();
  return {
      .title = name, .label = port.pci ? fmt::format("{} ({})", name, *port.pci) : name, .key = name, .pci = port.pci};
}

Subject subject_of(const Process& process) { return personal(process.name()); }

Subject subject_at(const Node& node, const PciAddress& address, std::string_view kind) {
  if (const Gpu* gpu = node.gpu_at(address)) return subject_of(*gpu);
  if (const Port* port = node.port_at(address)) return subject_of(*port);
  if (const PciDevice* device = node.pci.find(address)) {
    constexpr std::string_view kinds[] = {"bridge", "GPU", "NVSwitch", "adapter"};
    kind = kinds[static_cast<size_t>(device->role)];
  }
  Subject subject = named(fmt::format("{} {}", kind, address));
  subject.key = address.name();
  subject.pci = address;
  return subject;
}

Subject named(const std::string& name) { return {.title = name, .label = name, .key = name}; }

Subject personal(const std::string& name) { return {.title = name, .label = name, .key = name, .personal = true}; }

std::string who(const std::vector<Subject>& subjects) {
  IdSet gpus;
  std::vector<std::string> titles;
  for (const Subject& subject : subjects) {
    if (subject.gpu) gpus.insert(*subject.gpu);
    titles.push_back(subject.title);
  }
  if (gpus.size() > 2 && gpus.size() == subjects.size()) return fmt::format("GPUs {}", gpus);
  if (titles.size() < 2 ||
      !std::ranges::all_of(titles, [](const std::string& title) { return title.starts_with("GPU "); })) {
    return listed(titles, 4);
  }
  for (std::string& title : titles) title.erase(0, 4);
  return "GPUs " + listed(titles, 4);
}

std::string cite(std::string text, const Source& source) {
  if (source.path.empty()) return text;
  return source.line > 0 ? fmt::format("{} ({}:{})", text, source.path, source.line)
                         : fmt::format("{} ({})", text, source.path);
}

std::string fact(const Gpu& gpu, GpuKey key, std::string_view text) {
  return cite(fmt::format("{}: {}", gpu, text), gpu.signals.source(key));
}

std::string describe(const Change& change, std::string_view noun) {
  const double rate = change.per_second();
  const std::string per = rate >= 100   ? fmt::format("{:.0f} a second", rate)
                          : rate >= 0.5 ? fmt::format("{:.1f} a second", rate)
                                        : fmt::format("{:.1f} a minute", rate * 60);
  return fmt::format("{} in {:.1f} s ({})", counted(change.count, noun), change.seconds, per);
}

std::optional<double> upper_median(std::vector<double> values) {
  if (values.empty()) return std::nullopt;
  std::ranges::sort(values);
  return values[values.size() / 2];
}

bool clearly_over(const Change& change, double per_minute) {
  // A whole minute's allowance, or three deviations more than chance would give at the limit.
  const double allowed = per_minute * change.seconds / 60;
  return change.count > 0 &&
         change.count >= std::min(std::max(per_minute, allowed), allowed + 3 * std::sqrt(allowed) + 2);
}

}  // namespace gpuvet::diagnose
