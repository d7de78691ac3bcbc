#include "core/thread_pool.h"

#include <algorithm>
#include <utility>

#ifdef __linux__
#include <sched.h>
#endif

#include "core/spin.h"

namespace beadtrack {
namespace {

/// Bridges the gap between the frames of a backlog.
constexpr std::chrono::microseconds spin_duration{100};

}  // namespace

int get_thread_count(int requested) {
  if (requested > 0) {
    return requested;
  }
#ifdef __linux__
  // Batch schedulers and taskset allow fewer cores than the machine has.
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof(allowed), &allowed) == 0) {
    return CPU_COUNT(&allowed);
  }
#endif
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

ThreadPool::~ThreadPool() {
  const std::scoped_lock lock(mutex_);
  stopping_ = true;
  loop_posted_.notify_all();
}

void ThreadPool::run(std::size_t count, const Body& body) {
  std::unique_lock caller(caller_mutex_, std::defer_lock);
  if (count < 2 || threads_ < 2 || !caller.try_lock()) {
    for (std::size_t index = 0; index < count; ++index) {
      body(index);
    }
    return;
  }
  while (workers_.size() + 1 < std::min<std::size_t>(threads_, count)) {
    workers_.emplace_back([this] { run_worker(); });
  }
  std::unique_lock lock(mutex_);
  body_ = &body;
  count_ = count;
  next_index_ = 0;
  ++generation_;
  lock.unlock();
  loop_posted_.notify_all();
  run_iterations(body);
  spin_until(spin_duration, [this] { return active_workers_ == 0; });
  lock.lock();
  body_ = nullptr;
  workers_idle_.wait(lock, [this] { return active_workers_ == 0; });
  if (failure_) {
    std::rethrow_exception(std::exchange(failure_, nullptr));
  }
}

void ThreadPool::run_iterations(const Body& body) {
  try {
    for (std::size_t index = next_index_++; index < count_; index = next_index_++) {
      body(index);
    }
  } catch (...) {
    next_index_ = count_;
    const std::scoped_lock lock(mutex_);
    failure_ = failure_ ? failure_ : std::current_exception();
  }
}

void ThreadPool::run_worker() {
  for (std::size_t last_generation = 0;;) {
    const auto has_event = [&] { return stopping_ || generation_ != last_generation; };
    spin_until(spin_duration, has_event);
    std::unique_lock lock(mutex_);
    loop_posted_.wait(lock, has_event);
    if (stopping_) {
      return;
    }
    last_generation = generation_;
    if (const Body* body = body_) {
      ++active_workers_;
      lock.unlock();
      run_iterations(*body);
      lock.lock();
      if (--active_workers_ == 0) {
        workers_idle_.notify_one();
      }
    }
  }
}

void parallel_for(int count, int threads, const std::function<void(int)>& body) {
  ThreadPool(get_thread_count(threads)).run(std::max(count, 0), [&](std::size_t index) {
    body(static_cast<int>(index));
  });
}

}  // namespace beadtrack
