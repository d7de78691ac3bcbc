#pragma once

// Part of a bead's asymmetry turns with the magnet, and part stays with the optics. A focus stack cannot tell them
// apart, so the terms that a table has are fitted anew in a frame that demands it.

#include "core/math/refine.h"

namespace beadtrack::inline BT_ISA {

namespace shape_limits {

inline constexpr int max_steps = 5;
inline constexpr double min_chi_square = 25;         ///< of the first step
inline constexpr double min_coarse_chi_square = 11;  ///< in some of the rows, to look at all
/// Of the variance beyond noise, that the first step must explain. An intruder gives far less.
inline constexpr double min_excess_fraction = 0.15;
/// Half a turn reverses a term, which changes it by twice its size.
inline constexpr double max_change_per_term = 2.5;

}  // namespace shape_limits

template <class Real>
struct ShapeStep {
  std::array<Real, asymmetry_terms> change{};
  Point<Real> move{};
  Real explained = 0;                 ///< the fall in the weighted sum of squares
  Point<Real> variance_factor{1, 1};  ///< of x and y, for the terms that are free
};

/// A Gauss-Newton step for the terms whose `sizes` (stretch, shift, lopsidedness, coma) are not zero. Shift and coma
/// change together, in the ratio of their sizes. By symmetry the normal equations separate into one for each stretch,
/// and one of position, shift and lopsidedness for each axis.
template <class Group>
BT_FUNCTION ShapeStep<RealOf<Group>> compute_shape_step(Context<Group>& c, const Fit<RealOf<Group>>& fit,
                                                        const std::array<RealOf<Group>, 4>& sizes, int row_step) {
  using Real = RealOf<Group>;
  using Lanes = LanesOf<Group>;
  constexpr int per_axis = 11;  // a triangle of 3 x 3, its right side, and both sides for a stretch
  const Parameters<Real>& p = fit.parameters;
  std::array<Lanes, 2 * per_axis> sums{};
  c.group.for_grid(c.space.roi, {0, c.space.roi, row_step}, [&](int x, int y) BT_LAMBDA {
    const auto model = get_model_at(c, fit.rings, p, x, y);
    const Lanes difference = c.group.load(c.space.get_pixel(x, y)) - model.value;
    const Lanes residual = select(is_number(difference), difference * Lanes(1 / p[contrast]), Lanes(0));
    const std::array<Lanes, 2> offset{model.dx, Lanes(Real(y) - p[at_y])};
    const Lanes squared = square(offset[0]) + square(offset[1]) + Lanes(Real(1e-4));
    const Lanes inverse_distance = rsqrt(squared);
    const Lanes own_weight = model.weight * get_asymmetry_weight(inverse_distance);
    const Lanes weight =
        select(is_number(difference), c.has_bands ? own_weight * compute_band_weight(c, x, y) : own_weight, Lanes(0));
    const Lanes per_px = model.amplitude * model.ring_slope * Lanes(fit.rings.shape.intervals_per_px);
    const std::array<Lanes, 2> stretches{(square(offset[0]) - square(offset[1])) * Lanes(0.5), offset[0] * offset[1]};
    BT_UNROLL
    for (int axis = 0; axis < 2; ++axis) {
      const std::array<Lanes, 3> slopes{
          model.derivatives[axis],
          per_px * offset[axis] * (Lanes(sizes[1]) + Lanes(sizes[3]) * squared * inverse_distance),
          model.ring * inverse_distance * offset[axis]};
      BT_UNROLL
      for (int i = 0; i < 3; ++i) {
        BT_UNROLL
        for (int j = 0; j <= i; ++j) {
          sums[axis * per_axis + get_triangle_index(i, j)] += weight * slopes[i] * slopes[j];
        }
        sums[axis * per_axis + 6 + i] += weight * slopes[i] * residual;
      }
      const Lanes stretch = per_px * inverse_distance * stretches[axis];
      sums[axis * per_axis + 9] += weight * stretch * stretch;
      sums[axis * per_axis + 10] += weight * stretch * residual;
    }
  });
  auto totals = c.group.sum(sums);

  ShapeStep<Real> step;
  BT_UNROLL
  for (int axis = 0; axis < 2; ++axis) {
    Real* matrix = &totals[axis * per_axis];
    // The solver gives zero for an unknown with a diagonal of zero.
    matrix[get_triangle_index(2, 2)] *= Real(sizes[2] > 0);
    Cholesky<Real, 3> cholesky;
    cholesky.factorize(matrix);
    const auto solution = cholesky.solve({matrix[6], matrix[7], matrix[8]});
    const Real stretch = sizes[0] > 0 && matrix[9] > 0 ? matrix[10] / matrix[9] : Real(0);
    (axis == 0 ? step.move.x : step.move.y) = clamp(solution[0], Real(-1), Real(1));
    (axis == 0 ? step.variance_factor.x : step.variance_factor.y) = matrix[0] * cholesky.compute_inverse_diagonal(0);
    step.change[stretch_xx + axis] = stretch;
    step.change[shift_x + axis] = solution[1] * sizes[1];
    step.change[coma_x + axis] = solution[1] * sizes[3];
    step.change[lopsided_x + axis] = solution[2];
    step.explained += square(p[contrast]) * (solution[0] * matrix[6] + solution[1] * matrix[7] +
                                             solution[2] * matrix[8] + stretch * matrix[10]);
  }
  return step;
}

/// The progress of fitting a bead's asymmetry to one frame, a step between each two calls of `refine`.
template <class Real>
struct ShapeFit {
  int step_count = 0;
  Point<Real> variance_factor{1, 1};

  /// Takes a step if the fit calls for one. Returns whether it did.
  template <class Group>
  BT_INLINE bool advance(Context<Group>& c, Fit<Real>& fit, Real excess_variance, bool is_clean) {
    using namespace shape_limits;
    const RingShape<Real> in_stack(*c.table, fit.parameters[at_z]);
    std::array<Real, 4> sizes{};
    BT_UNROLL
    for (int pair = 0; pair < 4; ++pair) {
      sizes[pair] = std::sqrt(square(in_stack.terms[2 * pair]) + square(in_stack.terms[2 * pair + 1]));
    }
    // A stretch that has turned shows in the residual. The other terms can hide most of their turn in x and y.
    if (step_count == max_steps || (is_clean ? 0 : sizes[0]) + sizes[1] + sizes[2] + sizes[3] == 0) {
      return false;
    }
    if (in_stack.terms[shift_x] * in_stack.terms[coma_x] + in_stack.terms[shift_y] * in_stack.terms[coma_y] < 0) {
      sizes[3] = -sizes[3];
    }
    ShapeStep<Real> step;
    for (int row_step = is_clean ? c.space.get_coarse_row_step() : 1;; row_step = 1) {
      step = compute_shape_step(c, fit, sizes, row_step);
      if (row_step == 1) {
        break;
      }
      if (!(step.explained > Real(min_coarse_chi_square) * fit.variance)) {
        return false;
      }
    }
    const Real threshold = step_count > 0 ? fit.variance
                                          : max(Real(min_chi_square) * fit.variance,
                                                Real(min_excess_fraction) * excess_variance * fit.pixel_count);
    if (!(step.explained > threshold)) {
      return false;
    }
    c.group.for_each(1, [&](int) BT_LAMBDA {
      BT_UNROLL
      for (int term = 0; term < asymmetry_terms; ++term) {
        const Real limit = Real(max_change_per_term) * abs(sizes[term / 2]);
        const Real before = c.has_shape_change ? c.space.shape_change[term] : Real(0);
        c.space.shape_change[term] = clamp(before + step.change[term], -limit, limit);
      }
    });
    c.has_shape_change = true;
    fit.parameters[at_x] += step.move.x;
    fit.parameters[at_y] += step.move.y;
    variance_factor = step.variance_factor;
    ++step_count;
    return true;
  }
};

}  // namespace beadtrack::inline BT_ISA
