#include "serve/daemon.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>
#include <filesystem>

#include "model/text.hpp"

namespace gpuvet::serve {
namespace {

std::atomic<bool> stopping = false;
std::atomic<const os::Bell*> main_bell = nullptr;

void stop(int) {
  stopping = true;
  if (const os::Bell* bell = main_bell) bell->ring();
}

}  // namespace

void become_daemon() {
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) std::signal(signal, stop);
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
  // An agent keeps hundreds of sysfs files open, and a hub a connection for each agent.
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = std::max<rlim_t>(files.rlim_cur, std::min<rlim_t>(files.rlim_max, 65536));
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
  // Otherwise each thread keeps for ever as much as it once needed.
  ::mallopt(M_ARENA_MAX, 1);
  ::mallopt(M_MMAP_THRESHOLD, 512 << 10);
  ::mallopt(M_TRIM_THRESHOLD, 1 << 20);
}

bool asked_to_stop(const os::Bell* bell) {
  main_bell = bell;
  if (stopping) main_bell = nullptr;
  return stopping;
}

os::Descriptor claim_folder(const std::string& state, const std::string& name) {
  const std::string folder = state + "/" + name;
  const auto failure = [&](std::string_view why) {
    return std::runtime_error(
        fmt::format("cannot keep state in {}: {}; choose another folder with --state", folder, why));
  };
  std::error_code error;
  if (std::filesystem::create_directories(state, error)) ::chmod(state.c_str(), 0755);
  if (error) throw failure(error.message());
  if (::mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) throw failure(std::strerror(errno));
  os::Descriptor lock(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  struct stat facts{};
  if (!lock || ::fstat(lock.number(), &facts) != 0) throw failure(std::strerror(errno));
  if (facts.st_uid != ::geteuid()) throw failure("it is another user's");
  if (::flock(lock.number(), LOCK_EX | LOCK_NB) != 0) {
    throw failure(errno == EWOULDBLOCK ? fmt::format("another {} is using it", name) : std::strerror(errno));
  }
  ::fchmod(lock.number(), 0700);
  return lock;
}

}  // namespace gpuvet::serve
