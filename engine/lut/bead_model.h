#pragma once

#include <vector>

#include "engine/lut/stack_spool.h"

namespace beadtrack {

/// Where a bead was in one frame of the focus stack.
struct StackPose {
  float x_px = 0;  ///< in its region
  float y_px = 0;
  double z_um = 0;
  float contrast = 0;
  std::array<float, 2> light_slope{};
};

/// What the builder knows of one bead: enough to draw its rings into any frame of the focus stack.
struct BeadModel {
  Bead bead;
  std::string failure{};  ///< why the table must not be used for tracking
  bool is_draft = false;
  BeadTable table{};
  std::vector<StackPose> poses{};  ///< per frame; empty if there is no table at all

  [[nodiscard]] SquarePx get_region(int roi_px) const {
    return {get_region_start(bead.x_px, roi_px), get_region_start(bead.y_px, roi_px), roi_px};
  }
};

}  // namespace beadtrack
