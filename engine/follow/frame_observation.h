#pragma once

#include <vector>

#include "core/point_px.h"

namespace beadtrack {

/// What the identity check tells the follower of one frame. Beads are by their index in the list.
struct FrameObservation {
  /// A bead whose region should return to its anchor.
  struct Recall {
    std::size_t index = 0;
    PointPx anchor;
    bool met_listed_bead = false;  ///< otherwise its position in this frame is an unknown bead's
  };

  std::vector<PointPx> positions{};  ///< as measured, even if withheld; NaN where there is none
  std::vector<Recall> recalls{};
  /// Every bead's anchor, if the whole sample may have moved; otherwise empty.
  std::vector<PointPx> anchors{};
};

}  // namespace beadtrack
