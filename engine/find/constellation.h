#pragma once

#include <span>

#include "core/point_px.h"

namespace beadtrack {

struct Registration {
  PointPx shift;
  int match_count = 0;
  int second_best_count = 0;  ///< the matches of the best other shift
};

/// The shift that carries most of `from` to within `tolerance_px` of a point of `to`; among equals, the shortest.
/// Either set may have points that the other lacks.
Registration register_constellation(std::span<const PointPx> from, std::span<const PointPx> to, double tolerance_px);

}  // namespace beadtrack
