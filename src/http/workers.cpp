#include "http/workers.hpp"

#include <system_error>

namespace gpuvet::http {

Workers::Workers() {
  threads_.emplace_back([this] { serve(); });
}

Workers::~Workers() {
  const std::scoped_lock lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
}

void Workers::run(Job job) {
  std::unique_lock lock(mutex_);
  waiting_.push_back(std::move(job));
  const bool all_busy = ++unfinished_ > threads_.size();
  lock.unlock();
  changed_.notify_one();
  try {
    if (all_busy) threads_.emplace_back([this] { serve(); });
  } catch (const std::system_error&) {
    return;  // at the limit on threads, the job waits for one of those there are
  }
}

void Workers::serve() {
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return stopping_ || !waiting_.empty(); });
    if (stopping_) return;
    const Job job = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    job.work();
    lock.lock();
    --unfinished_;
    lock.unlock();
    job.then();
  }
}

}  // namespace gpuvet::http
