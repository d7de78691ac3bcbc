#pragma once

#include "core/queue/dispatcher.h"
#include "core/thread_pool.h"

namespace beadtrack {

/// The QueuedTracker behind every backend: it bounds the queue and keeps the order.
class TrackerQueue final : public QueuedTracker {
 public:
  /// `fallback` may be null. It takes over when the backend's last device has failed.
  TrackerQueue(TrackerSettings settings, std::unique_ptr<Backend> backend, BackendFactory fallback,
               std::vector<std::string> notices = {});

  bool submit(const Frame& frame, std::span<const Region> regions) override;
  std::size_t fetch(std::span<Result> results, std::chrono::microseconds timeout) override;
  void flush() override;
  [[nodiscard]] TrackerCounters counters() const override;

  void set_tables(const LookupTables* tables) override;
  void set_calibration(std::shared_ptr<const PixelCalibration> calibration) override;
  void set_radial_weights(std::span<const float> weights) override;

  std::shared_ptr<std::byte> allocate_frame(std::size_t bytes) override;
  std::shared_ptr<void> register_memory(std::span<std::byte> memory) override;

  [[nodiscard]] std::string description() const override;
  std::vector<std::string> take_notices() override;

 private:
  using Lock = std::unique_lock<std::mutex>;

  [[nodiscard]] std::shared_ptr<const Snapshot> snapshot() const;
  /// Publishes a copy of the snapshot, after `change(copy)`. One setter runs at a time.
  template <class Change>
  void replace(const Change& change);
  [[nodiscard]] std::shared_ptr<const std::vector<float>> weights_in_force() const;
  /// Null if the queue is full and refuses.
  FrameWork* reserve();
  /// Needs the lock.
  void recycle(FrameWork* work);
  void mark_done(std::span<FrameWork* const> frames);
  /// Without sleeping, and only where that is quicker: for more than `frames` frames to be ready.
  void await_briefly(std::uint64_t frames, std::chrono::microseconds limit);
  std::size_t take_ready(std::span<Result> results);
  void watch_gain_map(std::span<const Measurement> measurements);

  TrackerSettings settings_;

  std::mutex replace_mutex_;  ///< one setter at a time; guards the next two
  std::vector<float> user_weights_;
  float min_radius_px_ = 0;
  std::mutex take_mutex_;  ///< one `take_ready` at a time; guards the next two
  std::vector<FrameWork*> taking_;
  std::size_t taken_of_first_ = 0;
  std::atomic<bool> gain_map_watched_ = false;
  std::atomic<bool> gain_map_stale_ = false;  ///< and not reported yet

  mutable std::mutex mutex_;
  std::condition_variable slot_available_;
  std::condition_variable has_results_;
  std::shared_ptr<const Snapshot> snapshot_ = std::make_shared<Snapshot>();
  std::deque<FrameWork> store_;
  std::vector<FrameWork*> free_list_;
  std::deque<FrameWork*> queue_;  ///< in the order of submission
  // Counts of the frames that ever entered `queue_`, were ready with all before them, and left.
  std::atomic<std::uint64_t> entered_ = 0;
  std::atomic<std::uint64_t> ready_ = 0;
  std::atomic<std::uint64_t> left_ = 0;
  TrackerCounters counters_;

  ThreadPool copiers_;
  Dispatcher dispatcher_;  ///< last, because its threads use the rest
};

}  // namespace beadtrack
