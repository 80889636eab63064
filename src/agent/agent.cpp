#include "agent/agent.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>

#include "agent/routes.hpp"
#include "os/time.hpp"

namespace gpuvet::agent {
namespace {

std::atomic<bool> stopping = false;
std::atomic<const os::Bell*> main_bell = nullptr;

void stop(int) {
  stopping = true;
  if (const os::Bell* bell = main_bell) bell->ring();
}

void prepare_process() {
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) std::signal(signal, stop);
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
  // It keeps hundreds of sysfs files open.
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = std::max<rlim_t>(files.rlim_cur, std::min<rlim_t>(files.rlim_max, 65536));
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
  // Otherwise each thread keeps for ever as much as it once needed.
  ::mallopt(M_ARENA_MAX, 1);
  ::mallopt(M_MMAP_THRESHOLD, 512 << 10);
  ::mallopt(M_TRIM_THRESHOLD, 1 << 20);
}

// Makes the private folder, and locks it for as long as the result lives.
os::Descriptor claim_state(const std::string& state) {
  const std::string folder = private_folder_in(state);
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
    throw failure(errno == EWOULDBLOCK ? "another agent is using it" : std::strerror(errno));
  }
  ::fchmod(lock.number(), 0700);
  return lock;
}

std::string token_of(Options& options) {
  constexpr size_t shortest = 16;
  const bool chosen = !options.token_file.empty();
  if (!chosen) options.token_file = private_folder_in(options.state) + "/token";
  const os::Contents contents = os::read_file(options.token_file, 4096);
  std::string_view text = contents.text;
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  std::string token(trim(text));
  if (token.size() >= shortest && std::ranges::all_of(token, [](char c) { return c > ' ' && c < 0x7f; })) return token;
  if (chosen) {
    throw std::runtime_error(
        fmt::format("cannot use the token in {}: {}", options.token_file,
                    contents ? fmt::format("it must be one word of at least {} ASCII characters", shortest)
                             : std::strerror(contents.error)));
  }
  token = http::new_token();
  try {
    os::replace_file(options.token_file, token + '\n', 0600);
  } catch (const std::system_error& error) {
    options.log(fmt::format("{}; the API stays closed", error.what()));  // a full disk must not stop the watch
  }
  return token;
}

}  // namespace

void run(Options options) {
  prepare_process();
  const os::Descriptor lock = claim_state(options.state);
  const std::string token = token_of(options);
  options.listeners.socket = socket_in(options.state);

  Monitor monitor(options);
  const http::Server server(options.listeners,
                            [&](const http::Request& request) { return answer(request, token, options, monitor); });
  options.log(options.listeners.address.empty()
                  ? "serving only " + options.listeners.socket
                  : fmt::format("serving {}; the API's token is in {}", server.url(), options.token_file));
  main_bell = &monitor.bell();
  monitor.start();
  while (!stopping) monitor.bell().rang(monitor.step() - os::now());
  main_bell = nullptr;
  monitor.stop();
}

}  // namespace gpuvet::agent
