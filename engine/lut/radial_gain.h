#pragma once

// The part of the dust that is symmetric about a bead ends up in its table. Unlike the rings, it does not move with
// the bead, so the bead's lateral motion during the focus stack reveals it.

#include "engine/lut/stack_field.h"
#include "engine/lut/stack_reader.h"

namespace beadtrack {

struct RadialGain {
  PointPx centre;
  std::vector<float> values;  ///< relative brightness at each whole pixel of radius

  /// Zero beyond the last radius.
  [[nodiscard]] float get_value(PointPx position) const;
};

/// What the table of bead `index` holds of the dust. Both variances are of one pixel, relative to the background.
RadialGain estimate_radial_gain(const StackData& stack, const StackField& field, int index, double dust_variance,
                                double noise_variance);

}  // namespace beadtrack
