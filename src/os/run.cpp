#include "os/run.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <boost/algorithm/string/trim.hpp>
#include <filesystem>
#include <mutex>
#include <sstream>

#include "os/child.hpp"
#include "os/interrupt.hpp"
#include "os/time.hpp"

namespace gpuvet::os {
namespace {

constexpr size_t errors_kept = 4096;
constexpr int tick_milliseconds = 20;

struct Pipe {
  Descriptor ours, theirs;

  Pipe() {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
      throw std::system_error(errno, std::generic_category(), "cannot make a pipe");
    }
    ours = Descriptor(ends[0]);
    theirs = Descriptor(ends[1]);
    ::fcntl(ours.number(), F_SETFL, O_NONBLOCK);
  }

  // Whether anything had arrived.
  bool receive(std::string& text) {
    std::array<char, 65536> buffer;
    const ssize_t got = ::read(ours.number(), buffer.data(), buffer.size());
    if (got == 0) ours = Descriptor();
    if (got > 0) text.append(buffer.data(), static_cast<size_t>(got));
    return got > 0;
  }
};

class Running {
 public:
  explicit Running(const Command& command)
      : pid_(spawn(command.arguments, {.descriptors = {command.input, output_.theirs.number(), errors_.theirs.number()},
                                       .session = false,
                                       .environment = command.environment})) {
    output_.theirs = Descriptor();
    errors_.theirs = Descriptor();
  }
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running() {
    if (!status_) abandon(pid_);
  }

  // Its exit is the end, not that of its pipes: ssh can leave those to a connection that persists.
  void advance(Ran& ran) {
    if (int status = 0; !status_ && ::waitpid(pid_, &status, WNOHANG) == pid_) {
      status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
    const bool more_output = output_.receive(ran.output), more_errors = errors_.receive(ran.errors);
    if (ran.errors.size() > errors_kept) ran.errors.erase(0, ran.errors.size() - errors_kept);
    if (more_output || more_errors) return;
    ran.status = status_;
    std::array pipes{pollfd{output_.ours.number(), POLLIN, 0}, pollfd{errors_.ours.number(), POLLIN, 0}};
    if (!status_) ::poll(pipes.data(), pipes.size(), tick_milliseconds);
  }

 private:
  Pipe output_, errors_;
  pid_t pid_;
  std::optional<int> status_;
};

std::string last_line(const std::string& text) {
  const std::string trimmed = boost::trim_right_copy_if(text, boost::is_any_of(" \t\r\n."));
  return trimmed.substr(trimmed.rfind('\n') + 1, 200);
}

}  // namespace

std::string Ran::failure() const {
  if (!status) return stopped;
  const std::string said = last_line(errors);
  return said.empty() ? "it ended with status " + std::to_string(*status) : said;
}

Ran run(const Command& command) {
  stop_if_interrupted();
  const double deadline = now() + command.seconds;
  Ran ran;
  try {
    Running running(command);
    for (running.advance(ran); !ran.status && ran.stopped.empty();) {
      stop_if_interrupted();
      if (now() > deadline) {
        ran.stopped = (std::ostringstream() << "it did not finish in " << command.seconds << " s").str();
      } else if (ran.output.size() > command.most_output) {
        ran.stopped = "it wrote more than " + std::to_string(command.most_output >> 20) + " MiB";
      } else {
        running.advance(ran);
      }
    }
  } catch (const std::system_error& error) {
    ran.stopped = error.what();
  }
  return ran;
}

void run_all(const std::vector<Command>& commands, size_t at_once, const std::function<void(size_t, Ran)>& done) {
  const Interruptible interruptible;
  std::atomic<size_t> next = 0;
  std::mutex reporting;
  const auto work = [&] {
    for (size_t place = next++; place < commands.size(); place = next++) {
      Ran ran = run(commands[place]);
      const std::lock_guard lock(reporting);
      done(place, std::move(ran));
    }
  };
  std::vector<std::future<void>> workers;
  while (workers.size() < std::min(at_once, commands.size())) workers.push_back(std::async(std::launch::async, work));
  for (std::future<void>& worker : workers) worker.get();
}

std::optional<std::string> find_program(const std::string& name, const std::string& root) {
  namespace fs = std::filesystem;
  const std::string forbidden = fs::weakly_canonical(root) / "";
  const char* variable = std::getenv("PATH");
  std::istringstream folders(variable ? variable : "/usr/bin:/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::string program = fs::path(folder) / name;
    std::error_code ignored;
    if (folder.empty() || !fs::is_regular_file(program, ignored) || ::access(program.c_str(), X_OK) != 0) continue;
    if (forbidden == "/" || !fs::canonical(program).string().starts_with(forbidden)) return program;
  }
  return std::nullopt;
}

}  // namespace gpuvet::os
