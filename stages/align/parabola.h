#pragma once

#include "core/math/scalar.h"

namespace beadtrack::inline BT_ISA {

/// The top of the parabola through three evenly spaced values, relative to the middle one.
struct Vertex {
  float offset = 0;
  float gain = 0;
};

/// Zero unless the values bend downwards; either neighbour may be NaN.
BT_INLINE Vertex get_vertex_of(float before, float middle, float after) {
  const float bend = before - 2 * middle + after;
  if (!(bend < 0)) {
    return {};
  }
  const float offset = clamp((before - after) / (2 * bend), -0.5F, 0.5F);
  return {offset, (after - before) * offset / 4};
}

}  // namespace beadtrack::inline BT_ISA
