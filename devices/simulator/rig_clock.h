#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>

namespace beadtrack {

/// The time of a simulated or replayed device, in seconds. Any thread may call any function.
class RigClock {
 public:
  /// A paced clock is the wall's. Any other stands still until it is waited for.
  explicit RigClock(bool paced) : paced_(paced) {}

  [[nodiscard]] bool is_paced() const { return paced_; }
  [[nodiscard]] double get_now_s() const;

  /// While a camera runs, it alone advances an unpaced clock.
  void set_camera_running(bool running);
  /// For the camera. False after `timeout`.
  bool wait_for_frame(double scheduled_s, std::chrono::microseconds timeout);
  /// For a stage. False if cancelled or past the deadline. Call `wake` after changing `scheduled_s`.
  bool wait_until(const std::atomic<double>& scheduled_s, const std::stop_token& cancel,
                  std::chrono::steady_clock::time_point deadline);
  void wake();

 private:
  /// The earlier of the deadline and the moment at which a paced clock shows `time_s`.
  [[nodiscard]] std::chrono::steady_clock::time_point get_wall_time(
      double time_s, std::chrono::steady_clock::time_point deadline) const;

  bool paced_;
  std::chrono::steady_clock::time_point origin_ = std::chrono::steady_clock::now();
  std::atomic<double> unpaced_s_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool camera_running_ = false;
};

}  // namespace beadtrack
