#pragma once

// Gauss-Newton on the image model. Coarse passes build the normal matrix from some of the rows; the last pass
// reuses it, and sums only the gradient over all pixels.

#include "core/math/cell_weights.h"
#include "core/math/cholesky.h"
#include "core/math/rings.h"

namespace beadtrack::inline BT_ISA {

/// z may run this many intervals past the table before the fit stops following it.
inline constexpr float z_overhang = 1;

template <class Real>
struct Fit {
  Parameters<Real> parameters{};
  Rings<Real> rings;
  bool from_table = false;  ///< else the rings are the region's own, and z means nothing
  bool converged = false;
  std::array<Real, 3> sigma{};
  Real variance = Real(1e30);  ///< of the residual of a pixel at the mean level
  Real signal = 0;             ///< the variance of the rings over the region
  Real pixel_count = 0;        ///< weighted
  Real outliers = 0;           ///< the fraction of pixels ignored for their residual
};

/// Where the sums of a pass lie; the normal matrix follows them, or only its diagonal for x, y and z.
enum PassSum { sum_squares = parameter_count, sum_weights, sum_kept_weights, sum_matrix };

/// The squared residual at which a pixel stops counting: seven sigma, and more where the rings are strong.
template <class Real>
BT_INLINE Real get_outlier_limit(const Fit<Real>& fit) {
  return min(49 * fit.variance + fit.signal / 2, Real(1e30)) + Real(1e-30);
}

template <bool WithMatrix, class Group>
BT_FUNCTION auto sum_pass(Context<Group>& c, const Fit<RealOf<Group>>& fit, int row_step) {
  using Real = RealOf<Group>;
  using Lanes = LanesOf<Group>;
  // Copies, so that the compiler need not read them again for every pixel.
  const Rings<Real> rings = fit.rings;
  const Parameters<Real> parameters = fit.parameters;
  const Lanes outlier_scale(1 / get_outlier_limit(fit));
  std::array<Lanes, sum_matrix + (WithMatrix ? get_triangle_index(parameter_count, 0) : 3)> sums{};
  struct Pixel : ModelPixel<Group> {
    Lanes residual;
    Lanes outlying;  ///< from 1 up, the pixel is ignored
  };
  const auto locate = [&](int x, int y, Pixel& p) BT_LAMBDA { p.locate(c, rings, parameters, x, y); };
  const auto look_up = [&](int, int, Pixel& p) BT_LAMBDA { p.find_entry(c); };
  const auto compare = [&](int x, int y, Pixel& p) BT_LAMBDA {
    p.illuminate(parameters, y);
    const Lanes difference = c.group.load(c.space.get_pixel(x, y)) - p.value;
    p.residual = select(is_number(difference), difference, Lanes(0));
    p.weight = select(is_number(difference), p.weight, Lanes(0));
    p.outlying = square((p.weight * outlier_scale) * (p.residual * p.residual));
  };
  const bool has_bands = c.has_bands;
  const auto add_gradient = [&](int x, int y, Pixel& p) BT_LAMBDA {
    const Lanes weight = has_bands ? p.weight * compute_band_weight(c, x, y) : p.weight;
    p.weight = weight * square(max(Lanes(1) - p.outlying, Lanes(0)));
    const Lanes pull = p.weight * p.residual;
    sums[sum_weights] += weight;
    sums[sum_kept_weights] += p.weight;
    sums[sum_squares] += pull * p.residual;
    BT_UNROLL
    for (int i = 0; i < parameter_count; ++i) {
      sums[i] += pull * p.derivatives[i];
    }
  };
  const Rows rows{0, c.space.roi, row_step};
  if constexpr (WithMatrix) {
    const auto add_rows = [&](const Pixel& p, int first, int end) BT_LAMBDA {
      BT_UNROLL
      for (int i = 0; i < parameter_count; ++i) {
        const Lanes weighted = p.weight * p.derivatives[i];
        BT_UNROLL
        for (int j = 0; j < parameter_count; ++j) {
          if (i >= first && i < end && j <= i) {
            sums[sum_matrix + get_triangle_index(i, j)] += weighted * p.derivatives[j];
          }
        }
      }
    };
    // In parts whose sums fit sixteen registers.
    for_grid_in_stages<Pixel>(
        c.group, c.space.roi, rows, locate, look_up, compare, add_gradient,
        [&](int, int, Pixel& p) BT_LAMBDA { add_rows(p, 0, 4); },
        [&](int, int, Pixel& p) BT_LAMBDA { add_rows(p, 4, 6); },
        [&](int, int, Pixel& p) BT_LAMBDA { add_rows(p, 6, parameter_count); });
  } else {
    const auto add_all = [&](int x, int y, Pixel& p) BT_LAMBDA {
      add_gradient(x, y, p);
      BT_UNROLL
      for (int axis = 0; axis < 3; ++axis) {
        sums[sum_matrix + axis] += p.weight * p.derivatives[axis] * p.derivatives[axis];
      }
    };
    for_grid_in_stages<Pixel>(c.group, c.space.roi, rows, locate, look_up, compare, add_all);
  }
  return c.group.sum(sums);
}

/// The normal matrix of the last pass that built one, per unit of weight.
template <class Real>
struct Curvature {
  Cholesky<Real, parameter_count> cholesky;
  std::array<Real, 3> diagonal{};
  std::array<Real, 3> scale{};  ///< of the matrix's inverse, on either side
  Real weight = 1;
  Real ring_mean = 0;
  Real ring_variance = 0;

  BT_INLINE void set(const Real* matrix, Real total_weight) {
    cholesky.factorize(matrix);
    weight = max(total_weight, Real(1e-20));
    BT_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      diagonal[axis] = matrix[get_triangle_index(axis, axis)] / weight;
      scale[axis] = 1;
    }
    const Real light = max(matrix[get_triangle_index(background, background)], Real(1e-20));
    ring_mean = matrix[get_triangle_index(background, contrast)] / light;
    ring_variance = matrix[get_triangle_index(contrast, contrast)] / light - square(ring_mean);
  }

  /// Fine rings alias in a sample of rows, which the diagonal over all pixels corrects.
  BT_INLINE void rescale(const Real* full_diagonal, Real total_weight) {
    BT_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const Real ratio = full_diagonal[axis] / (diagonal[axis] * total_weight);
      scale[axis] = ratio > 0 ? rsqrt(clamp(ratio, Real(0.25), Real(4))) : Real(1);
    }
  }

  [[nodiscard]] BT_INLINE Parameters<Real> solve(Parameters<Real> gradient) const {
    const auto apply_scale = [&](Parameters<Real> v) BT_LAMBDA {
      BT_UNROLL
      for (int axis = 0; axis < 3; ++axis) {
        v[axis] *= scale[axis];
      }
      return v;
    };
    return apply_scale(cholesky.solve(apply_scale(gradient)));
  }
};

/// Takes one step. Returns the variance by which the move in x, y and z changes the model.
template <class Group>
BT_INLINE RealOf<Group> take_step(const Context<Group>& c, Fit<RealOf<Group>>& fit,
                                  const Curvature<RealOf<Group>>& curvature, const RealOf<Group>* sums) {
  using Real = RealOf<Group>;
  Parameters<Real>& p = fit.parameters;
  const Real weight = max(sums[sum_kept_weights], Real(1e-20));
  Parameters<Real> gradient;
  BT_UNROLL
  for (int i = 0; i < parameter_count; ++i) {
    gradient[i] = sums[i] * (curvature.weight / weight);
  }
  const Parameters<Real> step = curvature.solve(gradient);
  Real squares = sums[sum_squares];
  BT_UNROLL
  for (int i = 0; i < parameter_count; ++i) {
    squares -= step[i] * sums[i];
  }
  p[contrast] = max(p[contrast] + step[contrast], p[contrast] / 4);
  p[background] += step[background];
  const Real steepest = 1 / Real(c.space.roi);
  p[slope_x] = clamp(p[slope_x] + step[slope_x], -steepest, steepest);
  p[slope_y] = clamp(p[slope_y] + step[slope_y], -steepest, steepest);

  Real change = 0;
  BT_UNROLL
  for (int axis = 0; axis < 3; ++axis) {
    change += square(step[axis]) * curvature.diagonal[axis];
    p[axis] += clamp(step[axis] / p[contrast], Real(-1.5), Real(1.5));
  }
  p[at_x] = clamp(p[at_x], Real(0), Real(c.space.roi - 1));
  p[at_y] = clamp(p[at_y], Real(0), Real(c.space.roi - 1));
  p[at_z] = fit.from_table ? clamp(p[at_z], Real(-z_overhang), Real(c.table->z_intervals + z_overhang)) : Real(0);

  fit.pixel_count = weight * max(1 + fit.rings.noise_slope * curvature.ring_mean, Real(0.1));
  fit.signal = square(p[contrast]) * curvature.ring_variance;
  // The floor stands for rounding, in images without noise.
  fit.variance =
      max(squares, sums[sum_squares] * Real(1e-3)) / max(fit.pixel_count - 7, Real(1)) + fit.signal * Real(1e-7);
  fit.outliers = 1 - weight / max(sums[sum_weights], Real(1e-20));
  return change;
}

/// With radial weights w that are not inverse variances, the variance of an estimate is smaller than the normal
/// matrix says, by the mean of w over the information about it. Returns that for x and y, and for z.
template <class Group>
BT_FUNCTION std::array<RealOf<Group>, 2> compute_radial_weight_correction(const Context<Group>& c,
                                                                          const Rings<RealOf<Group>>& rings) {
  using Real = RealOf<Group>;
  std::array<Real, 4> sums{};
  for (int i = 0; i < rings.intervals; ++i) {
    const Real radius = (Real(i) + Real(0.5)) / rings.shape.intervals_per_px;
    const Real* extras = c.space.ring_extras + 4 * i;
    const Real in_region =
        clamp((Real(0.7) * Real(c.space.roi) - radius) / (Real(0.2) * Real(c.space.roi)), Real(0), Real(1));
    const Real weight = radius * square(in_region) * extras[3];
    const Real lateral = weight * square(c.space.ring_cubics[4 * i + 1]);
    const Real axial = weight * square(extras[0]);
    sums = {sums[0] + lateral * c.get_radial_weight(radius), sums[1] + lateral,
            sums[2] + axial * c.get_radial_weight(radius), sums[3] + axial};
  }
  return {sums[0] / max(sums[1], Real(1e-30)), sums[2] / max(sums[3], Real(1e-30))};
}

/// Refines `fit.parameters`. Without a table, `fit.rings` must be in the workspace already.
template <class Group>
BT_FUNCTION void refine(Context<Group>& c, Fit<RealOf<Group>>& fit) {
  using Real = RealOf<Group>;
  constexpr int max_passes = 14;
  Curvature<Real> curvature;
  int row_step = c.space.get_coarse_row_step();
  bool needs_matrix = true;
  fit.converged = false;
  for (int pass = 0; pass < max_passes && !fit.converged; ++pass) {
    if (fit.from_table) {
      fit.rings = load_rings_from_table(c, fit.parameters[at_z]);
    }
    const Real limit_before = get_outlier_limit(fit);
    const Real z_before = fit.parameters[at_z];
    std::array<Real, sum_matrix> sums;
    const auto keep_sums = [&](const auto& all) BT_LAMBDA {
      BT_UNROLL
      for (int i = 0; i < sum_matrix; ++i) {
        sums[i] = all[i];
      }
    };
    if (needs_matrix) {
      const auto all = sum_pass<true>(c, fit, row_step);
      curvature.set(&all[sum_matrix], all[sum_kept_weights]);
      keep_sums(all);
    } else {
      const auto all = sum_pass<false>(c, fit, 1);
      curvature.rescale(&all[sum_matrix], all[sum_kept_weights]);
      keep_sums(all);
    }
    const Real change = take_step(c, fit, curvature, sums.data());
    const bool saw_all = !needs_matrix || row_step == 1;
    if (saw_all && pass > 0) {
      // What a step leaves undone is a few per cent of its length, so five sigma is small enough.
      fit.converged = change * fit.pixel_count < 25 * fit.variance && limit_before < 4 * get_outlier_limit(fit);
      needs_matrix = !needs_matrix;
      row_step = 1;
    } else {
      needs_matrix = change > Real(0.03) * fit.signal;
    }
    const bool pinned =
        fit.from_table && fit.parameters[at_z] == z_before && (z_before < 0 || z_before > Real(c.table->z_intervals));
    if (pinned || (pass >= 2 && fit.signal * fit.pixel_count < 25 * fit.variance)) {
      break;
    }
  }

  const Real scale = fit.variance / square(fit.parameters[contrast]) * curvature.weight / fit.pixel_count *
                     max(1 + fit.rings.noise_slope * curvature.ring_mean, Real(0.1));
  std::array<Real, 2> correction{1, 1};
  if (c.setup.radial_weights != nullptr) {
    correction = compute_radial_weight_correction(c, fit.rings);
  }
  if (fit.from_table) {
    const Real factor = c.job.borrowed_table ? 1 : c.table->variance_factor;
    correction = {correction[0] * factor, correction[1] * factor * c.table->z_variance_factor};
  }
  BT_UNROLL
  for (int axis = 0; axis < 3; ++axis) {
    fit.sigma[axis] = curvature.scale[axis] *
                      std::sqrt(scale * correction[axis / 2] * curvature.cholesky.compute_inverse_diagonal(axis));
  }
}

/// Lowers the weight of the cells where this frame's residual shows an intruder. Returns whether there are any.
/// They must account for half of the residual variance above `floor`, if there is any.
template <class Group>
BT_FUNCTION bool discount_intruders(Context<Group>& c, const Fit<RealOf<Group>>& fit, RealOf<Group> allowance,
                                    RealOf<Group> floor) {
  using Real = RealOf<Group>;
  using Lanes = LanesOf<Group>;
  const auto& space = c.space;
  const int cells = space.cells;
  const Lanes limit(get_outlier_limit(fit) / 2);
  c.group.sync();
  // Masked pixels and those beyond the rings count as average ones.
  c.group.for_grid(space.roi, {0, cells}, [&](int x, int band) BT_LAMBDA {
    Lanes sum(0);
    for (int y = get_cell_start(band, cells, space.roi); y < get_cell_start(band + 1, cells, space.roi); ++y) {
      const auto model = get_model_at(c, fit.rings, fit.parameters, x, y);
      const Lanes residual = c.group.load(space.get_pixel(x, y)) - model.value;
      const Lanes variance = max(Lanes(1) + Lanes(fit.rings.noise_slope) * model.derivatives[contrast], Lanes(0.1));
      const Lanes counted = select(model.weight > Lanes(0), residual * residual / variance, Lanes(fit.variance));
      sum += select(is_number(counted), min(counted, limit), Lanes(fit.variance));
    }
    c.group.store(space.bands + band * space.stride + x, sum);
  });
  c.group.sync();
  c.group.for_each(cells * cells, [&](int cell) BT_LAMBDA {
    const int band = cell / cells;
    const int first = get_cell_start(cell % cells, cells, space.roi);
    const int end = get_cell_start(cell % cells + 1, cells, space.roi);
    Real sum = 0;
    for (int x = first; x < end; ++x) {
      sum += space.bands[band * space.stride + x];
    }
    const int rows = get_cell_start(band + 1, cells, space.roi) - get_cell_start(band, cells, space.roi);
    space.cell_values[cell] = sum / Real(rows * (end - first));
  });
  c.group.sync();

  const CellClassifier<Real> classifier{
      space.cell_values, cells, space.roi, {fit.parameters[at_x], fit.parameters[at_y]}};
  const Real scatter = Real(1.5) * Real(cells) / Real(space.roi);
  Real* quiet_levels = space.cell_values + cells * cells;
  c.group.for_each(classifier.get_rings(),
                   [&](int ring) BT_LAMBDA { quiet_levels[ring] = classifier.get_quiet_level(ring, scatter); });
  c.group.sync();
  Lanes lowered(0);
  c.group.for_each(cells * cells, [&](int cell) BT_LAMBDA {
    const Real before = c.has_bands ? space.cell_weights[cell] : Real(1);
    space.cell_weights[cell] = min(classifier.get_weight(cell, quiet_levels, scatter, Real(40), allowance), before);
    lowered = max(Lanes(before - space.cell_weights[cell]), lowered);
  });
  bool found = c.group.reduce_max(lowered) > 0;
  if (found && fit.variance > floor) {
    c.group.sync();
    std::array<Real, 3> sums{};
    for (int cell = 0; cell < cells * cells; ++cell) {
      const Real excess = space.cell_values[cell] - floor;
      sums = {sums[0] + excess, sums[1] + space.cell_weights[cell] * excess, sums[2] + space.cell_weights[cell]};
    }
    found = 2 * sums[1] / sums[2] < sums[0] / Real(cells * cells);
  }
  if (found || c.has_bands) {
    spread_cell_weights(c);
  }
  return found;
}

}  // namespace beadtrack::inline BT_ISA
