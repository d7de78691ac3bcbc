#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace beadtrack {

/// `requested`, or for zero the number of cores that this process may use.
int get_thread_count(int requested);

/// Runs the iterations of a loop on the calling thread and on workers, which start with the first loop that needs them.
class ThreadPool {
 public:
  using Body = std::function<void(std::size_t index)>;

  /// The caller counts as one of the threads.
  explicit ThreadPool(int threads) : threads_(threads) {}
  ~ThreadPool();

  /// Calls `body(0)` to `body(count - 1)`. The first exception skips the remaining calls and is rethrown. While the
  /// pool is busy, another caller runs its loop serially.
  void run(std::size_t count, const Body& body);

 private:
  void run_iterations(const Body& body);
  void run_worker();

  int threads_;
  std::mutex caller_mutex_;
  std::mutex mutex_;
  std::condition_variable loop_posted_;
  std::condition_variable workers_idle_;
  const Body* body_ = nullptr;  ///< null while no worker may join the loop
  std::size_t count_ = 0;
  std::atomic<std::size_t> next_index_ = 0;
  std::atomic<std::size_t> generation_ = 0;
  std::atomic<int> active_workers_ = 0;
  std::atomic<bool> stopping_ = false;
  std::exception_ptr failure_;
  std::vector<std::jthread> workers_;
};

/// One loop on a pool of its own; zero `threads` uses every core.
void parallel_for(int count, int threads, const std::function<void(int)>& body);

}  // namespace beadtrack
