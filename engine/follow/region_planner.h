#pragma once

#include <deque>
#include <mutex>
#include <optional>

#include "core/frame_stages.h"
#include "engine/follow/identity_check.h"
#include "engine/follow/region_follower.h"

namespace beadtrack {

/// Positions the beads' regions in each frame, and learns from their results. Coordinates are those of the full frame,
/// wherever an image lies in it. One thread may call `review_results` while another calls `plan_regions`; the setters
/// require that no frame awaits review.
class RegionPlanner {
 public:
  /// Without `follow`, the regions stay where their beads are listed.
  RegionPlanner(int roi_px, bool follow) : roi_px_(roi_px), follow_(follow), identity_check_(roi_px) {}

  /// A bead keeps its state if it keeps its id and is listed where it was last measured, or near there while in view.
  void set_beads(std::vector<Bead> beads);
  /// Where they were listed or, when following, last measured. Any thread may call it.
  [[nodiscard]] std::vector<Bead> get_beads() const;
  /// Those of the last frame.
  [[nodiscard]] std::span<const Region> get_regions() const { return regions_; }

  /// Whether following must restart for this frame, because its format or origin is new.
  [[nodiscard]] bool needs_restart(const Frame& frame) const;
  void restart(const Frame& frame);
  /// The next shift has another origin than the last.
  void forget_shift() { last_shift_.reset(); }
  void count_missing_frame() { ++missing_count_; }
  /// Fewer than `RegionFollower::lag_frames` frames may await review. Frame numbers that are skipped count as missing.
  void plan_regions(const Frame& frame, FrameShift shift);
  /// The results of the oldest planned frame. Those that may be another bead's become `lost`.
  void review_results(std::span<Result> results);
  /// As RegionFollower::skip_frames.
  void skip_frames(std::span<const Result> ahead, std::uint64_t count);

 private:
  [[nodiscard]] std::vector<PointPx> to_image_positions(std::span<const Result> results) const;
  void set_follower_beads(std::span<const std::optional<std::size_t>> previous_indices);
  /// Until no more than `max_unobserved` planned frames are unknown to the follower.
  void observe_frames(int max_unobserved);

  int roi_px_;
  bool follow_;
  std::vector<Region> regions_;
  std::unique_ptr<RegionFollower> follower_;
  ImageFormat format_;
  int left_ = 0;
  int top_ = 0;
  std::optional<PointPx> last_shift_;
  std::optional<std::uint64_t> last_number_;
  std::uint64_t missing_count_ = 0;  ///< since the last planned frame
  int unobserved_count_ = 0;

  mutable std::mutex mutex_;  ///< guards the rest
  std::vector<Bead> beads_;
  std::vector<char> in_view_;  ///< per bead, in the last reviewed frame
  IdentityCheck identity_check_;
  std::deque<FrameObservation> unobserved_;  ///< reviewed, but too recent for the follower
};

}  // namespace beadtrack
