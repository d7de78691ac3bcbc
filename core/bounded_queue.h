#pragma once

#include <deque>
#include <limits>
#include <optional>
#include <utility>

#include "core/deadline.h"

namespace beadtrack {

/// A FIFO queue between threads. Each item has a cost, such as its bytes. The producer applies its own overflow policy
/// before it pushes: it waits for capacity, or drops the item.
template <class Item>
class BoundedQueue {
 public:
  /// A waiting consumer wakes only once `batch_cost` is queued, which saves a context switch per small item.
  explicit BoundedQueue(std::size_t capacity = std::numeric_limits<std::size_t>::max(), std::size_t batch_cost = 1)
      : capacity_(capacity), batch_cost_(batch_cost) {}

  /// True once the queue is closed, too.
  bool wait_for_capacity(Deadline deadline) {
    std::unique_lock lock(mutex_);
    return wait_until(not_full_, lock, deadline, [this] { return cost_ < capacity_ || closed_; });
  }

  /// Never waits. A closed queue discards the item.
  void push(Item item, std::size_t cost = 1) {
    std::unique_lock lock(mutex_);
    if (closed_) {
      return;
    }
    items_.emplace_back(std::move(item), cost);
    cost_ += cost;
    const bool batch_complete = cost_ >= batch_cost_;
    lock.unlock();
    if (batch_complete) {
      not_empty_.notify_one();
    }
  }

  /// Waits for a batch until the deadline or until the queue is closed, then returns the oldest item, if any.
  std::optional<Item> pop(Deadline deadline) {
    std::unique_lock lock(mutex_);
    wait_until(not_empty_, lock, deadline, [this] { return cost_ >= batch_cost_ || closed_; });
    if (items_.empty()) {
      return std::nullopt;
    }
    auto [item, cost] = std::move(items_.front());
    items_.pop_front();
    cost_ -= cost;
    lock.unlock();
    not_full_.notify_all();
    return std::move(item);
  }

  /// Ends all waits. The queued items can still be popped.
  void close() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    not_empty_.notify_all();
    not_full_.notify_all();
  }

 private:
  std::size_t capacity_;
  std::size_t batch_cost_;
  std::mutex mutex_;
  std::condition_variable not_empty_;
  std::condition_variable not_full_;
  std::deque<std::pair<Item, std::size_t>> items_;
  std::size_t cost_ = 0;
  bool closed_ = false;
};

}  // namespace beadtrack
