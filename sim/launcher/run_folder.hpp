// The temporary folder of one run, with its shared state.
#pragma once

#include <filesystem>

#include "state/shared.hpp"

namespace sim {

class RunFolder {
 public:
  RunFolder();
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  ~RunFolder();

  Shared& create_state();
  // Returns a descriptor that becomes readable on `wake_launcher`.
  int create_wake_pipe() const;

  const std::filesystem::path& state() const { return state_; }
  std::filesystem::path root() const { return path_ / "root"; }
  std::filesystem::path scratch() const { return path_ / "next"; }
  std::filesystem::path log() const { return path_ / "kmsg"; }

 private:
  std::filesystem::path path_;
  std::filesystem::path state_;
  Shared* shared_ = nullptr;
};

// From inside a run. A pipe, because the caller may be a user who cannot signal the launcher.
void wake_launcher();

}  // namespace sim
