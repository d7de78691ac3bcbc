#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>

namespace beadtrack {

using Deadline = std::chrono::steady_clock::time_point;
inline constexpr Deadline no_deadline = Deadline::max();
/// Has always expired, so a call with it does not wait.
inline constexpr Deadline no_wait{};

inline Deadline make_deadline(std::chrono::steady_clock::duration timeout) {
  return std::chrono::steady_clock::now() + timeout;
}

/// Returns `condition()`, once it holds or at the deadline.
template <class Condition>
bool wait_until(std::condition_variable& signal, std::unique_lock<std::mutex>& lock, Deadline deadline,
                const Condition& condition) {
  if (deadline == no_deadline) {
    signal.wait(lock, condition);
    return true;
  }
  return deadline == no_wait ? condition() : signal.wait_until(lock, deadline, condition);
}

}  // namespace beadtrack
