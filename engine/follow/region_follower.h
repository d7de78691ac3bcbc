#pragma once

#include <memory>
#include <optional>
#include <span>

#include "core/queued_tracker.h"
#include "engine/follow/frame_observation.h"

namespace beadtrack {

/// Keeps each bead's region on it through drift and flow, and looks for the beads that are lost.
/// docs/finding-beads.md has the rules. One thread at a time may use it.
class RegionFollower {
 public:
  /// Before frame n, exactly the results up to frame n - lag_frames must have been observed. The regions then
  /// depend on the frames alone, however fast the tracker is.
  static constexpr int lag_frames = 4;
  /// So often, counted from frame 0, it drops what would never fade by itself: from which side each region came, and
  /// when it last kept a frame. Two followers of the same beads then soon give the same regions, whatever their past.
  static constexpr std::uint64_t settle_frames = 256;

  virtual ~RegionFollower() = default;

  /// A bead with an index into the previous list keeps that bead's state. All results must have been observed.
  virtual void set_beads(std::span<const Bead> beads, std::span<const std::optional<std::size_t>> previous_indices) = 0;
  /// Call once per frame that has pixels, in order. One region per bead, in the beads' order,
  /// valid until the next call. A lost bead's region is put outside the frame while another bead is in its position.
  virtual std::span<const Region> plan_frame_regions(const ImageView& frame) = 0;
  /// Of the oldest frame not yet observed.
  virtual void observe(const FrameObservation& observation) = 0;
  /// `count` frames are missing before the next one. The regions move on with the beads' common flow.
  virtual void bridge_gap(std::uint64_t count) = 0;
  /// The whole sample has moved by `step` between the last frame and the next.
  virtual void apply_global_shift(PointPx step) = 0;
  /// The next frame comes after some that are left out, and the last regions gave these positions for it. All earlier
  /// results must have been observed.
  virtual void skip_frames(std::span<const PointPx> ahead, std::uint64_t skipped_frames) = 0;
};

std::unique_ptr<RegionFollower> make_region_follower(int roi_px, const ImageFormat& format);

}  // namespace beadtrack
