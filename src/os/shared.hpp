#pragma once

#include <mutex>

namespace gpuvet::os {

// What one thread tells another.
template <class Value>
class Shared {
 public:
  void set(Value value) {
    const std::lock_guard lock(mutex_);
    std::swap(value_, value);
  }
  Value get() const {
    const std::lock_guard lock(mutex_);
    return value_;
  }

 private:
  mutable std::mutex mutex_;
  Value value_;
};

}  // namespace gpuvet::os
