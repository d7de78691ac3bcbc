#pragma once

#include "engine/lut/radial_sums.h"

namespace beadtrack {

/// What the builder knows of one bead in one frame of the focus stack.
struct StackFrame {
  double z_um = 0;  ///< by the stage
  int plane = 0;    ///< its rank among the stack's distinct z
  bool used = false;
  bool stalled = false;       ///< the stage had stopped short of `z_um`
  Measurement measurement{};  ///< the latest
  FitDetail fit{};
  double error_um = NAN;           ///< of that measurement, against the stage
  double held_out_error_um = NAN;  ///< with a table that was made without this plane
  float held_out_variance = NAN;
  RadialSums sums;
};

}  // namespace beadtrack
