#include "devices/simulator/rig_clock.h"

#include <algorithm>
#include <thread>

namespace beadtrack {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

double RigClock::get_now_s() const { return paced_ ? Seconds(Clock::now() - origin_).count() : unpaced_s_.load(); }

Clock::time_point RigClock::get_wall_time(double time_s, Clock::time_point deadline) const {
  const bool sooner = paced_ && Seconds(time_s) < deadline - origin_;
  return sooner ? origin_ + std::chrono::ceil<Clock::duration>(Seconds(time_s)) : deadline;
}

void RigClock::set_camera_running(bool running) {
  const std::lock_guard lock(mutex_);
  camera_running_ = running;
  changed_.notify_all();
}

bool RigClock::wait_for_frame(double scheduled_s, std::chrono::microseconds timeout) {
  if (paced_) {
    std::this_thread::sleep_until(get_wall_time(scheduled_s, Clock::now() + timeout));
    return get_now_s() >= scheduled_s;
  }
  const std::lock_guard lock(mutex_);
  unpaced_s_ = std::max(get_now_s(), scheduled_s);
  changed_.notify_all();
  return true;
}

bool RigClock::wait_until(const std::atomic<double>& scheduled_s, const std::stop_token& cancel,
                          Clock::time_point deadline) {
  const std::stop_callback on_cancel(cancel, [this] { wake(); });
  std::unique_lock lock(mutex_);
  while (get_now_s() < scheduled_s) {
    if (cancel.stop_requested() || Clock::now() >= deadline) {
      return false;
    }
    if (paced_ || camera_running_) {
      changed_.wait_until(lock, get_wall_time(scheduled_s, deadline));
    } else {
      unpaced_s_ = std::max(get_now_s(), scheduled_s.load());
    }
  }
  return true;
}

void RigClock::wake() {
  const std::lock_guard lock(mutex_);
  changed_.notify_all();
}

}  // namespace beadtrack
