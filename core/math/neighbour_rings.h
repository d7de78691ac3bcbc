#pragma once

// Subtracts the rings of other beads from a region, so that its own bead can be fitted as if it were alone.

#include "core/math/rings.h"

namespace beadtrack::inline BT_ISA {

/// Fills `space.ring_cubics` with what a bead adds to the background, and a last interval of zeros. Returns this
/// thread's part of the sum of squares over the `window_intervals` on either side of `distance_intervals`.
template <class Group>
BT_FUNCTION LanesOf<Group> load_neighbour_rings(Context<Group>& c, const BeadPose& pose,
                                                RealOf<Group> distance_intervals, RealOf<Group> window_intervals) {
  using Real = RealOf<Group>;
  using Lanes = LanesOf<Group>;
  const TableHeader& table = c.setup.tables[pose.table];
  const int interval = get_spline_interval(Real(pose.position[at_z]), table.z_intervals);
  const auto basis = compute_spline_basis(Real(pose.position[at_z]) - Real(interval));
  const int row_length = table.total_intervals + 3;
  const float* rows = c.get_table_array(table.added_rings) + interval * row_length;
  Real* values = c.space.profiles;
  Lanes squares(0);
  c.group.sync();
  c.group.for_lanes(row_length + 1, [&](int index) BT_LAMBDA {
    Lanes value(0);
    BT_UNROLL
    for (int k = 0; k < 4; ++k) {
      value += Lanes(basis[k]) * c.group.load(rows + k * row_length + index);
    }
    const Lanes radius = c.group.ramp(index);
    value = select(radius < Lanes(Real(table.total_intervals)), value * Lanes(Real(pose.contrast)), Lanes(0));
    c.group.store(values + index, value);
    squares +=
        value * value * max(Lanes(1) - abs(radius - Lanes(distance_intervals)) * Lanes(1 / window_intervals), Lanes(0));
  });
  c.group.sync();
  c.group.for_each(table.total_intervals + 1, [&](int i) BT_LAMBDA {
    const auto polynomial = compute_spline_polynomial<Real>({values[i], values[i + 1], values[i + 2], values[i + 3]});
    BT_UNROLL
    for (int k = 0; k < 4; ++k) {
      c.space.ring_cubics[4 * i + k] = polynomial[k];
    }
  });
  c.group.sync();
  return squares;
}

/// Subtracts the job's neighbours from some rows. Returns the variance of their rings around the middle of the region.
template <class Group>
BT_FUNCTION RealOf<Group> subtract_neighbours(Context<Group>& c, Rows rows) {
  using Real = RealOf<Group>;
  using Lanes = LanesOf<Group>;
  const auto& space = c.space;
  const Real window_intervals = Real(space.roi) / (4 * Real(default_radial_step_px));
  std::array<Lanes, 1> squares{};
  for (int index = 1; index <= c.job.neighbour_count; ++index) {
    const BeadPose& pose = c.job.poses[index];
    const TableHeader& table = c.setup.tables[pose.table];
    const Point<Real> centre{pose.position[at_x], pose.position[at_y]};
    RingShape<Real> shape(table, pose.position[at_z]);
    shape.add_change(pose.shape_change.data());
    const Real distance_px = std::sqrt(square(centre.x - space.get_middle()) + square(centre.y - space.get_middle()));
    squares[0] += load_neighbour_rings(c, pose, distance_px * shape.intervals_per_px, window_intervals);

    const Lanes max_radius(Real(table.total_intervals));
    struct Pixel {
      Lanes amplitude;
      Lanes interval;
      Lanes fraction;
    };
    const auto set_radius = [&](Lanes radius, Pixel& p) BT_LAMBDA {
      radius = min(radius, max_radius);
      p.interval = to_record_key(floor(radius));
      p.fraction = radius - floor(radius);
    };
    const auto subtract = [&](int x, int y, Pixel& p) BT_LAMBDA {
      const auto k = c.group.gather4(space.ring_cubics, p.interval);
      const Lanes ring = k[0] + p.fraction * (k[1] + p.fraction * (k[2] + p.fraction * k[3]));
      c.group.store(space.get_pixel(x, y), c.group.load(space.get_pixel(x, y)) - p.amplitude * ring);
    };
    const Point<Real> slope{pose.light_slope[0], pose.light_slope[1]};
    const auto get_light = [&](Lanes dx, Real dy) BT_LAMBDA { return Lanes(1 + slope.y * dy) + Lanes(slope.x) * dx; };
    if (shape.is_round()) {
      const auto locate = [&](int x, int y, Pixel& p) BT_LAMBDA {
        const Lanes dx = c.group.ramp(x) - Lanes(centre.x);
        const Real dy = Real(y) - centre.y;
        const Lanes squared = dx * dx + Lanes(dy * dy + Real(1e-12));
        set_radius(squared * Lanes(shape.intervals_per_px) * rsqrt(squared), p);
        p.amplitude = get_light(dx, dy);
      };
      for_grid_in_stages<Pixel>(c.group, space.roi, rows, locate, subtract);
    } else {
      const auto locate = [&](int x, int y, Pixel& p) BT_LAMBDA {
        const Lanes dx = c.group.ramp(x) - Lanes(centre.x);
        const Real dy = Real(y) - centre.y;
        const RingPosition<Lanes> found = shape.position(dx, Lanes(dy));
        set_radius(found.radius, p);
        p.amplitude = found.amplitude * get_light(dx, dy);
      };
      for_grid_in_stages<Pixel>(c.group, space.roi, rows, locate, subtract);
    }
  }
  return c.job.neighbour_count > 0 ? c.group.sum(squares)[0] / window_intervals : Real(0);
}

}  // namespace beadtrack::inline BT_ISA
