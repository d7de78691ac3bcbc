#pragma once

// Radial profiles, and z from comparing them with the table's planes.

#include "core/math/cell_weights.h"
#include "core/math/pixels.h"
#include "core/math/ring_shape.h"

namespace beadtrack::inline BT_ISA {

/// Radii 0, step, 2 step, ...; the angles divide each quadrant evenly.
template <class Real>
struct PolarGrid {
  Point<Real> centre;
  int radii;
  Real step_px;
  int angles_per_quadrant;
  const RingShape<Real>* shape = nullptr;  ///< of the rings to follow; null for circles
};

/// About one sample a pixel where the circles touch the region's sides.
BT_INLINE int get_dense_angles_per_quadrant(int roi) { return roi * 5 / 8; }

/// How many of the table's radii lie within the region's sides, for a bead at its middle.
template <class Group>
BT_INLINE int get_whole_circles(const Context<Group>& c) {
  return min(static_cast<int>(RealOf<Group>(c.space.roi) / 2 / c.table->radial_step_px), c.table->radial_intervals);
}

/// Per quadrant, the mean of weight times sample in `space.profile(q)` and of weight in `space.profile(4 + q)`.
/// Quadrants 0 to 3 lie towards (+x, +y), (-x, +y), (-x, -y) and (+x, -y).
template <bool Bilinear, class Group>
BT_FUNCTION void sample_quadrants(Context<Group>& c, const PolarGrid<RealOf<Group>>& grid) {
  using Real = RealOf<Group>;
  using Lanes = LanesOf<Group>;
  c.group.sync();
  c.group.for_grid(grid.radii, {0, 4}, [&](int index, int quadrant) BT_LAMBDA {
    const Lanes radius = c.group.ramp(index) * Lanes(grid.step_px);
    const Point<Real> sign{Real(quadrant == 0 || quadrant == 3 ? 1 : -1), Real(quadrant < 2 ? 1 : -1)};
    // Small circles need fewer samples. They go by blocks of radii, so that every backend takes the same.
    const int block_end = index / max_lanes * max_lanes + max_lanes;
    const int angles = min(grid.angles_per_quadrant, static_cast<int>(Real(1.3) * Real(block_end) * grid.step_px) + 1);
    const Real half_turn = Real(0.7853981633974483) / Real(angles);
    Point<Real> direction{std::cos(half_turn), std::sin(half_turn)};
    const Point<Real> rotation{1 - 2 * square(direction.y), 2 * direction.x * direction.y};
    Lanes sum(0);
    Lanes count(0);
    for (int angle = 0; angle < angles; ++angle) {
      Point<Real> ray{sign.x * direction.x, sign.y * direction.y};
      if (grid.shape != nullptr) {
        const Real length = grid.shape->intervals_per_px / grid.shape->position(ray.x, ray.y).radius;
        ray = {ray.x * length, ray.y * length};
      }
      const Lanes x = Lanes(grid.centre.x) + radius * Lanes(ray.x);
      const Lanes y = Lanes(grid.centre.y) + radius * Lanes(ray.y);
      const Lanes value = Bilinear ? sample_between(c, x, y) : sample_nearest(c, x, y);
      const Lanes weight = Bilinear && c.has_bands ? get_band_weight_near(c, x, y) : Lanes(1);
      sum += select(is_number(value), weight * value, Lanes(0));
      count += select(is_number(value), weight, Lanes(0));
      direction = {direction.x * rotation.x - direction.y * rotation.y,
                   direction.x * rotation.y + direction.y * rotation.x};
    }
    c.group.store(c.space.get_profile(quadrant) + index, sum * Lanes(1 / Real(angles)));
    c.group.store(c.space.get_profile(4 + quadrant) + index, count * Lanes(1 / Real(angles)));
  });
  c.group.sync();
}

/// The mean over all angles in `space.profile(0)`, less the overall mean that is returned, and in `space.profile(4)`
/// its weight: the pixels it stands for, times the user's radial weight. A radius without samples has weight zero.
template <bool Bilinear, class Group>
BT_FUNCTION RealOf<Group> compute_radial_profile(Context<Group>& c, const PolarGrid<RealOf<Group>>& grid) {
  using Real = RealOf<Group>;
  using Lanes = LanesOf<Group>;
  const auto& space = c.space;
  sample_quadrants<Bilinear>(c, grid);
  std::array<Lanes, 2> sums{};
  c.group.for_lanes(grid.radii, [&](int index) BT_LAMBDA {
    const auto inside = c.group.ramp(index) < Lanes(Real(grid.radii));
    const auto total = [&](int first) BT_LAMBDA {
      const Real* p = space.get_profile(first) + index;
      const Lanes sum = c.group.load(p) + c.group.load(p + space.radii) + c.group.load(p + 2 * space.radii) +
                        c.group.load(p + 3 * space.radii);
      return select(inside, sum, Lanes(0));
    };
    const Lanes count = total(4);
    const Lanes mean = total(0) / max(count, Lanes(Real(1e-6)));
    const Lanes radius = select(inside, c.group.ramp(index) * Lanes(grid.step_px), Lanes(0));
    const Lanes weight = count * (radius + Lanes(grid.step_px / 8)) * c.get_radial_weight(radius);
    c.group.store(space.get_profile(0) + index, mean);
    c.group.store(space.get_profile(4) + index, weight);
    sums[0] += weight * mean;
    sums[1] += weight;
  });
  const auto [weighted, weight] = c.group.sum(sums);
  const Real level = weight > 0 ? weighted / weight : Real(0);
  c.group.for_lanes(grid.radii, [&](int index) BT_LAMBDA {
    c.group.store(space.get_profile(0) + index, c.group.load(space.get_profile(0) + index) - Lanes(level));
  });
  c.group.sync();
  return level;
}

/// Correlates a zero-mean `profile` with every plane of the table, into `space.scores`, and returns the best plane.
/// The profile has a value for every `radial_stride`-th radius of the table. Maximising this score is minimising the
/// weighted squared difference of profiles normalised to zero mean and unit RMS.
template <class Group>
BT_FUNCTION int score_planes(Context<Group>& c, const RealOf<Group>* profile, int radii, int radial_stride) {
  using Real = RealOf<Group>;
  using Lanes = LanesOf<Group>;
  const int planes = c.table->planes;
  const int row_length = round_up(planes, max_lanes);
  const float* templates = c.get_table_array(c.table->profiles);
  const Real* weights = c.space.get_profile(4);
  Lanes best(Real(-1e30));
  c.group.for_lanes(planes, [&](int plane) BT_LAMBDA {
    Real total = Real(1e-20);
    Lanes sum(0);
    Lanes squares(0);
    Lanes products(0);
    for (int i = 0; i < radii; ++i) {
      const Lanes value = c.group.load(templates + i * radial_stride * row_length + plane);
      const Lanes weighted = value * Lanes(weights[i]);
      total += weights[i];
      sum += weighted;
      squares += weighted * value;
      products += weighted * Lanes(profile[i]);
    }
    const Lanes spread = max(squares - sum * sum * Lanes(1 / total), Lanes(Real(1e-30)));
    const Lanes score = select(c.group.ramp(plane) < Lanes(Real(planes)), products * rsqrt(spread), Lanes(Real(-1e30)));
    c.group.store(c.space.scores + plane, score);
    best = max(score, best);
  });
  const Lanes peak(c.group.reduce_max(best));
  Lanes where(0);
  c.group.for_lanes(planes, [&](int plane) BT_LAMBDA {
    where = max(select(c.group.load(c.space.scores + plane) >= peak, c.group.ramp(plane), Lanes(0)), where);
  });
  const Real plane = c.group.reduce_max(where);
  c.group.sync();
  return min(static_cast<int>(plane), planes - 1);
}

/// The vertex of a parabola through the 2 * half + 1 values around `peak`, weighted towards the middle.
template <class Real>
BT_INLINE Real compute_parabola_peak(const Real* values, int count, int peak, int half) {
  const int middle = clamp(peak, half, count - 1 - half);
  std::array<Real, 3> moments{};
  std::array<Real, 3> sums{};
  for (int i = -half; i <= half; ++i) {
    const Real t = Real(i);
    const Real weight = square(1 - square(t / Real(half + 1)));
    const Real value = weight * (values[middle + i] - values[middle]);
    moments = {moments[0] + weight, moments[1] + weight * t * t, moments[2] + weight * square(t * t)};
    sums = {sums[0] + value, sums[1] + value * t, sums[2] + value * t * t};
  }
  const Real curvature = (sums[2] * moments[0] - sums[0] * moments[1]) / (moments[2] * moments[0] - square(moments[1]));
  if (!(curvature < 0)) {
    return Real(peak);
  }
  return clamp(Real(middle) - sums[1] / moments[1] / (2 * curvature), Real(peak - 1), Real(peak + 1));
}

template <class Real>
BT_INLINE Real convert_plane_to_z(const TableHeader& table, Real plane) {
  return plane * Real(table.z_intervals) / Real(table.planes - 1);
}

/// The table's radial profile at `z` and one radius, by cubic interpolation between its planes.
template <class Group>
BT_INLINE RealOf<Group> get_table_profile(const Context<Group>& c, RealOf<Group> z, int radius_index) {
  using Real = RealOf<Group>;
  const TableHeader& table = *c.table;
  const Real plane = z * Real(table.planes - 1) / Real(table.z_intervals);
  const int first = clamp(static_cast<int>(plane) - 1, 0, table.planes - 4);
  const float* p = c.get_table_array(table.profiles) + radius_index * round_up(table.planes, max_lanes) + first;
  const Real t = plane - Real(first);
  return (t - 2) * (t - 3) * (p[1] * t / 2 - p[0] * (t - 1) / 6) +
         t * (t - 1) * (p[3] * (t - 2) / 6 - p[2] * (t - 3) / 2);
}

/// The fraction of the region's radial profile, beyond noise, that the table's profile at `z` leaves unexplained.
/// A wrong z shows in it in full, while the rings' asymmetry averages out.
template <class Group>
BT_FUNCTION RealOf<Group> compute_profile_misfit(Context<Group>& c, Point<RealOf<Group>> centre,
                                                 const RingShape<RealOf<Group>>& shape, RealOf<Group> z,
                                                 RealOf<Group> noise_variance) {
  using Real = RealOf<Group>;
  constexpr int angles = 16;
  const auto& space = c.space;
  const int radii = get_whole_circles(c);
  compute_radial_profile<true>(c, {centre, radii, Real(c.table->radial_step_px), angles, &shape});
  c.group.for_each(radii, [&](int i) BT_LAMBDA { space.get_profile(1)[i] = get_table_profile(c, z, i); });
  c.group.sync();
  std::array<Real, 5> sums{Real(1e-20), 0, Real(1e-20), 0, Real(1e-20)};
  for (int i = 0; i < radii; ++i) {
    const Real weight = space.get_profile(4)[i];
    const Real detected = space.get_profile(0)[i];
    const Real expected = space.get_profile(1)[i];
    sums = {sums[0] + weight, sums[1] + weight * expected, sums[2] + weight * expected * expected,
            sums[3] + weight * expected * detected, sums[4] + weight * detected * detected};
  }
  const auto [weight, sum, squares, products, seen_squares] = sums;
  const Real explained = products / (squares - sum * sum / weight) * products;
  return 1 - (explained + weight * noise_variance / (2 * angles)) / seen_squares;
}

}  // namespace beadtrack::inline BT_ISA
