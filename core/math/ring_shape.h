#pragma once

#include "core/kernel_data.h"
#include "core/math/scalar.h"

namespace beadtrack::inline BT_ISA {

/// Where a pixel lies in a bead's ring pattern.
template <class T>
struct RingPosition {
  T radius;     ///< in radial intervals
  T outward_x;  ///< the gradient of the radius, per pixel
  T outward_y;
  T amplitude;  ///< of the rings, against their mean around the circle
  T inverse_distance;
};

/// The model's lopsidedness is the same at every radius, but a real bead's fades towards its centre. Shift and coma
/// would bend x and y to mimic that, so the pixels there count less towards the asymmetry.
template <class T>
BT_INLINE T get_asymmetry_weight(T inverse_distance) {
  constexpr float core_px = 5;
  const T ratio = square(inverse_distance * T(core_px));
  return T(1) / (T(1) + ratio * ratio);
}

/// The geometry of one bead's rings at one z.
template <class Real>
struct RingShape {
  std::array<Real, asymmetry_terms> terms{};
  Real intervals_per_px = 1 / Real(default_radial_step_px);

  RingShape() = default;

  /// `height` runs from 0 to 1 over the table's z.
  BT_INLINE RingShape(const AsymmetryTerms& asymmetry, Real radial_step_px, Real height)
      : intervals_per_px(1 / radial_step_px) {
    const Real t = clamp(2 * height - 1, Real(-1), Real(1));
    BT_UNROLL
    for (int term = 0; term < asymmetry_terms; ++term) {
      terms[term] = asymmetry[term][0] + t * (asymmetry[term][1] + t * asymmetry[term][2]);
    }
  }

  BT_INLINE RingShape(const TableHeader& table, Real z)
      : RingShape(table.asymmetry, Real(table.radial_step_px), z / Real(table.z_intervals)) {}

  [[nodiscard]] BT_INLINE bool is_round() const {
    Real size = 0;
    BT_UNROLL
    for (int term = 0; term < asymmetry_terms; ++term) {
      size += abs(terms[term]);
    }
    return size == 0;
  }

  template <class Stored>
  BT_INLINE void add_change(const Stored* change) {
    BT_UNROLL
    for (int term = 0; term < asymmetry_terms; ++term) {
      terms[term] =
          clamp(terms[term] + Real(change[term]), Real(-get_asymmetry_limit(term)), Real(get_asymmetry_limit(term)));
    }
  }

  template <class T>
  [[nodiscard]] BT_INLINE RingPosition<T> position(T dx, T dy) const {
    const Real scale = intervals_per_px;
    const T stretched_x = T(scale * (1 + terms[stretch_xx])) * dx + T(scale * terms[stretch_xy]) * dy;
    const T stretched_y = T(scale * terms[stretch_xy]) * dx + T(scale * (1 - terms[stretch_xx])) * dy;
    const T squared = (stretched_x * dx + stretched_y * dy) * T(1 / scale) + T(Real(1e-12));
    const T inverse = rsqrt(squared);
    const T distance = squared * inverse;
    // The gradient leaves out that the shift grows with the distance, which only steers the steps.
    const T outward_x = stretched_x * inverse + (T(scale * terms[shift_x]) + T(scale * terms[coma_x]) * distance);
    const T outward_y = stretched_y * inverse + (T(scale * terms[shift_y]) + T(scale * terms[coma_y]) * distance);
    const T amplitude = T(1) + (T(terms[lopsided_x]) * dx + T(terms[lopsided_y]) * dy) * inverse;
    return {abs(outward_x * dx + outward_y * dy), outward_x, outward_y, amplitude, inverse};
  }
};

}  // namespace beadtrack::inline BT_ISA
