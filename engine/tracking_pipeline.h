#pragma once

#include <deque>
#include <exception>

#include "core/deadline.h"
#include "engine/follow/region_planner.h"
#include "engine/pipeline/neighbour_regions.h"
#include "io/recording.h"

namespace beadtrack {

/// What determines the results, besides the frames and the TrackerSettings.
struct TrackingSetup {
  std::vector<Bead> beads{};
  std::shared_ptr<const LookupTables> tables{};
  CalibrationRecord calibration{};  ///< if null, that of the tables applies
  std::vector<float> radial_weights{};
  FrameStages stages{};
  bool follow = true;              ///< whether the regions move with their beads
  bool beads_from_tables = false;  ///< whether the beads' positions are those in the focus stack

  /// `calibration`, or else that with which the tables were built.
  [[nodiscard]] CalibrationRecord choose_calibration() const;
};

/// A frame on its way into the pipeline. The spans are needed only during `submit_frame`.
struct SourceFrame {
  /// The pipeline sets `shift`, and sets `status` to `tracked` if there are pixels.
  FrameInfo info{};
  ImageView image{};  ///< null pixels stand for a missing frame
  /// As in Frame.
  std::shared_ptr<const void> owner{};
  int left = 0;
  int top = 0;
  /// The image's pixels, without row padding, if pixel repair may overwrite them. Otherwise it works on a copy.
  std::byte* writable_pixels = nullptr;
  /// Regions to track instead of the beads' own. Such a frame is not aligned and does not affect following.
  std::span<const Region> regions{};
  /// `regions` are those that following once chose for the beads, so the identity check applies.
  bool regions_were_followed = false;
  std::span<const double> columns{};  ///< for the FrameRecord
  bool save_pixels = false;           ///< whether a PixelRecord precedes the FrameRecord
};

/// Frames flow through alignment, region planning, pixel repair, the tracker and the identity check to a sink. Every
/// front end tracks through this class, and supplies the threads and the overflow policy.
///
/// One thread at a time may call `submit_frame`, a setter or `get_setup`. Any thread may call the other functions. The
/// sink receives a FrameRecord for each frame and a record for each change of the setup, in order, from one thread at
/// a time. If the sink or the tracker throws, so does every later call that waits.
class TrackingPipeline {
 public:
  enum class Delivery : bool {
    by_any_waiter,     ///< a thread that waits delivers results meanwhile, so one thread can drive the pipeline
    by_deliver_calls,  ///< only `deliver_results` does, so the sink's frames arrive on a thread of the caller's choice
  };

  /// At most `settings.queue_capacity_frames` frames are in flight, and when following `RegionFollower::lag_frames`.
  TrackingPipeline(TrackerSettings settings, TrackingSetup setup, RecordSink& sink,
                   Delivery delivery = Delivery::by_any_waiter);

  /// False if too many frames are still in flight at the deadline. A frame that is rejected, by that or by an
  /// exception, leaves the pipeline usable.
  bool submit_frame(const SourceFrame& source, Deadline deadline = no_deadline);
  /// Waits for the next frame's results, and delivers those that are ready. False if there are none by the deadline.
  bool deliver_results(Deadline deadline = no_deadline);
  /// Whether the first `frame_count` frames have been delivered by the deadline.
  bool wait_for_frames(std::uint64_t frame_count, Deadline deadline);
  /// Waits until every frame submitted so far is delivered.
  void flush_frames() { wait_for_frames(submitted_count_, no_deadline); }
  /// Makes every call that waits throw, now and later.
  void cancel();

  // Each setter flushes, and applies to the frames that follow.
  /// Beads that are unchanged keep their following; see RegionPlanner::set_beads.
  void set_beads(std::vector<Bead> beads);
  /// The tables bring their calibration, unless `set_calibration` has given one.
  void set_tables(std::shared_ptr<const LookupTables> tables);
  void set_calibration(CalibrationRecord calibration);
  void set_radial_weights(std::vector<float> weights);
  void set_stages(FrameStages stages);
  /// The next frame comes after `count` that are deliberately skipped, and the current regions gave `ahead` for it.
  void skip_frames(std::span<const Result> ahead, std::uint64_t count);

  /// With the beads where they were last measured.
  [[nodiscard]] TrackingSetup get_setup() const;
  /// The records that begin a recording.
  [[nodiscard]] std::vector<Record> get_setup_records() const;
  /// The beads' regions in the last frame; valid until the next frame or setter.
  [[nodiscard]] std::span<const Region> get_regions() const { return planner_.get_regions(); }
  [[nodiscard]] std::uint64_t get_submitted_count() const { return submitted_count_; }
  /// For its memory, description and notices.
  [[nodiscard]] QueuedTracker& get_tracker() const { return *tracker_; }

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct PendingFrame {
    FrameRecord record;  ///< without results, unless the frame is missing
    std::size_t result_count = 0;
    std::size_t neighbour_count = 0;  ///< the last of those results, which the sink does not get
    bool followed = false;
    std::optional<PixelRecord> pixels{};
  };

  void track_frame(const SourceFrame& source, Frame frame, PendingFrame& pending);
  void repair_pixels(const SourceFrame& source, std::span<const Region> regions, Frame& frame);
  template <class Condition>
  bool wait(Lock& lock, Deadline deadline, bool may_deliver, const Condition& condition);
  /// Releases the lock meanwhile. False if the oldest frame is not ready by the deadline.
  bool deliver_ready_frames(Lock& lock, Deadline deadline);
  void deliver_frame(PendingFrame& pending, std::span<const Result> results);
  [[nodiscard]] ProcessingRecord get_processing_record() const;

  TrackerSettings settings_;
  TrackingSetup setup_;  ///< but for the beads, which are the planner's
  RecordSink& sink_;
  bool waiters_deliver_;
  bool has_own_calibration_;
  RegionPlanner planner_;
  NeighbourRegions neighbour_regions_;
  Image repaired_;  ///< valid only around the last frame's regions

  // For the delivering thread.
  Record frame_record_{FrameRecord{}};
  std::vector<PendingFrame*> batch_;
  std::vector<Result> fetched_;

  std::mutex mutex_;  ///< guards the rest
  std::condition_variable changed_;
  std::deque<PendingFrame> pending_;
  int followed_count_ = 0;  ///< of `pending_`
  std::atomic<std::uint64_t> submitted_count_ = 0;
  std::atomic<std::uint64_t> delivered_count_ = 0;
  bool delivering_ = false;
  std::exception_ptr failure_;

  std::unique_ptr<QueuedTracker> tracker_;
};

/// Throws unless the calibration, if there is one, has the size of the frames.
void require_matching_size(const CalibrationRecord& calibration, const ImageFormat& frames);

}  // namespace beadtrack
