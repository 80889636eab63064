#include "launcher/run.hpp"

#include <fmt/format.h>
#include <linux/capability.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "host/announcer.hpp"
#include "host/render.hpp"
#include "launcher/run_folder.hpp"

namespace sim {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_with_errno(const std::string& action) { fail(action, std::strerror(errno)); }

// Files should move about as often in a fast run's own time, as far as the launcher can keep up.
timespec refresh_interval(int speed) { return to_timespec(std::max(0.025 / speed, 0.0005)); }

bool steps_clock(const Scenario& scenario) {
  const auto has_step = [](const Changes& changes) {
    return std::ranges::any_of(changes.settings, [](const Setting& setting) {
      return setting.part == Part::host && setting.property == Host::Key("clock_step").index;
    });
  };
  return has_step(scenario.changes) || std::ranges::any_of(scenario.faults, has_step, &Fault::changes);
}

void prepend(const char* variable, const std::string& item) {
  const char* rest = std::getenv(variable);
  setenv(variable, (rest && *rest ? item + ":" + rest : item).c_str(), 1);
}

void set_environment(const RunFolder& folder, const Host& host, bool changes_time) {
  const fs::path programs = fs::read_symlink("/proc/self/exe").parent_path();
  setenv("GPUVET_ROOT", folder.root().c_str(), 1);
  setenv(state_variable, folder.state().c_str(), 1);
  prepend("PATH", programs);
  prepend("LD_PRELOAD", programs / "libsim-ethtool.so");
  if (changes_time) prepend("LD_PRELOAD", programs / "libsim-clock.so");
  if (host.is("library")) prepend("LD_LIBRARY_PATH", programs);
  // AddressSanitizer otherwise refuses to start behind a preloaded library.
  prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
}

pid_t start(char** command, const Host& host, const sigset_t& signal_mask, mode_t file_mask) {
  const pid_t child = fork();
  if (child < 0) fail_with_errno("cannot fork");
  if (child > 0) return child;
  sigprocmask(SIG_SETMASK, &signal_mask, nullptr);
  umask(file_mask);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (!host.is("root") && geteuid() == 0) {
    for (const int capability : {CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH}) {
      if (prctl(PR_CAPBSET_DROP, capability) != 0) std::perror("gpuvet-sim: cannot give up root's file access");
    }
  }
  execvp(command[0], command);
  const int error = errno;
  fmt::print(stderr, "gpuvet-sim: cannot run {}: {}\n", command[0], std::strerror(error));
  _exit(error == ENOENT ? 127 : 126);
}

sigset_t watched_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}) sigaddset(&signals, signal);
  return signals;
}

// Sleeps until the timeout, a wake-up or a signal, which it passes on to the child.
void rest(const timespec& timeout, int wake_pipe, int signals, pid_t child) {
  pollfd sources[] = {{wake_pipe, POLLIN, 0}, {signals, POLLIN, 0}};
  if (ppoll(sources, std::size(sources), &timeout, nullptr) <= 0) return;
  for (char bytes[64]; read(wake_pipe, bytes, sizeof bytes) > 0;) continue;
  for (signalfd_siginfo signal{}; read(signals, &signal, sizeof signal) > 0;) {
    // The terminal signals the whole process group, so the command already has those.
    if (signal.ssi_signo != SIGCHLD && signal.ssi_code != SI_KERNEL) kill(child, static_cast<int>(signal.ssi_signo));
  }
}

}  // namespace

int run(Scenario scenario, int speed, char** command) {
  const sigset_t watched = watched_signals();
  sigset_t original_mask;
  sigprocmask(SIG_BLOCK, &watched, &original_mask);
  std::signal(SIGCHLD, SIG_DFL);
  const int signals = signalfd(-1, &watched, SFD_NONBLOCK | SFD_CLOEXEC);
  if (signals < 0) fail_with_errno("cannot watch for signals");
  const mode_t original_file_mask = umask(022);
  // The kernel may lengthen a wait by this slack, which the speed multiplies. The command inherits it.
  if (speed > 1) prctl(PR_SET_TIMERSLACK, 1);
  const bool changes_time = speed > 1 || steps_clock(scenario);

  RunFolder folder;
  Shared& shared = folder.create_state();
  shared.speed = speed;
  const int wake_pipe = folder.create_wake_pipe();
  const std::vector<std::string> earlier_lines = scenario.changes.log;
  Timeline timeline(std::move(scenario), shared);
  const Machine& machine = shared.machine;
  Announcer announcer(shared, folder.log(), earlier_lines);
  announcer.follow(timeline.active_faults(), 0);
  TreeWriter writer(folder.root(), folder.scratch(), folder.log());
  writer.write(render_host(machine, timeline), 0);

  set_environment(folder, machine.host, changes_time);
  shared.started_at = true_seconds();
  const pid_t child = start(command, machine.host, original_mask, original_file_mask);
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    rest(refresh_interval(speed), wake_pipe, signals, child);
    const bool changed = timeline.advance();
    // Before the tree, which takes far longer.
    announcer.follow(timeline.active_faults(), shared.seconds());
    if (changed) {
      writer.write(render_host(machine, timeline), shared.seconds());
      timeline.confirm();
    } else {
      writer.refresh(shared.seconds());
    }
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace sim
