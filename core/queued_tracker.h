#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/calibration.h"
#include "core/image.h"
#include "core/lookup_table.h"
#include "core/result.h"
#include "core/settings.h"

namespace beadtrack {

/// A square of `roi_px` pixels in the full frame. It may stick out of the frame.
struct Region {
  std::int32_t bead = 0;
  std::int32_t left = 0;
  std::int32_t top = 0;
};

/// Each centred on its bead. Throws if a bead is in no frame.
std::vector<Region> regions_around(std::span<const Bead> beads, int roi_px);

struct Frame {
  /// Null pixels stand for a frame that never arrived: its regions come back as `frame_missing`.
  ImageView image;
  std::uint64_t number = 0;
  double time_s = 0;
  /// Where the image's first pixel lies in the full frame.
  int left = 0;
  int top = 0;
  /// With an owner, the pixels are read in place and must not change until the tracker releases it, which it does
  /// before the frame's results can be fetched. Without one, `submit` copies the regions.
  std::shared_ptr<const void> owner;
  /// The CUDA device that holds the pixels, or -1 for the host. Such a frame needs an owner.
  int device = -1;
};

struct TrackerCounters {
  std::uint64_t frames_accepted = 0;
  std::uint64_t frames_refused = 0;  ///< because the queue was full
  std::uint64_t frames_fetched = 0;
  std::uint64_t regions_accepted = 0;
  std::uint64_t regions_fetched = 0;

  [[nodiscard]] std::uint64_t queue_length() const { return frames_accepted - frames_fetched; }
};

/// Frames go in; one Result per region comes out, in the order of submission. Any thread may call any function.
/// engine/make_tracker.h makes one.
class QueuedTracker {
 public:
  QueuedTracker() = default;
  QueuedTracker(const QueuedTracker&) = delete;
  QueuedTracker& operator=(const QueuedTracker&) = delete;
  /// Drops what has not been fetched.
  virtual ~QueuedTracker() = default;

  /// When the queue is full this waits for another thread to fetch, or counts the frame and returns false, as
  /// `TrackerSettings::when_full` says.
  virtual bool submit(const Frame& frame, std::span<const Region> regions) = 0;
  /// An image that is one bead's region, with its corner at (frame.left, frame.top).
  bool submit_region(const Frame& frame, std::int32_t bead) {
    const Region region{bead, frame.left, frame.top};
    return submit(frame, {&region, 1});
  }

  /// Waits up to `timeout` for the next result, then fills `results` with those that are ready. Returns how many.
  virtual std::size_t fetch(std::span<Result> results, std::chrono::microseconds timeout) = 0;
  /// Waits until the results of everything submitted so far are ready to fetch.
  virtual void flush() = 0;
  [[nodiscard]] virtual TrackerCounters counters() const = 0;

  // Each of these applies to the frames submitted after it returns. Null, or empty, removes the setting.
  virtual void set_tables(const LookupTables* tables) = 0;
  virtual void set_calibration(std::shared_ptr<const PixelCalibration> calibration) = 0;
  /// Evenly spaced from the bead's centre to half the region.
  virtual void set_radial_weights(std::span<const float> weights) = 0;

  /// Memory that the backend reads fastest: pinned, for a GPU. It may outlive the tracker.
  virtual std::shared_ptr<std::byte> allocate_frame(std::size_t bytes) = 0;
  /// Makes the caller's memory as fast, for as long as the returned handle lives.
  virtual std::shared_ptr<void> register_memory(std::span<std::byte> memory) = 0;

  /// What does the work, such as "cpu (AVX2, 16 threads)".
  [[nodiscard]] virtual std::string description() const = 0;
  /// Messages for the user since the last call, such as a GPU that failed.
  virtual std::vector<std::string> take_notices() = 0;
};

/// Waits until `results` is full; that many must have been submitted.
/// `while_waiting` is called every 0.1 s or sooner.
void fetch_all(QueuedTracker& tracker, std::span<Result> results, const std::function<void()>& while_waiting = {});

}  // namespace beadtrack
