#include "collect/nvml/child.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <mutex>

#include "collect/nvml/activity.hpp"
#include "collect/nvml/queries.hpp"
#include "model/text.hpp"
#include "os/child.hpp"
#include "os/memory.hpp"
#include "os/time.hpp"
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

// A GPU with its last sample.
struct Attached {
  Handle handle;
  Gpu gpu;
  Activity activity;
  State listed = State::not_seen;
  std::vector<Process> processes;
};

class Sweeper {
 public:
  Sweeper(Announcement& announcement, std::vector<std::string> arguments, int output)
      : attach_(!has(arguments, std::string(without_attaching))),
        announcement_(announcement),
        library_(announcement, std::move(arguments)),
        output_(output) {}

  void sweep(Parts parts) {
    for (auto& seconds : announcement_.spent) seconds = 0;
    const bool first = !std::exchange(started_, true);
    bool rewired = first;
    if (first) {
      for (size_t each = 0; each <= part::settings; ++each) parts.set(each);
      const Driver driver = start();
      send({.driver = driver});
      for (int index = 0; index < driver.gpu_count.value_or(0); ++index) {
        if (!library_.skips(index, handle.name)) attach(index, parts);
      }
    } else {
      for (Attached& gpu : gpus_) rewired = sample(gpu, parts) || rewired;
    }
    if (rewired) send_pairs();
    if (first && parts[part::events] && !gpus_.empty()) subscribe();
    // All at once, to wake the parent once. If a call hangs first, the next child reads these GPUs again.
    samples_.text_message("");
    write(samples_);
    if (first && parts[part::events]) os::shed_start_up();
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

  void attach(int index, Parts parts) {
    Handle handle(library_, index);
    Gpu gpu = handle.device ? identify(handle) : Gpu{.index = index, .access = handle.access};
    send({.gpus = {gpu}});  // its name goes out first, in case a later call never returns
    if (!handle.device) return;
    gpu.signals.samples.resize(1);
    sample(gpus_.emplace_back(Attached{handle, std::move(gpu)}), parts, true);
  }

  // True if a link came or went.
  bool sample(Attached& attached, Parts parts, bool first = false) {
    Handle& handle = attached.handle;
    Gpu& gpu = attached.gpu;
    Sample<Scope::gpu>& values = gpu.signals.samples[0];
    const auto timed = [&](size_t which, auto read) {
      if (!parts[which]) return;
      const double start = os::now();
      read();
      announcement_.spent[which] = announcement_.spent[which] + os::now() - start;
    };
    bool rewired = false;
    timed(part::load, [&] {
      Sample<Scope::gpu> fresh = sample_gpu(handle);
      sample_fabric(handle, fresh, gpu);
      values.overlay(fresh);
    });
    timed(part::settings, [&] { sample_settings(handle, values); });
    timed(part::activity, [&] { attached.activity.measure(library_, handle, values); });
    timed(part::pcie_traffic, [&] { attached.activity.glimpse_pcie(handle, values); });
    timed(part::links, [&] { rewired = sample_links(handle, values["nvlinks"], gpu.links); });
    timed(part::link_counters, [&] { sample_link_counters(handle, gpu.links); });
    if (rewired) describe_links(handle, values["nvswitch_links"], gpu.links);
    if (rewired && !parts[part::settings]) sample_settings(handle, values);  // MIG takes links down by design
    timed(part::processes, [&] {
      attached.processes.clear();
      attached.listed = list_processes(handle, attached.processes);
    });
    gpu.access = handle.access;
    if (first || rewired || parts[part::settings]) {
      send({.seen = {.processes = attached.listed}, .gpus = {gpu}, .processes = attached.processes});
    } else {
      pack_samples(gpu, attached.listed, attached.processes, samples_);
    }
    return rewired;
  }

  void send_pairs() {
    Node piece;
    for (const Attached& a : gpus_) {
      for (const Attached& b : gpus_) {
        const bool switched = a.gpu.links_to_switches() > 0 && b.gpu.links_to_switches() > 0;
        if (a.gpu.index < b.gpu.index) piece.pairs.push_back(query_pair(library_, a.handle, b.handle, switched));
      }
    }
    send(piece);
  }

  void subscribe() {
    EventSet set = nullptr;
    const auto wait = library_.address_of(wait_for_event);
    if (!wait || library_.call(no_gpu, create_event_set, &set) != Status::success) return;
    std::map<Device, PciAddress> addresses;
    for (Attached& each : gpus_) {
      if (each.gpu.pci && each.handle.call(register_events, xid_events, set) == Status::success) {
        addresses[each.handle.device] = *each.gpu.pci;
      }
    }
    if (addresses.empty()) return;
    announcement_.subscribed = true;
    std::thread([this, wait, set, addresses] {
      for (;;) relay_xids(wait, set, addresses);
    }).detach();
  }

  // Sends the next Xid, with those that wait behind it.
  void relay_xids(Status (*wait)(EventSet, EventData*, unsigned), EventSet set,
                  const std::map<Device, PciAddress>& addresses) {
    constexpr unsigned minute = 60'000, unknown_xid = 999, most_at_once = 1000;
    const double asked = os::now();
    std::map<std::pair<Device, int>, uint64_t> counts;
    unsigned taken = 0;
    for (EventData event{}; taken < most_at_once && wait(set, &event, taken == 0 ? minute : 0) == Status::success;
         ++taken) {
      if (addresses.contains(event.device) && event.data < unknown_xid) {
        ++counts[{event.device, static_cast<int>(event.data)}];
      }
    }
    Node piece;
    for (const auto& [xid, count] : counts) {
      piece.events.push_back({.code = xid.second, .device = addresses.at(xid.first), .count = count});
    }
    if (!counts.empty()) send(piece);
    // With a lost GPU the wait fails at once, and in a storm it succeeds at once.
    os::sleep_until(asked + (taken == 0 ? 1 : 0.02));
  }

  void send(const Node& piece) {
    collect::Packer packer;
    packer.text_message(wire::encode(piece));
    write(packer);
  }

  void write(collect::Packer& packer) {
    const std::lock_guard lock(writing_);
    os::write_all(output_, packer.bytes);
    packer.bytes.clear();
  }

  bool attach_, started_ = false;
  Announcement& announcement_;
  Library library_;
  int output_;
  std::mutex writing_;
  std::vector<Attached> gpus_;
  collect::Packer samples_;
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
  for (unsigned char parts = 0; ::read(STDIN_FILENO, &parts, 1) == 1;) sweeper.sweep(parts);
  std::_Exit(0);  // the thread that waits for events still uses the sweeper
}

}  // namespace gpuvet::nvml
