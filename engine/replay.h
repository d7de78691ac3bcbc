#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/progress.h"
#include "engine/tracking_pipeline.h"
#include "io/frame_range.h"

namespace beadtrack {

struct ReplaySettings {
  FrameRange frames{};
  /// Overrides the recording's timestamps. With neither, times are NaN.
  std::optional<double> frame_rate_hz{};
  /// To follow or align, at least this many frames before the first are tracked and discarded, after a time-lapse.
  std::uint64_t run_up_frames = 512;
  ProgressCallback progress{};  ///< in frames, called often
  /// Receives messages for the user, such as the tracker's notices.
  std::function<void(const std::string&)> notice{};
  std::optional<double> nm_per_px{};  ///< overrides the recording's pixel size, in the check of the tables
};

/// Where a bead was looked for in one frame.
struct FollowedBead {
  Region region;
  bool detected = false;
};

inline double compute_distance_px(const Region& a, const Region& b) {
  return std::hypot(static_cast<double>(a.left) - b.left, static_cast<double>(a.top) - b.top);
}

/// How things stood in one frame, for comparing two replays that meet there.
struct BoundaryState {
  std::vector<FollowedBead> beads{};  ///< empty unless following
  FrameShift shift{};
};

struct ReplaySummary {
  std::uint64_t frames = 0;
  std::array<std::uint64_t, status_names.size()> results_by_status{};
  BoundaryState entry{};  ///< the frame before the first, if there was a run-up
  BoundaryState exit{};   ///< the last frame
  std::string backend{};
  double elapsed_s = 0;
};

/// Tracks a recording in constant memory, with reading, tracking and writing overlapped. The callbacks run on the
/// calling thread. A range gives the results that a replay of the whole gives there; docs/clusters.md has the
/// conditions.
class Replay : RecordSink {
 public:
  /// Validates the arguments and starts the tracker. `source` must outlive this object.
  Replay(FrameSource& source, const TrackerSettings& tracker, const TrackingSetup& setup, ReplaySettings settings);

  [[nodiscard]] std::string get_backend() const { return pipeline_.get_tracker().description(); }
  /// Call it once. The caller closes the sink.
  ReplaySummary run(RecordSink& sink);

 private:
  void append(const Record& record) override;
  BoundaryState warm_up();
  /// Returns the state in the range's last frame.
  BoundaryState track_frames(std::uint64_t first, std::uint64_t end);
  /// Tracks one frame to its end, in `regions` or else in the beads' own.
  std::vector<Result> track_one(std::uint64_t index, const ImageView& image, std::span<const Region> regions);
  void submit_frame(const SourceFrame& frame);
  void flush_frames();
  /// Calls the callbacks.
  void poll();

  FrameSource& source_;
  ReplaySettings settings_;
  std::uint64_t frame_count_;
  int roi_px_;
  TrackingSetup setup_;
  RecordSink* output_ = nullptr;  ///< null while results are discarded
  std::uint64_t last_number_ = 0;
  FrameRecord last_frame_;  ///< the record of frame `last_number_`
  ReplaySummary summary_;
  TrackingPipeline pipeline_;
};

}  // namespace beadtrack
