#include "os/confine.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <fstream>
#include <future>

#include "os/file.hpp"
#include "os/temporary.hpp"

// A check in a child ends it, with a line that says which.
#define CHECK(condition) check(condition, #condition)
#define CHECK_DENIED(call) check((call) == -1 && errno == EPERM, #call)

namespace gpuvet::os {
namespace {

using testing::AllOf, testing::ContainsRegex, testing::ExitedWithCode, testing::HasSubstr, testing::KilledBySignal;

constexpr Confinement ample{.memory_bytes = size_t{16} << 30, .cpu_seconds = 60};
constexpr uid_t somebody = 54321;

void check(bool holds, const std::string& what) {
  if (holds) return;
  write_all(STDERR_FILENO, "failed: " + what + "\n");
  ::_exit(1);
}

pid_t start(const std::function<void()>& body) {
  const pid_t child = ::fork();
  if (child != 0) return child;
  try {
    body();
  } catch (const std::exception& error) {
    check(false, error.what());
  }
  ::_exit(0);
}

int status_of(pid_t child) {
  int status = -1;
  ::waitpid(child, &status, 0);
  return status;
}

int confined(const std::function<void()>& body, const Confinement& confinement = ample) {
  return status_of(start([&] {
    confine(confinement);
    body();
  }));
}

void stop_being_root() {
  if (::geteuid() == 0) CHECK(::setresuid(somebody, somebody, somebody) == 0);
}

struct Pipe {
  Descriptor in, out;

  Pipe() {
    std::array<int, 2> ends{};
    EXPECT_EQ(::pipe2(ends.data(), O_CLOEXEC), 0);
    in = Descriptor(ends[0]);
    out = Descriptor(ends[1]);
  }

  // Empty once every writer has gone.
  std::string receive() const {
    pollfd watched{in.number(), POLLIN, 0};
    if (::poll(&watched, 1, 10000) != 1) return "timed out";
    std::array<char, 64> buffer{};
    return {buffer.data(),
            static_cast<size_t>(std::max<ssize_t>(0, ::read(in.number(), buffer.data(), buffer.size())))};
  }
};

// A confined process that does nothing, to be looked at.
class Sleeper {
 public:
  Sleeper()
      : pid_(start([this] {
          confine(ample);
          write_all(ready_.out.number(), "ready");
          ::sleep(60);
        })) {
    EXPECT_EQ(ready_.receive(), "ready");
  }
  ~Sleeper() {
    ::kill(pid_, SIGKILL);
    status_of(pid_);
  }

  std::string read(const std::string& name) const {
    return read_file("/proc/" + std::to_string(pid_) + "/" + name, 65536).text;
  }

 private:
  Pipe ready_;
  pid_t pid_;
};

TEST(Confine, LeavesWhatAReaderNeeds) {
  const Pipe input, output;
  write_all(input.out.number(), "text");
  const auto reader = [&] {
    struct stat about{};
    const Descriptor copy(::dup(input.in.number()));
    CHECK(copy && ::fstat(copy.number(), &about) == 0);
    void* code = ::mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(code != MAP_FAILED);
    write_all(output.out.number(), std::async(std::launch::async, [&] { return input.receive(); }).get());
  };
  EXPECT_EQ(confined(reader), 0);
  EXPECT_EQ(output.receive(), "text");
  EXPECT_PRED1(KilledBySignal(SIGABRT), confined(std::abort));
}

TEST(Confine, TouchesNoFile) {
  const TemporaryFolder folder;
  const std::string file = folder.path("file"), other = folder.path("other");
  std::ofstream(file) << "text";
  // So that only the confinement is in the way.
  std::filesystem::permissions(folder.path("."), std::filesystem::perms::all);
  std::filesystem::permissions(file, std::filesystem::perms::all);
  const Descriptor opened(::open(file.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  const auto attempts = [&] {
    CHECK_DENIED(::open(file.c_str(), O_RDONLY));
    CHECK_DENIED(::creat(other.c_str(), 0600));
    CHECK_DENIED(::mkdir(other.c_str(), 0700));
    CHECK_DENIED(::rename(file.c_str(), other.c_str()));
    CHECK_DENIED(::unlink(file.c_str()));
    CHECK_DENIED(::ftruncate(opened.number(), 0));
    CHECK(::write(opened.number(), "more", 4) == -1 && errno == EFBIG);
  };
  EXPECT_EQ(confined(attempts), 0);
  EXPECT_EQ(read_file(file, 100).text, "text");
}

TEST(Confine, MakesNoConnection) {
  const Descriptor listener(::socket(AF_INET, SOCK_STREAM, 0)), inherited(::socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in loopback{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* address = reinterpret_cast<sockaddr*>(&loopback);
  socklen_t size = sizeof loopback;
  if (!listener || !inherited) FAIL() << "cannot make sockets";
  ASSERT_EQ(::bind(listener.number(), address, size), 0);
  ASSERT_EQ(::listen(listener.number(), 1), 0);
  ASSERT_EQ(::getsockname(listener.number(), address, &size), 0);
  const auto attempts = [&] {
    CHECK_DENIED(::socket(AF_INET, SOCK_STREAM, 0));
    CHECK_DENIED(::socket(AF_UNIX, SOCK_STREAM, 0));
    CHECK_DENIED(::connect(inherited.number(), address, size));
  };
  EXPECT_EQ(confined(attempts), 0);
}

TEST(Confine, StartsNoProcess) {
  const auto attempts = [] {
    CHECK_DENIED(::fork());
    CHECK(::syscall(SYS_clone3, nullptr, 0) == -1 && errno == ENOSYS);
    CHECK_DENIED(::execl("/bin/false", "false", nullptr));
  };
  EXPECT_EQ(confined(attempts), 0);
}

// Both are the same user, and not root, so only the filter is in the way.
TEST(Confine, ReachesNoOtherProcessEvenWhenNotRoot) {
  const auto as_parent = [] {
    stop_being_root();
    const pid_t parent = ::getpid();
    const Pipe pipe;
    const auto attempts = [&] {
      CHECK_DENIED(::kill(parent, 0));
      CHECK_DENIED(::syscall(SYS_tgkill, parent, parent, 0));
      CHECK_DENIED(::fcntl(pipe.in.number(), F_SETOWN, parent));
      CHECK_DENIED(::ptrace(PTRACE_SEIZE, parent, nullptr, nullptr));
      CHECK_DENIED(::syscall(SYS_process_vm_readv, parent, nullptr, 0L, nullptr, 0L, 0L));
    };
    CHECK(confined(attempts) == 0);
  };
  EXPECT_EQ(status_of(start(as_parent)), 0);
}

TEST(Confine, HasNoPrivilege) {
  const Sleeper sleeper;
  EXPECT_THAT(sleeper.read("status"), AllOf(HasSubstr("NoNewPrivs:\t1"), HasSubstr("CapPrm:\t0000000000000000")));
  EXPECT_THAT(sleeper.read("limits"), ContainsRegex("Max core file size +0 +0 "));
  if (::geteuid() != 0) return;
  EXPECT_THAT(sleeper.read("status"), AllOf(ContainsRegex("Uid:(\t65534){4}"), ContainsRegex("Gid:(\t65534){4}"),
                                            ContainsRegex("Groups:\\s*\n")));
}

TEST(Confine, LimitsMemory) {
  if (is_sanitized) GTEST_SKIP() << "ASan needs its address space";
  const auto attempts = [] {
    const auto map = [](size_t size) { return ::mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); };
    CHECK(map(ample.memory_bytes / 100) != MAP_FAILED);
    CHECK(map(ample.memory_bytes) == MAP_FAILED);
  };
  EXPECT_EQ(confined(attempts), 0);
}

TEST(Confine, LimitsCpuTime) {
  const auto spin = [] {
    for (const std::time_t end = std::time(nullptr) + 60; std::time(nullptr) < end;) continue;
  };
  EXPECT_PRED1(KilledBySignal(SIGXCPU), confined(spin, {.memory_bytes = ample.memory_bytes, .cpu_seconds = 1}));
}

TEST(Confine, DiesWithItsParent) {
  Pipe alive;
  const auto as_parent = [] {
    const Sleeper sleeper;
    ::_exit(0);
  };
  EXPECT_PRED1(ExitedWithCode(0), status_of(start(as_parent)));
  alive.out = Descriptor();
  EXPECT_EQ(alive.receive(), "");
}

TEST(Confine, IsFinalAndThrowsWhenItFails) {
  const auto attempts = [] {
    const rlimit lower{0, 0};
    CHECK_DENIED(::setrlimit(RLIMIT_CORE, &lower));
    CHECK_DENIED(::prctl(PR_SET_PDEATHSIG, 0L));
    try {
      confine(ample);
    } catch (const std::system_error&) {
      ::_exit(7);
    }
  };
  EXPECT_PRED1(ExitedWithCode(7), confined(attempts));
}

}  // namespace
}  // namespace gpuvet::os
