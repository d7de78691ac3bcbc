#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

namespace beadtrack {

struct TaskProgress {
  bool running = false;
  std::string title{};
  std::optional<double> fraction{};  ///< from 0 to 1, if it is known
};

/// One piece of work at a time, on a thread of its own. One thread starts and waits; any may cancel or look.
/// The destructor cancels and waits.
class Task {
 public:
  using Work = std::function<void(Task&)>;
  using OnError = std::function<void(const std::string& cause)>;

  Task() = default;
  ~Task();

  /// Throws if the last work is still running. `on_error` is called on the task's thread.
  void start(std::string title, Work work, OnError on_error);
  void cancel();
  void wait();
  [[nodiscard]] TaskProgress get_progress() const;

  // For the work itself.
  [[nodiscard]] std::stop_token get_stop_token() const;
  /// A total of zero means that it is not known.
  void report(std::string title, std::uint64_t done = 0, std::uint64_t total = 0);
  /// Ends the work, by an exception that is not an error, if it was cancelled.
  void end_if_cancelled() const;

 private:
  mutable std::mutex mutex_;
  TaskProgress progress_;
  std::stop_source stop_;
  std::jthread thread_;
};

}  // namespace beadtrack
