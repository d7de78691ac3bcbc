#pragma once

// Finds the bead in a region, from up to three starts.

#include "core/math/center.h"
#include "core/math/z_candidates.h"

namespace beadtrack::inline BT_ISA {

/// z, contrast and background from a coarse radial profile about `centre`, at the candidates' current plane.
template <class Group>
BT_FUNCTION Parameters<RealOf<Group>> start_from_table(Context<Group>& c, Point<RealOf<Group>> centre, bool thorough,
                                                       ZCandidates<RealOf<Group>>& candidates) {
  using Real = RealOf<Group>;
  using Lanes = LanesOf<Group>;
  const TableHeader& table = *c.table;
  const int radius = get_whole_circles(c);
  const int stride = thorough || radius < 24 ? 1 : 2;
  const int radii = radius / stride;
  const int angles = thorough ? get_dense_angles_per_quadrant(c.space.roi) : 8;
  const Real level = compute_radial_profile<false>(c, {centre, radii, Real(stride) * table.radial_step_px, angles});
  const int best_plane = score_planes(c, c.space.get_profile(0), radii, stride);
  const int plane = candidates.plane < 0 ? best_plane : candidates.plane;
  candidates.plane = plane;
  candidates.next_plane = find_next_peak(
      c, plane,
      Real(candidates.count == 0 ? candidate_limits::min_score_fraction : candidate_limits::min_later_score_fraction) *
          c.space.scores[best_plane]);

  const int row_length = round_up(table.planes, max_lanes) * stride;
  const float* best = c.get_table_array(table.profiles) + plane;
  std::array<Lanes, 4> sums{};
  c.group.for_lanes(radii, [&](int index) BT_LAMBDA {
    const Lanes row = min(c.group.ramp(index), Lanes(Real(radii - 1)));
    const Lanes value = c.group.gather(best, row * Lanes(Real(row_length)));
    const Lanes weight = c.group.load(c.space.get_profile(4) + index);
    sums = {sums[0] + weight, sums[1] + weight * value, sums[2] + weight * value * value,
            sums[3] + weight * value * c.group.load(c.space.get_profile(0) + index)};
  });
  const auto [weight, sum, squares, products] = c.group.sum(sums);
  const Real mean = weight > 0 ? sum / weight : Real(0);
  const Real gain = clamp(products / (squares - sum * mean), Real(1e-9), Real(1e9));
  const Real z = convert_plane_to_z(table, compute_parabola_peak(c.space.scores, table.planes, plane, 1));
  return {centre.x, centre.y, z, gain, level - gain * mean, 0, 0};
}

/// Nearly every region takes the first attempt only: the table from a quick start. The second fits the region's own
/// radial profile from a careful start, which tells whether there is a bead at all. The third is the table again,
/// from there.
template <class Group>
BT_FUNCTION ClassifiedFit<RealOf<Group>> find_bead(Context<Group>& c, bool for_builder) {
  using Real = RealOf<Group>;
  const Real roi = Real(c.space.roi);
  ClassifiedFit<Real> classified;
  Point<Real> centre{c.space.get_middle(), c.space.get_middle()};
  // What the second attempt found.
  std::array<Real, 2> own_sigma{};
  Real own_variance = 0;
  Status own_status = Status::lost;

  for (int attempt = c.table != nullptr ? 0 : 1; attempt < 3; ++attempt) {
    if (attempt == 1 || (attempt == 0 && for_builder)) {
      mask_spikes(c);
    }
    if (attempt == 1) {
      centre = {c.space.get_middle(), c.space.get_middle()};
    }
    const bool core_only = c.table != nullptr && c.table->core_only;
    const int centrings = core_only ? 2 : attempt == 0 ? 1 : attempt == 1 ? 3 : 0;
    for (int i = 0; i < centrings; ++i) {
      const Real window = core_only ? (i == 0 ? Real(0.3) : Real(0.22)) : (i == 0 ? Real(0.45) : Real(0.33));
      centre = compute_symmetry_centre(c, centre, roi * window);
    }
    const Status first_status = classified.status;
    ZCandidates<Real> candidates;
    do {
      classified = {};
      classified.fit.from_table = attempt != 1;
      classified.fit.parameters =
          attempt != 1 ? start_from_table(c, centre, attempt == 2, candidates) : Parameters<Real>{centre.x, centre.y};
      classify_fit(c, classified, fit_robustly(c, classified, for_builder), for_builder);
      // An empty region scores alike at many z.
      candidates.next_plane = candidates.count == 0 && classified.status == Status::lost ? -1 : candidates.next_plane;
    } while (candidates.advance(classified));
    if (attempt != 1) {
      if (classified.status == Status::ok) {
        classified.status = !for_builder && candidates.is_ambiguous(classified) ? Status::ambiguous_z : Status::ok;
        return classified;
      }
      if (c.job.provisional) {
        return classified;
      }
      continue;
    }
    if (c.table == nullptr || (classified.status == Status::lost && first_status == Status::lost)) {
      return classified;
    }
    centre = {classified.fit.parameters[at_x], classified.fit.parameters[at_y]};
    own_sigma = {classified.fit.sigma[at_x], classified.fit.sigma[at_y]};
    own_variance = classified.fit.variance;
    own_status = classified.status;
  }

  // A clean, round bead that resembles no plane of the table is beyond it.
  if (own_status == Status::ok &&
      (classified.status == Status::out_of_range || 3 * own_variance < 2 * classified.fit.variance)) {
    classified.status = Status::out_of_range;
    classified.fit.parameters[at_x] = centre.x;
    classified.fit.parameters[at_y] = centre.y;
    classified.fit.sigma = {own_sigma[0], own_sigma[1], 0};
  } else if (classified.status == Status::out_of_range) {
    classified.status = own_status == Status::lost ? Status::lost : Status::poor_fit;
  }
  return classified;
}

}  // namespace beadtrack::inline BT_ISA
