#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "core/backend.h"

namespace beadtrack {

using BackendFactory = std::function<std::unique_ptr<Backend>()>;

/// Hands regions to whichever lane is free, in batches that grow with the backlog, and moves them elsewhere when a
/// device fails. Any thread may call any function.
class Dispatcher {
 public:
  /// Receives the frames that a batch completed, whose owners are released. No lock is held meanwhile.
  using DoneHandler = std::function<void(std::span<FrameWork* const>)>;

  /// `fallback` may be null. It is called when the last device has failed.
  Dispatcher(std::unique_ptr<Backend> backend, BackendFactory fallback, DoneHandler on_done,
             std::vector<std::string> notices);
  /// Waits for the batches in progress and drops the rest.
  ~Dispatcher();

  /// The one in use. The reference stays valid when the fallback takes over.
  [[nodiscard]] Backend& get_backend() const { return *active_; }
  [[nodiscard]] bool is_asynchronous() const { return asynchronous_; }
  /// `work` has at least one job. On an idle asynchronous backend, the calling thread starts it.
  void add(FrameWork& work);
  /// Completes a batch that `add` started, unless the lane's thread has woken and taken it.
  void assist_dispatch();
  /// Throws once nothing is left to track with. The frames in hand then come back as missing.
  void throw_if_failed() const;
  std::vector<std::string> take_notices();

 private:
  enum class State : std::uint8_t {
    idle,
    called,   ///< its thread is being woken for pending work
    busy,     ///< some thread is working with it
    started,  ///< its batch is running, and waits for a thread to finish it
  };
  /// An executor, its thread and its batch.
  struct Worker {
    std::unique_ptr<BatchExecutor> executor;
    State state = State::idle;
    bool retired = false;
    Batch batch;
    std::vector<FrameWork*> completed;
    std::condition_variable wake;
    std::thread thread;
  };
  using Lock = std::unique_lock<std::mutex>;

  // `stop`, `serve`, `report` and `start_next_pass` are called without the lock. Those that are given it release it for
  // a while.
  void adopt(std::unique_ptr<Backend> backend);
  void stop();
  void serve(Worker& worker);
  [[nodiscard]] Worker* wake_idle_worker();
  void take_batch(Worker& worker);
  /// Called with the lock released. If the step throws, this takes the lock, retires the device and returns false.
  bool try_step(void (BatchExecutor::*step)(const Batch&), Worker& worker, Lock& lock);
  void finish_batch(Worker& worker, Lock& lock);
  void report(std::span<const Slice> slices, std::vector<FrameWork*>& completed);
  /// False if the frame's results are final.
  bool start_next_pass(FrameWork& work);
  void release(Worker& worker);
  void retire_device(Worker& worker, std::string_view cause, Lock& lock);
  void fail_pending_frames(Lock& lock);

  BackendFactory fallback_;
  DoneHandler on_done_;
  std::vector<std::unique_ptr<Backend>> backends_;
  std::atomic<Backend*> active_ = nullptr;
  std::atomic<bool> asynchronous_ = false;
  std::atomic<bool> failed_ = false;

  mutable std::mutex mutex_;
  BackendTraits traits_;
  std::list<Worker> workers_;
  std::size_t active_workers_ = 0;  ///< not retired
  std::size_t busy_workers_ = 0;
  std::deque<Slice> pending_;
  std::size_t pending_regions_ = 0;
  std::vector<std::string> notices_;
  std::string failure_;
  bool stopping_ = false;
};

}  // namespace beadtrack
