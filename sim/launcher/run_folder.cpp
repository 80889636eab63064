#include "launcher/run_folder.hpp"

#include <sys/stat.h>

#include <system_error>

namespace sim {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void cannot(const std::string& action) {
  throw std::system_error(errno, std::generic_category(), "cannot " + action);
}

std::string wake_pipe_of(const std::string& state) { return state + ".wake"; }

}  // namespace

RunFolder::RunFolder() {
  const fs::path parent = access("/dev/shm", W_OK) == 0 ? "/dev/shm" : fs::temp_directory_path();
  std::string name = parent / "gpuvet-sim-XXXXXX";
  if (!mkdtemp(name.data())) cannot("create " + name);
  path_ = name;
  // The command may change user. Others can enter but not list, so only it knows the name of the writable state.
  fs::permissions(path_, fs::perms::group_exec | fs::perms::others_exec, fs::perm_options::add);
}

RunFolder::~RunFolder() {
  if (shared_) {
    shared_->finished = true;
    shared_->news.ring();
  }
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

Shared& RunFolder::create_state() {
  std::string name = path_ / "state-XXXXXX";
  const int file = mkstemp(name.data());
  if (file < 0 || fchmod(file, 0666) != 0) cannot("create " + name);
  close(file);
  state_ = name;
  fs::resize_file(state_, sizeof(Shared));
  shared_ = map_shared(state_.c_str());
  if (!shared_) cannot("map " + name);
  return *shared_;
}

int RunFolder::create_wake_pipe() const {
  const std::string path = wake_pipe_of(state_);
  if (mkfifo(path.c_str(), 0) != 0 || chmod(path.c_str(), 0666) != 0) cannot("create " + path);
  const int pipe = open(path.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC);
  if (pipe < 0) cannot("open " + path);
  return pipe;
}

void wake_launcher() {
  const char* state = std::getenv(state_variable);
  const int pipe = state ? open(wake_pipe_of(state).c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC) : -1;
  if (pipe < 0) return;
  // If this fails, the launcher still notices at its next tick.
  [[maybe_unused]] const auto written = write(pipe, "", 1);
  close(pipe);
}

}  // namespace sim
