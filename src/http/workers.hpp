#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace gpuvet::http {

// As many threads as there have ever been jobs at once: each costs a stack and a heap of its own.
class Workers {
 public:
  struct Job {
    std::function<void()> work;
    // Called once the thread counts as free, so that a job which this leads to needs no new one.
    std::function<void()> then;
  };

  Workers();
  // Waits for the jobs that have begun, and drops the others.
  ~Workers();

  void run(Job job);

 private:
  void serve();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Job> waiting_;
  size_t unfinished_ = 0;
  bool stopping_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace gpuvet::http
