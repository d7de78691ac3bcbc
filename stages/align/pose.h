#pragma once

namespace beadtrack {

/// Carries a reference onto an image: its columns are reversed if `mirrored`, it is turned about the centre
/// ((width - 1) / 2, (height - 1) / 2), and then it is shifted.
struct Pose {
  double dx_px = 0;
  double dy_px = 0;
  double angle_deg = 0;  ///< a positive angle turns +x towards +y
  bool mirrored = false;
};

}  // namespace beadtrack
