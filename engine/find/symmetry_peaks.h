#pragma once

#include <vector>

#include "core/point_px.h"
#include "engine/find/float_plane.h"

namespace beadtrack {

/// The gradients that count lie within about this distance of the centre.
inline constexpr int symmetry_radius_px = 12;

struct SymmetryPeak {
  PointPx centre;
  /// 1 if every gradient nearby lies along a line through the centre, 0 for noise or an even slope.
  float symmetry;
  int radius_px = symmetry_radius_px;
};

/// The positions that the plane's gradients point at, or away from, more than noise would make them. The measure does
/// not depend on brightness, contrast or the rings' spacing.
std::vector<SymmetryPeak> find_symmetry_peaks(const FloatPlane& plane, int threads);

}  // namespace beadtrack
