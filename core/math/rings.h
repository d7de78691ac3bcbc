#pragma once

// The image model: pixel = light(x, y) * (background + contrast * lopsidedness(x, y) * L(distance, z)).

#include "core/math/profile.h"
#include "core/math/spline.h"

namespace beadtrack::inline BT_ISA {

template <class Real>
using Parameters = std::array<Real, parameter_count>;

/// L as it stands in the workspace: one cubic per radial interval, and after the last one without weight.
template <class Real>
struct Rings {
  RingShape<Real> shape;
  int intervals = 0;
  Real noise_slope = 0;     ///< a pixel's variance is proportional to 1 + noise_slope * L
  Real sharp_fraction = 1;  ///< of the variance of L, beyond a bowl such as vignetting makes
};

/// Fills the workspace's intervals from spline coefficients for L and for its change with z.
template <class Group>
BT_FUNCTION void store_intervals(Context<Group>& c, const Rings<RealOf<Group>>& rings, const RealOf<Group>* values,
                                 const RealOf<Group>* slopes) {
  using Real = RealOf<Group>;
  c.group.sync();
  c.group.for_each(rings.intervals + 1, [&](int interval) BT_LAMBDA {
    const int i = min(interval, rings.intervals - 1);
    const auto value = compute_spline_polynomial<Real>({values[i], values[i + 1], values[i + 2], values[i + 3]});
    const auto slope = compute_spline_polynomial<Real>({slopes[i], slopes[i + 1], slopes[i + 2], slopes[i + 3]});
    const Real fade = min(Real(rings.intervals - interval) / 2, Real(1));
    const Real variance = max(1 + rings.noise_slope * cubic(value, Real(0.5)), Real(0.1));
    Real* cubics = c.space.ring_cubics + 4 * interval;
    Real* extras = c.space.ring_extras + 4 * interval;
    BT_UNROLL
    for (int k = 0; k < 4; ++k) {
      cubics[k] = value[k];
    }
    // The nearest quadratic, by Chebyshev economisation. It steers the steps and does not move their end.
    extras[0] = slope[0] + slope[3] * Real(1.0 / 32);
    extras[1] = slope[1] - slope[3] * Real(9.0 / 16);
    extras[2] = slope[2] + slope[3] * Real(1.5);
    extras[3] = fade * c.get_radial_weight((Real(i) + Real(0.5)) / rings.shape.intervals_per_px) / variance;
  });
  c.group.sync();
}

/// Collapses the table at `z`.
template <class Group>
BT_FUNCTION Rings<RealOf<Group>> load_rings_from_table(Context<Group>& c, RealOf<Group> z) {
  using Real = RealOf<Group>;
  using Lanes = LanesOf<Group>;
  const TableHeader& table = *c.table;
  const int interval = get_spline_interval(z, table.z_intervals);
  const auto basis = compute_spline_basis(z - Real(interval));
  const auto basis_slope = compute_spline_basis_slope(z - Real(interval));
  const int row_length = table.total_intervals + 3;
  const float* rows = c.get_table_array(table.coefficients) + interval * row_length;
  c.group.sync();
  c.group.for_lanes(table.radial_intervals + 3, [&](int index) BT_LAMBDA {
    Lanes value(0);
    Lanes slope(0);
    BT_UNROLL
    for (int k = 0; k < 4; ++k) {
      const Lanes coefficient = c.group.load(rows + k * row_length + index);
      value += Lanes(basis[k]) * coefficient;
      slope += Lanes(basis_slope[k]) * coefficient;
    }
    c.group.store(c.space.get_profile(1) + index, value);
    c.group.store(c.space.get_profile(2) + index, slope);
  });
  Rings<Real> rings{{table, z}, table.radial_intervals, table.noise_slope};
  if (c.has_shape_change) {
    rings.shape.add_change(c.space.shape_change);
  }
  store_intervals(c, rings, c.space.get_profile(1), c.space.get_profile(2));
  return rings;
}

/// How much bilinear sampling blurs a profile: it adds this times the Laplacian in radial steps.
template <class Real>
BT_INLINE Real compute_bilinear_blur(Real radial_step_px) {
  return 1 / (12 * square(radial_step_px));
}

/// Takes L from the region's own radial profile about `parameters`, and sets their contrast and background.
template <class Group>
BT_FUNCTION Rings<RealOf<Group>> fit_rings_to_region(Context<Group>& c, Parameters<RealOf<Group>>& parameters) {
  using Real = RealOf<Group>;
  const auto& space = c.space;
  const Real step = default_radial_step_px;
  Rings<Real> rings{{}, static_cast<int>(Real(0.55) * Real(space.roi) / step), 0};
  const int radii = rings.intervals + 3;
  parameters[contrast] = 1;
  parameters[background] = compute_radial_profile<true>(
      c, {{parameters[at_x], parameters[at_y]}, radii, step, get_dense_angles_per_quadrant(space.roi)});
  std::array<Real, 5> sums{Real(1e-20)};
  Real darkest = 0;
  for (int i = 0; i < radii; ++i) {
    const Real bowl = square(Real(i) / Real(radii));
    const Real weight = space.get_profile(4)[i];
    const Real value = space.get_profile(0)[i];
    darkest = weight > 0 ? min(value, darkest) : darkest;
    sums = {sums[0] + weight, sums[1] + weight * bowl, sums[2] + weight * bowl * bowl, sums[3] + weight * bowl * value,
            sums[4] + weight * value * value};
  }
  rings.sharp_fraction = 1 - sums[3] / (sums[2] - square(sums[1]) / sums[0]) * sums[3] / sums[4];
  // Mostly shot noise, unless the values go well below zero and so do not count light.
  const Real level = parameters[background];
  rings.noise_slope = level > -darkest / 2 ? Real(0.9) / max(level, -darkest) : Real(0);
  const auto sample = [&](int index) BT_LAMBDA {
    // Masked radii, such as a saturated core, borrow from the next that has samples.
    int i = index < 0 ? -index : index;
    while (i < radii - 1 && !(space.get_profile(4)[i] > 0)) {
      ++i;
    }
    return space.get_profile(4)[i] > 0 ? space.get_profile(0)[i] : Real(0);
  };
  const Real sharpening = Real(1.0 / 6) + compute_bilinear_blur(step);
  c.group.for_each(radii, [&](int k) BT_LAMBDA {
    space.get_profile(1)[k] = sample(k - 1) - sharpening * (sample(k - 2) - 2 * sample(k - 1) + sample(k));
    space.get_profile(2)[k] = 0;
  });
  store_intervals(c, rings, space.get_profile(1), space.get_profile(2));
  return rings;
}

/// The model at some pixels, worked out in three stages. The derivatives for x, y and z leave out the factor
/// `contrast`, so that the normal matrix does not depend on it.
template <class Group>
struct ModelPixel {
  using Real = RealOf<Group>;
  using Lanes = LanesOf<Group>;

  Lanes dx;
  Lanes outward_x;
  Lanes outward_y;
  Lanes amplitude;
  Lanes interval;
  Lanes fraction;

  Lanes ring;
  Lanes ring_slope;
  Lanes ring_change;  ///< with z
  Lanes weight;

  Lanes value;
  std::array<Lanes, parameter_count> derivatives;

  BT_INLINE void locate(const Context<Group>& c, const Rings<Real>& rings, const Parameters<Real>& p, int x, int y) {
    dx = c.group.ramp(x) - Lanes(p[at_x]);
    // Field by field: GCC copies whole structs in small pieces, which stalls the vector loads that follow.
    const RingPosition<Lanes> found = rings.shape.position(dx, Lanes(Real(y) - p[at_y]));
    outward_x = found.outward_x;
    outward_y = found.outward_y;
    amplitude = found.amplitude;
    const Lanes radius = min(found.radius, Lanes(Real(rings.intervals)));
    interval = to_record_key(floor(radius));
    fraction = radius - floor(radius);
  }

  BT_INLINE void find_entry(const Context<Group>& c) {
    const Lanes t = fraction;
    const auto k = c.group.gather4(c.space.ring_cubics, interval);
    // Horner's scheme for the cubic and its slope together.
    const Lanes second = k[2] + t * k[3];
    const Lanes first = k[1] + t * second;
    ring = k[0] + t * first;
    ring_slope = first + t * (second + t * k[3]);
    const auto extra = c.group.gather4(c.space.ring_extras, interval);
    ring_change = extra[0] + t * (extra[1] + t * extra[2]);
    weight = extra[3];
  }

  BT_INLINE void illuminate(const Parameters<Real>& p, int y) {
    const Lanes dy(Real(y) - p[at_y]);
    const Lanes light = Lanes(1 + p[slope_y] * (Real(y) - p[at_y])) + Lanes(p[slope_x]) * dx;
    const Lanes unlit = Lanes(p[background]) + (Lanes(p[contrast]) * amplitude) * ring;
    const Lanes gain = light * amplitude;
    const Lanes inward = -(gain * ring_slope);
    value = unlit * light;
    derivatives[at_x] = inward * outward_x;
    derivatives[at_y] = inward * outward_y;
    derivatives[at_z] = gain * ring_change;
    derivatives[contrast] = gain * ring;
    derivatives[background] = light;
    derivatives[slope_x] = unlit * dx;
    derivatives[slope_y] = unlit * dy;
  }
};

template <class Group>
BT_INLINE ModelPixel<Group> get_model_at(const Context<Group>& c, const Rings<RealOf<Group>>& rings,
                                         const Parameters<RealOf<Group>>& p, int x, int y) {
  ModelPixel<Group> model;
  model.locate(c, rings, p, x, y);
  model.find_entry(c);
  model.illuminate(p, y);
  return model;
}

}  // namespace beadtrack::inline BT_ISA
