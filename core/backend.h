#pragma once

// What the queue asks of the hardware behind it.

#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/packed_tables.h"
#include "core/queue/joint_fit.h"
#include "core/queued_tracker.h"

namespace beadtrack {

/// What was set when a frame was submitted. Any part may be null.
struct Snapshot {
  std::shared_ptr<const PackedTables> tables;
  std::shared_ptr<const PixelCalibration> calibration;
  std::shared_ptr<const std::vector<float>> radial_weights;  ///< resampled
  std::shared_ptr<const void> uploaded;                      ///< from `Backend::upload`

  /// With pointers into host memory.
  [[nodiscard]] KernelSetup get_host_setup(const MethodSettings& settings) const;
};

/// A frame in the queue. The queue recycles these, so that a running tracker does not allocate.
struct FrameWork {
  Frame frame;
  std::shared_ptr<const Snapshot> snapshot;
  std::vector<Region> regions;
  std::vector<RegionJob> jobs;  ///< one per region, and then those that `joint_fit` repeats
  std::vector<Measurement> measurements;
  JointFit joint_fit;
  std::shared_ptr<std::byte> copy;  ///< holds the pixels of a frame that is not read in place
  std::size_t copy_bytes = 0;
  std::atomic<std::size_t> unmeasured = 0;
  bool done = false;
};

/// Some of one frame's regions.
struct Slice {
  FrameWork* work;
  std::size_t first;
  std::size_t count;

  [[nodiscard]] std::span<const RegionJob> get_jobs() const { return {work->jobs.data() + first, count}; }
  [[nodiscard]] std::span<Measurement> get_measurements() const { return {work->measurements.data() + first, count}; }
  /// Marks every region as `frame_missing`.
  void set_missing() const;
};

/// Slices that share a snapshot.
struct Batch {
  std::vector<Slice> slices;
  std::size_t regions = 0;
  bool alone = false;  ///< nothing else is in progress, so latency matters more than throughput

  [[nodiscard]] const Snapshot& get_snapshot() const { return *slices.front().work->snapshot; }
};

/// Measures one batch at a time: a CPU thread, or a stream of a GPU. The queue gives each lane a thread, but any
/// thread may call it. If a call throws, every lane of that device is retired and the batch goes to another.
class BatchExecutor {
 public:
  BatchExecutor() = default;
  BatchExecutor(const BatchExecutor&) = delete;
  BatchExecutor& operator=(const BatchExecutor&) = delete;
  virtual ~BatchExecutor() = default;

  /// Equal for the lanes of one device, and only for them.
  [[nodiscard]] virtual std::string get_device_name() const = 0;
  /// Begins what runs without the calling thread.
  virtual void start(const Batch& /*batch*/) {}
  /// Returns when the batch's measurements are written.
  virtual void finish(const Batch& batch) = 0;
};

struct BackendTraits {
  std::string description;
  /// A batch is not made smaller than this to share out the work, and is never larger than that.
  std::size_t small_batch_regions = 1;
  std::size_t large_batch_regions = 1;
  /// `Lane::start` sets the work going, and a lone frame takes less time than waking a thread.
  bool asynchronous = false;
  /// How many threads copy one large frame's regions.
  int copy_threads = 1;
};

/// Any thread may call any function. The defaults suit a CPU.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  [[nodiscard]] virtual BackendTraits get_traits() const = 0;
  /// Called once. The lanes do not outlive the backend.
  virtual std::vector<std::unique_ptr<BatchExecutor>> make_executors() = 0;
  /// Whether the lanes can read a frame's memory where it lies; if not, the queue copies the regions. Throws for
  /// device memory that they cannot read.
  [[nodiscard]] virtual bool reads_in_place(const Frame& frame) const;
  /// Copies to the devices what differs from `previous`. A device that fails here fails in its lanes.
  virtual std::shared_ptr<const void> upload(const Snapshot& snapshot, const Snapshot& previous);
  /// As in QueuedTracker.
  virtual std::shared_ptr<std::byte> allocate(std::size_t bytes);
  virtual std::shared_ptr<void> register_memory(std::span<std::byte> memory);
};

}  // namespace beadtrack
