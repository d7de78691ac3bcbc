#pragma once

// The least-squares spline surface through the frames of a focus stack.

#include <span>
#include <vector>

#include "engine/lut/radial_sums.h"

namespace beadtrack {

struct StackSample {
  double height;  ///< 0 at the lowest z of the stack, 1 at the highest
  const RadialSums* sums;
};

/// How finely the surface may vary with z. Rings near the centre change slowly, and those far out drown in noise,
/// so each radius has its own penalty.
struct Smoothing {
  int z_intervals = 0;
  std::vector<double> penalties;  ///< per radial coefficient, against the weight of its data
};

/// By generalised cross-validation, which estimates the error on frames left out.
Smoothing choose_smoothing(std::span<const StackSample> samples, int planes);

/// Coefficients as in BeadTable.
std::vector<float> fit_surface(std::span<const StackSample> samples, const Smoothing& smoothing);

}  // namespace beadtrack
