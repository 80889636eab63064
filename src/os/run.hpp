#pragma once

// Runs other people's programs to their end, within limits.

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace gpuvet::os {

struct Command {
  std::vector<std::string> arguments;
  double seconds = 0;
  size_t most_output = size_t{64} << 20;
  int input = -1;           // a descriptor
  bool environment = true;  // without ours, it has none of its secrets
};

struct Ran {
  std::optional<int> status;   // nothing if it could not start or was stopped
  std::string stopped;         // then why
  std::string output, errors;  // of the errors, only the end

  // Why it failed, in its own words where it gave any.
  std::string failure() const;
};

// The program has no terminal. Past a limit it is killed, with its children.
Ran run(const Command& command);
// Calls `done` with each command's place and result as it ends, never twice at once.
void run_all(const std::vector<Command>& commands, size_t at_once, const std::function<void(size_t, Ran)>& done);

// The first program of that name on PATH that is not under `root`, unless that is "/".
std::optional<std::string> find_program(const std::string& name, const std::string& root = "/");

}  // namespace gpuvet::os
