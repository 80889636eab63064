#include "collect/nvml/child.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "collect/nvml/queries.hpp"
#include "model/text.hpp"
#include "os/child.hpp"
#include "wire/wire.hpp"

namespace gpuvet::nvml {
namespace {

DriverState driver_state(Status status) {
  switch (status) {
    case Status::success: return DriverState::working;
    case Status::driver_not_loaded: return DriverState::not_loaded;
    case Status::version_mismatch: return DriverState::mismatch;
    case Status::no_permission:
    case Status::operating_system: return DriverState::denied;
    default: return DriverState::failed;
  }
}

class Sweeper {
 public:
  Sweeper(Announcement& announcement, std::vector<std::string> arguments, int output)
      : attach_(!has(arguments, std::string(without_attaching))),
        library_(announcement, std::move(arguments)),
        output_(output) {}

  void sweep() {
    const bool first = !std::exchange(started_, true);
    if (first) {
      const Driver driver = start();
      send({.driver = driver});
      for (int index = 0; index < driver.gpu_count.value_or(0); ++index) {
        if (!library_.skips(index, handle.name)) attach(index);
      }
      send_pairs();
    } else {
      for (Handle& gpu : gpus_) sample(gpu, false);
    }
    os::write_all(output_, "\n");
  }

 private:
  Driver start() {
    if (!library_.error().empty()) return {.state = DriverState::no_library, .error = library_.error()};

    unsigned count = 0;
    Status status =
        attach_ ? library_.call(no_gpu, init) : library_.call(no_gpu, init_with_flags, init_without_attaching);
    if (status == Status::success) status = library_.call(no_gpu, device_count, &count);
    if (status != Status::success) return {.state = driver_state(status), .error = library_.describe(status)};

    Driver driver{
        .state = DriverState::working, .version = text(driver_version), .library_version = text(library_version)};
    driver.gpu_count = static_cast<int>(std::min<size_t>(count, most_gpus));
    if (int cuda = 0; library_.call(no_gpu, cuda_version, &cuda) == Status::success) {
      driver.cuda_version = fmt::format("{}.{}", cuda / 1000, cuda % 1000 / 10);
    }
    if (ConfidentialSettings settings{}; library_.call(no_gpu, confidential_settings, &settings) == Status::success) {
      driver.confidential_compute = settings.feature == 1;
      driver.protected_pcie = settings.multi_gpu_mode == 1;
    }
    return driver;
  }

  std::string text(Function<char*, unsigned> function) {
    std::array<char, 81> buffer{};
    return library_.call(no_gpu, function, buffer.data(), buffer.size() - 1) == Status::success ? buffer.data() : "";
  }

  void attach(int index) {
    Handle gpu(library_, index);
    // Its name goes out first, in case a later call never returns.
    send({.gpus = {gpu.device ? identify(gpu) : Gpu{.index = index, .access = gpu.access}}});
    if (gpu.device) sample(gpus_.emplace_back(gpu), true);
  }

  void sample(Handle& gpu, bool first) {
    Node part;
    Gpu& result = part.gpus.emplace_back(Gpu{.index = gpu.index});
    auto& values = result.signals.samples.emplace_back(sample_gpu(gpu, first));
    sample_fabric(gpu, values, result);
    result.links = sample_links(gpu, values, first);
    gpu.switched = result.links_to_switches() > 0;
    if (first) part.seen.processes = list_processes(gpu, part.processes);
    result.access = gpu.access;
    send(part);
  }

  void send_pairs() {
    Node part;
    for (const Handle& a : gpus_) {
      for (const Handle& b : gpus_) {
        if (a.index < b.index) part.pairs.push_back(query_pair(library_, a, b));
      }
    }
    send(part);
  }

  void send(const Node& part) const { os::write_all(output_, wire::encode<Node>(part) + '\n'); }

  bool attach_, started_ = false;
  Library library_;
  int output_;
  std::vector<Handle> gpus_;
};

}  // namespace

int serve(std::vector<std::string> arguments) {
  ::prctl(PR_SET_NAME, "gpuvet-nvml");
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core{0, 0};
  ::setrlimit(RLIMIT_CORE, &no_core);
  const os::SharedPage page{os::Descriptor(os::Child::shared_descriptor)};
  // NVML's stub, and the real one when it is unhappy, print to standard output.
  const os::Descriptor output(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
  ::dup2(STDERR_FILENO, STDOUT_FILENO);

  Sweeper sweeper(page.as<Announcement>(), std::move(arguments), output.number());
  for (char request = 0; ::read(STDIN_FILENO, &request, 1) == 1;) sweeper.sweep();
  return 0;
}

}  // namespace gpuvet::nvml
