#include "os/confine.hpp"

#include <fcntl.h>
#include <grp.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <ctime>
#include <string>
#include <system_error>
#include <vector>

namespace gpuvet::os {
namespace {

#if defined(__x86_64__)
constexpr uint32_t architecture = AUDIT_ARCH_X86_64;
#elif defined(__aarch64__) && defined(__AARCH64EL__)
constexpr uint32_t architecture = AUDIT_ARCH_AARCH64;
#else
#error "The filter of system calls is written for x86-64 and arm64"
#endif

constexpr uid_t nobody = 65534;

void require(bool succeeded, const char* step) {
  if (succeeded) return;
  const int error = errno;
  throw std::system_error(error, std::generic_category(), std::string("cannot ") + step);
}

void lower_limit(int resource, rlim_t soft, rlim_t hard) {
  rlimit limit{};
  require(::getrlimit(resource, &limit) == 0, "read a limit");
  limit = {std::min(soft, limit.rlim_max), std::min(hard, limit.rlim_max)};
  require(::setrlimit(resource, &limit) == 0, "set a limit");
}

void limit_resources(const Confinement& confinement) {
  // ASan reserves terabytes.
  if (!is_sanitized) {
    ::mallopt(M_ARENA_MAX, 1);  // or each thread's heap would reserve 64 MiB of the limit
    lower_limit(RLIMIT_AS, confinement.memory_bytes, confinement.memory_bytes);
  }
  // SIGXCPU tells the parent why it ended. If that is caught, SIGKILL follows.
  lower_limit(RLIMIT_CPU, confinement.cpu_seconds, rlim_t{confinement.cpu_seconds} + 1);
  lower_limit(RLIMIT_CORE, 0, 0);
  lower_limit(RLIMIT_FSIZE, 0, 0);
  std::signal(SIGXFSZ, SIG_IGN);  // standard error may be a file, and a warning must not be fatal
}

void drop_privileges() {
  if (::getuid() == 0 || ::geteuid() == 0) {
    require(::setgroups(0, nullptr) == 0 && ::setresgid(nobody, nobody, nobody) == 0 &&
                ::setresuid(nobody, nobody, nobody) == 0,
            "become the user nobody");
  }
  // A service can have capabilities without being root.
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
  require(::syscall(SYS_capset, &header, none.data()) == 0, "drop capabilities");
  require(::prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0, "give up new privileges");
  // The limit on core files does not hold where they are piped to a program.
  require(::prctl(PR_SET_DUMPABLE, 0L) == 0, "turn off core files");
}

void die_with(pid_t parent) {
  require(::prctl(PR_SET_PDEATHSIG, long{SIGKILL}) == 0, "follow the parent");
  if (::getppid() != parent) throw std::system_error(ESRCH, std::generic_category(), "the parent has ended");
}

// A seccomp program. The first rule that matches a call decides it.
class Filter {
 public:
  // Of the low 32 bits of an argument, which are all that the kernel reads of those that are tested here.
  struct Argument {
    uint32_t index, value, mask = UINT32_MAX;
  };

  Filter() {
    // In another architecture's convention the same numbers mean other calls.
    program_ = {load(offsetof(seccomp_data, arch)), {BPF_JMP | BPF_JEQ | BPF_K, 1, 0, architecture}, failure(EPERM)};
  }

  void allow(std::initializer_list<uint32_t> calls) {
    for (const uint32_t call : calls) add(call, {success});
  }
  void allow_if(uint32_t call, Argument argument) {
    add(call, {load(offsetof(seccomp_data, args) + argument.index * sizeof(uint64_t)),
               {BPF_ALU | BPF_AND | BPF_K, 0, 0, argument.mask},
               skip_unless(argument.value, 1),
               success});
  }
  void fail(uint32_t call, uint32_t error) { add(call, {failure(error)}); }

  // On every thread. Calls without a rule fail.
  void install() {
    program_.push_back(failure(EPERM));
    const sock_fprog program{static_cast<unsigned short>(program_.size()), program_.data()};
    require(::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) == 0,
            "filter system calls");
  }

 private:
  static constexpr sock_filter success{BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW};
  static sock_filter failure(uint32_t error) { return {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | error}; }
  static sock_filter load(size_t offset) { return {BPF_LD | BPF_W | BPF_ABS, 0, 0, static_cast<uint32_t>(offset)}; }
  static sock_filter skip_unless(uint32_t value, size_t steps) {
    return {BPF_JMP | BPF_JEQ | BPF_K, 0, static_cast<uint8_t>(steps), value};
  }

  void add(uint32_t call, std::initializer_list<sock_filter> steps) {
    program_.push_back(load(offsetof(seccomp_data, nr)));
    program_.push_back(skip_unless(call, steps.size()));
    program_.insert(program_.end(), steps);
  }

  std::vector<sock_filter> program_;
};

void allow_open_descriptors(Filter& filter) {
  filter.allow({SYS_read, SYS_readv, SYS_pread64, SYS_write, SYS_writev, SYS_lseek, SYS_close, SYS_dup, SYS_fstat});
  filter.allow({SYS_ppoll});
#ifdef SYS_poll
  filter.allow({SYS_poll});
#endif
  // This is glibc's fstat. A filter cannot see that the path is empty, so it can also tell a file's size and times.
  filter.allow_if(SYS_newfstatat, {.index = 3, .value = AT_EMPTY_PATH});
  // Not F_SETOWN, which aims a signal at another process.
  for (const uint32_t command : {F_GETFD, F_SETFD, F_GETFL, F_DUPFD_CLOEXEC}) {
    filter.allow_if(SYS_fcntl, {.index = 1, .value = command});
  }
  // UBSan tests whether memory is readable by writing it to a pipe.
  if (is_sanitized) filter.allow({SYS_pipe2});
}

void allow_threads(Filter& filter) {
  filter.allow(
      {SYS_futex, SYS_set_robust_list, SYS_rseq, SYS_sched_yield, SYS_sched_getaffinity, SYS_gettid, SYS_exit});
  constexpr uint32_t thread = CLONE_THREAD | CLONE_VM | CLONE_SIGHAND;
  constexpr uint32_t optional =
      CLONE_FS | CLONE_FILES | CLONE_SYSVSEM | CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID;
  filter.allow_if(SYS_clone, {.index = 0, .value = thread, .mask = ~optional});
  // Its flags are behind a pointer, where a filter cannot look. On this error glibc turns to clone.
  filter.fail(SYS_clone3, ENOSYS);
}

void filter_system_calls() {
  Filter filter;
  allow_open_descriptors(filter);
  allow_threads(filter);
  // Executable memory is allowed, for PCRE2's JIT.
  filter.allow({SYS_brk, SYS_mmap, SYS_mremap, SYS_munmap, SYS_mprotect, SYS_madvise});
  filter.allow({SYS_clock_gettime, SYS_gettimeofday, SYS_clock_nanosleep, SYS_nanosleep, SYS_restart_syscall});
  filter.allow({SYS_getpid, SYS_getuid, SYS_geteuid, SYS_getrandom, SYS_exit_group});
  filter.allow({SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sigaltstack});
  filter.allow_if(SYS_tgkill, {.index = 0, .value = static_cast<uint32_t>(::getpid())});  // for abort
  filter.install();
}

}  // namespace

void confine(const Confinement& confinement) {
  const pid_t parent = ::getppid();
  ::tzset();  // while the time zone's file can be read
  limit_resources(confinement);
  drop_privileges();
  die_with(parent);  // only now, since a change of user undoes it
  filter_system_calls();
}

}  // namespace gpuvet::os
