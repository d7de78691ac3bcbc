#pragma once

#include <atomic>
#include <thread>

#include "core/bounded_queue.h"
#include "io/recording.h"

namespace beadtrack {

/// Appends records to another sink on a worker thread, and flushes that sink whenever the backlog is empty. After a
/// failure it discards records. Any thread may call any function.
class AsyncSink final : public RecordSink {
 public:
  /// The worker wakes once `batch_bytes` are queued.
  AsyncSink(RecordSink& target, std::size_t backlog_bytes, std::size_t batch_bytes = 1);
  /// Writes the backlog.
  ~AsyncSink() override { queue_.close(); }

  /// Waits while the backlog is full. Throws if a write has failed.
  void append(const Record& record) override;
  /// Never waits or throws, for a caller with an overflow policy of its own.
  void enqueue(Record record);
  /// Whether the backlog is below `backlog_bytes` by the deadline.
  bool wait_for_capacity(Deadline deadline) { return queue_.wait_for_capacity(deadline); }
  /// Empty unless a write has failed.
  [[nodiscard]] std::string get_failure() const { return failed_ ? failure_ : std::string(); }
  /// Writes the backlog, and throws if a write has failed. The target stays open.
  void close() override;

 private:
  void write_records();
  void throw_if_failed() const;

  RecordSink& target_;
  BoundedQueue<Record> queue_;
  std::string failure_;  ///< constant once `failed_` is set
  std::atomic<bool> failed_ = false;
  std::jthread writer_{[this] { write_records(); }};
};

}  // namespace beadtrack
