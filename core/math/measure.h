#pragma once

// The whole job for one region: the one function that every backend calls.

#include "core/math/classic.h"
#include "core/math/neighbour_rings.h"
#include "core/math/search.h"

namespace beadtrack::inline BT_ISA {

/// Whether the frame's edge comes close enough to `centre` to cut the inner rings.
template <class Real>
BT_INLINE bool is_near_frame_edge(const RegionJob& job, int roi, Point<Real> centre) {
  const Real x = centre.x - Real(job.skip_x);
  const Real y = centre.y - Real(job.skip_y);
  const Real limit = Real(0.3) * Real(roi);
  return ((job.frame_edges & 1U) != 0 && x < limit) || ((job.frame_edges & 2U) != 0 && y < limit) ||
         ((job.frame_edges & 4U) != 0 && Real(job.columns - 1) - x < limit) ||
         ((job.frame_edges & 8U) != 0 && Real(job.rows - 1) - y < limit);
}

/// Replaces the fit's position with that of one of QTrk's methods. The fit is efficient, so the square of their
/// difference estimates the variance that the method adds.
template <class Group>
BT_FUNCTION void apply_classic_method(Context<Group>& c, ClassifiedFit<RealOf<Group>>& classified) {
  using Real = RealOf<Group>;
  Fit<Real>& fit = classified.fit;
  Parameters<Real>& p = fit.parameters;
  const Method method = c.setup.settings.method;
  const bool has_z = c.table != nullptr && classified.status == Status::ok;
  Point<Real> centre{p[at_x], p[at_y]};
  if (method == Method::com) {
    centre = compute_centre_of_mass(c, centre, p[background]);
  } else if (method == Method::xcor) {
    centre = compute_cross_correlation(c, centre);
  } else if (method == Method::gauss) {
    const Real supplied_px = c.setup.settings.gauss_sigma_px;
    centre = compute_gaussian_mle(c, centre, p[background],
                                  supplied_px > 0 ? supplied_px : compute_best_gaussian_width(c, fit.rings));
  } else {
    centre = compute_quadrant_interpolation(c, centre, method == Method::qi_align && has_z, p[at_z], p[contrast]);
  }
  if (!(square(centre.x - p[at_x]) + square(centre.y - p[at_y]) < 1)) {
    classified.status = Status::poor_fit;
    return;
  }
  const std::array<Real, 3> position{centre.x, centre.y,
                                     has_z ? compute_radial_profile_z(c, centre, fit.rings.shape) : p[at_z]};
  if (abs(position[at_z] - p[at_z]) > 2 + 5 * fit.sigma[at_z]) {
    classified.status = Status::poor_fit;
  }
  BT_UNROLL
  for (int axis = 0; axis < 3; ++axis) {
    fit.sigma[axis] = std::sqrt(square(fit.sigma[axis]) + square(position[axis] - p[axis]));
    p[axis] = position[axis];
  }
}

/// Into roi * roi values.
template <class Real>
BT_INLINE void export_pixels(const Workspace<Real>& space, float* pixels) {
  for (int y = 0; pixels != nullptr && y < space.roi; ++y) {
    for (int x = 0; x < space.roi; ++x) {
      pixels[y * space.roi + x] = static_cast<float>(*space.get_pixel(x, y));
    }
  }
}

/// Even a poor fit describes the bead's rings better than nothing does.
template <class Group>
BT_FUNCTION void export_pose(const Context<Group>& c, const ClassifiedFit<RealOf<Group>>& classified) {
  const Parameters<RealOf<Group>>& p = classified.fit.parameters;
  const bool found = classified.fit.from_table && classified.status != Status::lost;
  c.group.for_each(1, [&](int) BT_LAMBDA {
    BeadPose& pose = c.job.poses[0];
    pose.position = {static_cast<float>(p[at_x]), static_cast<float>(p[at_y]), static_cast<float>(p[at_z])};
    pose.light_slope = {static_cast<float>(p[slope_x]), static_cast<float>(p[slope_y])};
    pose.contrast = found ? static_cast<float>(p[contrast]) : 0;
    for (int term = 0; term < asymmetry_terms; ++term) {
      pose.shape_change[term] = c.has_shape_change ? static_cast<float>(c.space.shape_change[term]) : 0;
    }
  });
}

template <class Group>
BT_FUNCTION void export_detail(const Context<Group>& c, const ClassifiedFit<RealOf<Group>>& classified,
                               FitDetail& detail) {
  for (int i = 0; i < parameter_count; ++i) {
    detail.parameters[i] = static_cast<float>(classified.fit.parameters[i]);
  }
  detail.variance = static_cast<float>(classified.first_variance);
  detail.noise_variance = static_cast<float>(classified.noise_variance);
  export_pixels(c.space, detail.pixels);
}

/// `WithClassic` may be false if the method is `fit`, for a smaller kernel. `detail` may be null.
template <bool WithClassic, class Group>
BT_FUNCTION Measurement measure_region(Group& group, const Workspace<RealOf<Group>>& space, const KernelSetup& setup,
                                       const RegionJob& job, FitDetail* detail) {
  using Real = RealOf<Group>;
  constexpr float unknown = not_a_number<float>;
  Measurement result{{unknown, unknown, unknown}, {unknown, unknown, unknown}, unknown, Status::lost};
  if (job.columns == 0) {
    return result;
  }
  Context<Group> c{group, space, setup, job, job.table >= 0 ? setup.tables + job.table : nullptr};
  const Real saturated = prepare_pixels(c);
  apply_gain_map(c);
  c.interference_variance = Real(fit_limits::max_interference_fraction) * subtract_neighbours(c, {0, space.roi});
  ClassifiedFit<Real> classified = find_bead(c, detail != nullptr);
  if (job.poses != nullptr) {
    export_pose(c, classified);
  }
  result.gain_map_stale = c.gain_map_stale;
  if (detail != nullptr) {
    export_detail(c, classified, *detail);
  }
  const auto has_xy = [&]() BT_LAMBDA {
    return classified.status == Status::ok || classified.status == Status::out_of_range ||
           classified.status == Status::ambiguous_z;
  };
  if constexpr (WithClassic) {
    if (setup.settings.method != Method::fit && has_xy()) {
      apply_classic_method(c, classified);
    }
  }

  const Fit<Real>& fit = classified.fit;
  const int measured_axes = !has_xy() ? 0 : classified.status == Status::ok && c.table != nullptr ? 3 : 2;
  BT_UNROLL
  for (int axis = 0; axis < 3; ++axis) {
    if (axis < measured_axes) {
      result.position[axis] = static_cast<float>(fit.parameters[axis]);
      result.sigma[axis] = static_cast<float>(fit.sigma[axis]);
    }
  }
  if (measured_axes == 3 && detail == nullptr) {
    result.sigma[at_z] =
        static_cast<float>(std::sqrt(square(fit.sigma[at_z]) + get_table_z_variance(c, fit.parameters[at_z])));
  }
  result.residual = classified.status == Status::lost ? unknown : static_cast<float>(classified.residual);
  const Point<Real> centre = classified.status == Status::lost
                                 ? Point<Real>{space.get_middle(), space.get_middle()}
                                 : Point<Real>{fit.parameters[at_x], fit.parameters[at_y]};
  if (saturated > (classified.status == Status::ok ? Real(0.02) : Real(0.005))) {
    result.status = Status::saturated;
  } else {
    result.status = is_near_frame_edge(job, space.roi, centre) ? Status::edge : classified.status;
  }
  return result;
}

}  // namespace beadtrack::inline BT_ISA
