#pragma once

#include <array>
#include <span>
#include <vector>

#include "core/math/rings.h"

namespace beadtrack {

/// One frame's normal equations for a radial spline: all that the table needs of its pixels.
struct RadialSums {
  /// Entry [r][k] couples coefficients r and r - k.
  std::vector<std::array<float, 4>> gram;
  std::vector<float> right;

  /// The weighted number of pixels behind coefficient r, roughly.
  [[nodiscard]] float get_coverage(int r) const { return gram[r][0] * 2; }
};

/// `pixels` (NaN where unusable) and `weights` are side_px by side_px. Pixels beyond `intervals` are left out.
RadialSums sum_radially(std::span<const float> pixels, std::span<const float> weights, int side_px, int intervals,
                        const RingShape<float>& shape, const Parameters<float>& pose);

}  // namespace beadtrack
