#pragma once

// The methods of QTrk. Each starts from the fit's position, which also decides the status.

#include "core/math/cholesky.h"
#include "core/math/rings.h"

namespace beadtrack::inline BT_ISA {

template <class Group>
BT_INLINE LanesOf<Group> get_radial_weight_at(const Context<Group>& c, Point<RealOf<Group>> centre, int x, int y) {
  using Real = RealOf<Group>;
  using Lanes = LanesOf<Group>;
  const Lanes squared = square(c.group.ramp(x) - Lanes(centre.x)) + Lanes(square(Real(y) - centre.y) + Real(1e-6));
  return c.get_radial_weight(min(squared * rsqrt(squared), Lanes(Real(c.space.roi))));
}

/// From `centre` to the nearest side of the pixels that exist.
template <class Real>
BT_INLINE Real clear_radius(const RegionJob& job, Point<Real> centre) {
  const Real x = centre.x - Real(job.skip_x);
  const Real y = centre.y - Real(job.skip_y);
  return min(min(x, Real(job.columns - 1) - x), min(y, Real(job.rows - 1) - y));
}

/// The centroid of |pixel - mean| less a multiple of the standard deviation, clipped at zero.
template <class Group>
BT_FUNCTION Point<RealOf<Group>> compute_centre_of_mass(Context<Group>& c, Point<RealOf<Group>> start,
                                                        RealOf<Group> level) {
  using Real = RealOf<Group>;
  using Lanes = LanesOf<Group>;
  const auto& space = c.space;
  std::array<Lanes, 3> sums{};
  c.group.for_grid(space.roi, {0, space.roi}, [&](int x, int y) BT_LAMBDA {
    const Lanes value = c.group.load(space.get_pixel(x, y)) - Lanes(level);
    const Lanes known = select(is_number(value), value, Lanes(0));
    sums = {sums[0] + select(is_number(value), Lanes(1), Lanes(0)), sums[1] + known, sums[2] + known * known};
  });
  const auto [count, sum, squares] = c.group.sum(sums);
  const Lanes mean(level + sum / count);
  const Lanes threshold(c.setup.settings.com_threshold * std::sqrt(squares / count - square(sum / count)));
  sums = {};
  c.group.for_grid(space.roi, {0, space.roi}, [&](int x, int y) BT_LAMBDA {
    const Lanes excess = abs(c.group.load(space.get_pixel(x, y)) - mean) - threshold;
    const Lanes mass = select(excess > Lanes(0), excess, Lanes(0)) * get_radial_weight_at(c, start, x, y);
    sums = {sums[0] + mass, sums[1] + mass * (c.group.ramp(x) - Lanes(start.x)),
            sums[2] + mass * Lanes(Real(y) - start.y)};
  });
  const auto [mass, moment_x, moment_y] = c.group.sum(sums);
  return {start.x + moment_x / mass, start.y + moment_y / mass};
}

/// Half the lag at which a profile correlates best with its mirror image, in samples. `ahead` and `behind` are its
/// two halves, from the middle outwards; the peak is the vertex of a parabola through lags -1, 0 and 1 of their
/// weighted squared difference. With `model`, the profile is compared with that instead of its mirror image.
template <class Group, class Weight>
BT_FUNCTION RealOf<Group> get_profile_offset(Context<Group>& c, const RealOf<Group>* ahead, const RealOf<Group>* behind,
                                             const RealOf<Group>* model, int count, const Weight& weight_at) {
  using Real = RealOf<Group>;
  using Lanes = LanesOf<Group>;
  std::array<Lanes, 2> sums{};
  c.group.for_lanes(count - 2, [&](int first) BT_LAMBDA {
    const int i = first + 1;
    const auto mean = [&](int at) BT_LAMBDA {
      return model != nullptr ? c.group.load(model + at)
                              : (c.group.load(ahead + at) + c.group.load(behind + at)) * Lanes(0.5);
    };
    const Lanes slope = (mean(i + 1) - mean(i - 1)) * Lanes(0.5);
    const Lanes pull = (c.group.load(behind + i) - c.group.load(ahead + i)) * Lanes(0.5) * slope;
    const Lanes index = min(c.group.ramp(i), Lanes(Real(count - 1)));
    const Lanes weight = select(index < Lanes(Real(count - 1)), weight_at(index), Lanes(0));
    const auto usable = select(is_number(pull), weight, Lanes(0)) > Lanes(0);
    sums[0] += select(usable, weight * pull, Lanes(0));
    sums[1] += select(usable, weight * slope * slope, Lanes(0));
  });
  const auto [pull, stiffness] = c.group.sum(sums);
  return stiffness > 0 ? clamp(pull / stiffness, Real(-2), Real(2)) : Real(0);
}

/// One-dimensional cross-correlation: a band of rows gives x, a band of columns y.
template <class Group>
BT_FUNCTION Point<RealOf<Group>> compute_cross_correlation(Context<Group>& c, Point<RealOf<Group>> centre) {
  using Real = RealOf<Group>;
  using Lanes = LanesOf<Group>;
  const auto& space = c.space;
  const Real step = default_radial_step_px;
  for (int iteration = 0; iteration < 3; ++iteration) {
    const Real radius = max(clear_radius(c.job, centre), Real(3));
    const int count = static_cast<int>(radius / step) + 1;
    const int band = min(c.setup.settings.xcor_band_px, static_cast<int>(2 * radius));
    c.group.sync();
    // Profiles 0 to 3 run towards +x, -x, +y and -y.
    c.group.for_grid(count, {0, 4}, [&](int index, int side) BT_LAMBDA {
      const Lanes distance = min(c.group.ramp(index) * Lanes(step), Lanes(radius));
      const Lanes along = side % 2 == 0 ? distance : -distance;
      Lanes sum(0);
      Lanes total(0);
      for (int line = 0; line < band; ++line) {
        const Lanes across(Real(line) - Real(band - 1) / 2);
        const Lanes value = sample_between(c, Lanes(centre.x) + (side < 2 ? along : across),
                                           Lanes(centre.y) + (side < 2 ? across : along));
        const Lanes squared = along * along + across * across + Lanes(Real(1e-6));
        const Lanes weight = select(is_number(value), c.get_radial_weight(squared * rsqrt(squared)), Lanes(0));
        sum += select(is_number(value), weight * value, Lanes(0));
        total += weight;
      }
      c.group.store(space.get_profile(side) + index, sum / total);
    });
    c.group.sync();
    const auto taper = [&](Lanes index) BT_LAMBDA {
      return clamp((Lanes(radius / step - 1) - index) * Lanes(0.25), Lanes(0), Lanes(1));
    };
    const Real dx = get_profile_offset(c, space.get_profile(0), space.get_profile(1), nullptr, count, taper);
    const Real dy = get_profile_offset(c, space.get_profile(2), space.get_profile(3), nullptr, count, taper);
    centre = {centre.x + dx * step, centre.y + dy * step};
  }
  return centre;
}

/// Quadrant interpolation (van Loenhout 2012). With `align`, the half profiles are matched to the table's profile
/// at `z`, times `gain`, instead of to each other.
template <class Group>
BT_FUNCTION Point<RealOf<Group>> compute_quadrant_interpolation(Context<Group>& c, Point<RealOf<Group>> centre,
                                                                bool align, RealOf<Group> z, RealOf<Group> gain) {
  using Real = RealOf<Group>;
  using Lanes = LanesOf<Group>;
  const auto& space = c.space;
  const Real step = align ? c.table->radial_step_px : default_radial_step_px;
  for (int iteration = 0; iteration < c.setup.settings.qi_iterations; ++iteration) {
    const Real radius = max(clear_radius(c.job, centre), Real(3));
    const int count = min(static_cast<int>(radius / step) + 1, align ? c.table->radial_intervals : space.radii - 4);
    sample_quadrants<true>(c, {centre, count, step, get_dense_angles_per_quadrant(space.roi)});
    // Profiles 0 to 3 become the right, left, lower and upper halves; 4 the table's profile; 5 their weight.
    c.group.for_each(count, [&](int i) BT_LAMBDA {
      std::array<Real, 4> means;
      Real variance = 0;
      BT_UNROLL
      for (int q = 0; q < 4; ++q) {
        means[q] = space.get_profile(q)[i] / space.get_profile(4 + q)[i];
        variance += 1 / space.get_profile(4 + q)[i];
      }
      space.get_profile(5)[i] = 1 / variance;
      space.get_profile(0)[i] = (means[0] + means[3]) / 2;
      space.get_profile(1)[i] = (means[1] + means[2]) / 2;
      space.get_profile(2)[i] = (means[0] + means[1]) / 2;
      space.get_profile(3)[i] = (means[2] + means[3]) / 2;
      space.get_profile(4)[i] = align ? gain * get_table_profile(c, z, i) : Real(0);
    });
    c.group.sync();
    const auto weight = [&](Lanes index) BT_LAMBDA {
      const Lanes taper = clamp((Lanes(radius / step - 1) - index) * Lanes(0.25), Lanes(0), Lanes(1));
      return index * taper * c.group.gather(space.get_profile(5), index) * c.get_radial_weight(index * Lanes(step));
    };
    const Real* model = align ? space.get_profile(4) : nullptr;
    // A half profile moves by the mean of the cosine, 2 / pi, of the bead's offset.
    const Real scale = Real(1.5707963) * step;
    const Real dx = get_profile_offset(c, space.get_profile(0), space.get_profile(1), model, count, weight);
    const Real dy = get_profile_offset(c, space.get_profile(2), space.get_profile(3), model, count, weight);
    centre = {centre.x + dx * scale, centre.y + dy * scale};
  }
  return centre;
}

/// The width of the Gaussian whose slope best matches that of the fitted rings.
template <class Group>
BT_FUNCTION RealOf<Group> compute_best_gaussian_width(Context<Group>& c, const Rings<RealOf<Group>>& rings) {
  using Real = RealOf<Group>;
  constexpr int widths = 12;
  const auto width_px = [&](int index)
                            BT_LAMBDA { return std::pow(Real(c.space.roi) / 5, Real(index) / (widths - 1)); };
  c.group.sync();
  c.group.for_each(widths, [&](int index) BT_LAMBDA {
    const Real scale = 1 / (width_px(index) * rings.shape.intervals_per_px);
    Real product = 0;
    Real squares = 0;
    for (int i = 1; i < rings.intervals && Real(i) * scale < 4; ++i) {
      const Real slope = Real(i) * std::exp(-square(Real(i) * scale) / 2);
      product += Real(i) * slope * c.space.ring_cubics[4 * i + 1];
      squares += Real(i) * slope * slope;
    }
    c.space.scores[index] = square(product) / squares;
  });
  c.group.sync();
  int best = 0;
  for (int index = 1; index < widths; ++index) {
    best = c.space.scores[index] > c.space.scores[best] ? index : best;
  }
  return width_px(best);
}

/// Poisson maximum likelihood for a pixel-integrated Gaussian spot, bright or dark, by Fisher scoring.
template <class Group>
BT_FUNCTION Point<RealOf<Group>> compute_gaussian_mle(Context<Group>& c, Point<RealOf<Group>> centre,
                                                      RealOf<Group> level, RealOf<Group> width_px) {
  using Real = RealOf<Group>;
  using Lanes = LanesOf<Group>;
  const auto& space = c.space;
  const Real scale = Real(0.70710678) / width_px;
  const Point<Real> start = centre;
  Real intensity = 0;
  Real damping = 1;
  Point<Real> previous{};
  for (int iteration = 0; iteration < 20; ++iteration) {
    c.group.sync();
    // Profiles 0 and 2 hold the spot's fraction in each column and row, 1 and 3 their derivatives.
    c.group.for_each(2 * space.radii, [&](int item) BT_LAMBDA {
      const int axis = item / space.radii;
      const int i = item % space.radii;
      const Real low = (Real(i) - Real(0.5) - (axis == 0 ? centre.x : centre.y)) * scale;
      space.get_profile(2 * axis)[i] = (std::erf(low + scale) - std::erf(low)) / 2;
      space.get_profile(2 * axis + 1)[i] =
          (std::exp(-square(low)) - std::exp(-square(low + scale))) * scale * Real(0.56418958);
    });
    c.group.sync();
    // Counts below this would get absurd weights, after a dark frame has been subtracted.
    const Lanes floor(max(abs(level) / 8, abs(intensity) * square(scale) * Real(0.003)) + Real(1e-20));
    std::array<Lanes, 4 + get_triangle_index(4, 0)> sums{};
    c.group.for_grid(space.roi, {0, space.roi}, [&](int x, int y) BT_LAMBDA {
      const Lanes column = c.group.load(space.get_profile(0) + x);
      const Lanes row(space.get_profile(2)[y]);
      const std::array<Lanes, 4> derivatives{Lanes(intensity) * c.group.load(space.get_profile(1) + x) * row,
                                             column * Lanes(intensity * space.get_profile(3)[y]), column * row,
                                             Lanes(1)};
      const Lanes expected = Lanes(level) + Lanes(intensity) * derivatives[2];
      const Lanes residual = c.group.load(space.get_pixel(x, y)) - expected;
      const Lanes weight =
          select(is_number(residual), get_radial_weight_at(c, start, x, y) / max(expected, floor), Lanes(0));
      BT_UNROLL
      for (int i = 0; i < 4; ++i) {
        sums[i] += weight * derivatives[i] * select(is_number(residual), residual, Lanes(0));
        BT_UNROLL
        for (int j = 0; j <= i; ++j) {
          sums[4 + get_triangle_index(i, j)] += weight * derivatives[i] * derivatives[j];
        }
      }
    });
    const auto total = c.group.sum(sums);
    Cholesky<Real, 4> cholesky;
    cholesky.factorize(&total[4]);
    const auto step = cholesky.solve({total[0], total[1], total[2], total[3]});
    const Real last = Real(space.roi - 1);
    // Rings are steeper than any Gaussian, so full steps can swing to and fro.
    damping /=
        step[0] * previous.x + step[1] * previous.y < Real(-0.4) * (square(previous.x) + square(previous.y)) ? 2 : 1;
    previous = {step[0], step[1]};
    centre = {clamp(centre.x + clamp(damping * step[0], Real(-0.5), Real(0.5)), Real(0), last),
              clamp(centre.y + clamp(damping * step[1], Real(-0.5), Real(0.5)), Real(0), last)};
    intensity += step[2];
    level += step[3];
    if (iteration > 1 && square(step[0]) + square(step[1]) < Real(1e-8)) {
      break;
    }
  }
  return centre;
}

/// z from the radial profile: a weighted parabola through the seven planes around the best. The bias is measured by
/// treating the table's own profile at that z in the same way.
template <class Group>
BT_FUNCTION RealOf<Group> compute_radial_profile_z(Context<Group>& c, Point<RealOf<Group>> centre,
                                                   RingShape<RealOf<Group>> shape) {
  using Real = RealOf<Group>;
  const auto& space = c.space;
  const TableHeader& table = *c.table;
  const int radii = table.radial_intervals;
  compute_radial_profile<true>(
      c, {centre, radii, Real(table.radial_step_px), get_dense_angles_per_quadrant(space.roi), &shape});
  Real z = 0;
  Real measured = 0;
  for (int round = 0; round < (c.setup.settings.correct_z_bias ? 3 : 1); ++round) {
    if (round > 0) {
      c.group.sync();
      c.group.for_each(radii, [&](int i) BT_LAMBDA { space.get_profile(1)[i] = get_table_profile(c, z, i); });
      c.group.sync();
      Real sum = 0;
      Real weight = Real(1e-20);
      for (int i = 0; i < radii; ++i) {
        sum += space.get_profile(4)[i] * space.get_profile(1)[i];
        weight += space.get_profile(4)[i];
      }
      c.group.for_each(radii,
                       [&](int i) BT_LAMBDA { space.get_profile(0)[i] = space.get_profile(1)[i] - sum / weight; });
      c.group.sync();
    }
    const int plane = score_planes(c, space.get_profile(0), radii, 1);
    const Real found = convert_plane_to_z(table, compute_parabola_peak(space.scores, table.planes, plane, 3));
    measured = round == 0 ? found : measured;
    z = round == 0 ? found : z + measured - found;
  }
  return z;
}

}  // namespace beadtrack::inline BT_ISA
