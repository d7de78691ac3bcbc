#pragma once

#include <chrono>
#include <thread>

namespace beadtrack {

/// Waits for at most `limit` without sleeping, for events that are expected sooner than a sleeping thread would wake.
template <class Condition>
void spin_until(std::chrono::microseconds limit, const Condition& condition) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (!condition() && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::yield();
  }
}

}  // namespace beadtrack
