#pragma once

#include <span>

#include "os/file.hpp"

namespace gpuvet::os {

// Returns when one of them can be read, or after `seconds`.
void wait_for_input(std::span<const int> descriptors, double seconds);

// Wakes a thread that may also be waiting on files. A signal handler may ring it.
class Bell {
 public:
  Bell();

  void ring() const;
  // Whether it has rung since the last call. Waits for that up to `seconds`.
  bool rang(double seconds = 0) const;
  int descriptor() const { return counter_.number(); }

 private:
  Descriptor counter_;
};

// A log, from its start and as it grows: a device such as /dev/kmsg, or a regular file.
class Follower {
 public:
  explicit Follower(const std::string& path);

  // Whole lines, of about `most` bytes at most.
  Contents read(size_t most);
  // Returns when there may be more to read.
  void wait() const;

 private:
  Descriptor file_;
  int error_;
  Descriptor changes_;
  bool at_end_ = false;  // of a regular file, which always counts as readable
  std::string unfinished_;
};

}  // namespace gpuvet::os
