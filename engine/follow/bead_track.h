#pragma once

// What RegionFollower knows of one bead.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>

#include "engine/follow/bead_motion.h"
#include "engine/follow/bead_search.h"
#include "engine/follow/region_follower.h"

namespace beadtrack {

/// A lost bead yields its region to another bead that comes this close, in regions.
inline constexpr double intruder_regions = 0.45;

/// What is kept of a bead while it is lost.
struct BeadLoss {
  PointPx from_drift;  ///< its position less the common drift
  std::int64_t last_search = 0;
  std::int64_t next_search = 0;
  int wait_frames = 1;
  double coasted_px = 0;
  double clearance_px = 0;       ///< to the nearest other bead, at the last search
  std::optional<PointPx> stray;  ///< a position that its region gave, too far off to be accepted
  std::optional<BeadSearch> search;
  std::int64_t found_in = -1;  ///< the frame in which a search found it, until that frame's result is in
  bool displaced = false;      ///< the last search saw another bead in its position

  void reset_backoff() {
    next_search = 0;
    wait_frames = 1;
  }
  void find_in(std::int64_t frame) {
    found_in = frame;
    next_search = std::max(next_search, frame + 2 * std::int64_t{RegionFollower::lag_frames});
    coasted_px = 0;
    stray.reset();
    displaced = false;
  }
};

struct BeadTrack {
  BeadMotion motion;
  PointPx anchor;      ///< where the region should be centred
  PointPx from_drift;  ///< its usual position less the common drift
  bool ever_detected = false;
  std::unique_ptr<BeadLoss> loss;
  std::shared_ptr<const Image> reference;  ///< a recent frame in which it was seen
  PointPx position_in_reference;

  explicit BeadTrack(PointPx start) : motion(start), anchor(start), from_drift(start) {}

  [[nodiscard]] bool is_searchable() const { return reference || (loss && loss->search); }
};

}  // namespace beadtrack
