#include "os/child.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <system_error>

#include "os/bell.hpp"
#include "os/time.hpp"

namespace gpuvet::os {
namespace {

std::atomic<int> abandoned = 0;

Descriptor new_page() {
  Descriptor page(::memfd_create("gpuvet", MFD_CLOEXEC));
  if (!page || ::ftruncate(page.number(), SharedPage::size) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot make shared memory");
  }
  return page;
}

}  // namespace

pid_t spawn(const std::vector<std::string>& arguments, const Inheritance& inheritance) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  int place = 0;
  for (const int descriptor : inheritance.descriptors) {
    descriptor < 0 ? posix_spawn_file_actions_addopen(&actions, place, "/dev/null", O_RDWR, 0)
                   : posix_spawn_file_actions_adddup2(&actions, descriptor, place);
    ++place;
  }
  for (const std::string& open : Directory("/proc/self/fd").list()) {
    const int number = std::stoi(open);
    if (number >= place) posix_spawn_file_actions_addclose(&actions, number);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  if (!inheritance.session) posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);

  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (const std::string& argument : arguments) argv.push_back(const_cast<char*>(argument.c_str()));
  argv.push_back(nullptr);
  pid_t pid = -1;
  const int error = ::posix_spawnp(&pid, argv[0], &actions, &attributes, argv.data(),
                                   inheritance.environment ? environ : &argv.back());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot run " + arguments[0]);
  return pid;
}

void abandon(pid_t pid) {
  ::kill(::getpgid(pid) == pid ? -pid : pid, SIGKILL);
  ++abandoned;
  const auto reap = [pid](int options) {
    ::waitpid(pid, nullptr, options);
    --abandoned;
  };
  try {
    std::thread(reap, 0).detach();
  } catch (const std::system_error&) {  // destructors call this
    reap(WNOHANG);
  }
}

int still_abandoned() { return abandoned; }

Child::Child(const std::vector<std::string>& arguments, const Descriptor& shared) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot make a socket");
  }
  socket_ = Descriptor(ends[0]);
  const Descriptor theirs(ends[1]);
  Inheritance inheritance{{theirs.number(), theirs.number(), -1}};
  if (shared) inheritance.descriptors.push_back(shared.number());
  pid_ = spawn(arguments, inheritance);
}

Child::~Child() { abandon(pid_); }

size_t Child::open_files() const { return Directory("/proc/" + std::to_string(pid_) + "/fd").list().size(); }

void Child::send(std::string_view text) const { ::send(socket_.number(), text.data(), text.size(), MSG_NOSIGNAL); }

bool Child::receive(std::string& output) const {
  std::array<char, 131072> buffer;
  const ssize_t got = ::recv(socket_.number(), buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (got > 0) output.append(buffer.data(), static_cast<size_t>(got));
  return got > 0 || (got < 0 && (errno == EAGAIN || errno == EINTR));
}

std::optional<std::string> output_of(const std::vector<std::string>& arguments, double deadline, size_t most) {
  try {
    const Child child(arguments);
    std::string output;
    while (child.receive(output)) {
      if (now() > deadline || output.size() > most) return std::nullopt;
      wait_for_input(std::array{child.descriptor()}, deadline - now());
    }
    return output;
  } catch (const std::system_error&) {
    return std::nullopt;
  }
}

SharedPage::SharedPage() : SharedPage(new_page()) {}

SharedPage::SharedPage(Descriptor inherited)
    : descriptor_(std::move(inherited)),
      memory_(::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_.number(), 0)) {
  if (memory_ == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "cannot map shared memory");
}

SharedPage::~SharedPage() { ::munmap(memory_, size); }

}  // namespace gpuvet::os
