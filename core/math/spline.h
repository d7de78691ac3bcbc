#pragma once

// Uniform cubic B-splines. Interval i, where t runs from 0 to 1, depends on coefficients i to i + 3.

#include "core/math/scalar.h"

namespace beadtrack::inline BT_ISA {

/// An interval's polynomial in t, constant first, from its four coefficients.
template <class T>
BT_INLINE std::array<T, 4> compute_spline_polynomial(const std::array<T, 4>& c) {
  const T sixth = T(1) / 6;
  return {(c[0] + 4 * c[1] + c[2]) * sixth, (c[2] - c[0]) / 2, (c[0] + c[2]) / 2 - c[1],
          (c[3] - c[0]) * sixth + (c[1] - c[2]) / 2};
}

template <class T>
BT_INLINE std::array<T, 4> compute_spline_basis(T t) {
  const T s = 1 - t;
  const T sixth = T(1) / 6;
  return {s * s * s * sixth, (4 + t * t * (3 * t - 6)) * sixth, (4 + s * s * (3 * s - 6)) * sixth, t * t * t * sixth};
}

template <class T>
BT_INLINE std::array<T, 4> compute_spline_basis_slope(T t) {
  const T s = 1 - t;
  return {-s * s / 2, t * (3 * t - 4) / 2, -s * (3 * s - 4) / 2, t * t / 2};
}

/// The interval that holds `position`; the first and last extend outwards.
template <class T>
BT_INLINE int get_spline_interval(T position, int intervals) {
  return static_cast<int>(clamp(position, T(0), T(intervals - 1)));
}

}  // namespace beadtrack::inline BT_ISA
