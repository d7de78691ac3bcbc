#pragma once

// Applies the gain map of the tables, and takes it back where the dust that it describes has gone.

#include "core/math/rings.h"

namespace beadtrack::inline BT_ISA {

/// Without the map, the residual variance beyond noise must fall by this fraction for the map to count as stale.
inline constexpr double min_stale_excess_fraction = 0.25;

template <class Group>
BT_INLINE bool is_gain_map_applied(const Context<Group>& c) {
  return c.setup.gain_map != nullptr && !c.gain_map_stale &&
         c.job.left + c.job.columns <= c.setup.gain_map_size_px[0] &&
         c.job.top + c.job.rows <= c.setup.gain_map_size_px[1];
}

/// Calls `function(x, y, gain)` for the region's pixels inside the frame.
template <class Group, class Function>
BT_INLINE void for_gain_map(Context<Group>& c, int row_step, const Function& function) {
  const RegionJob& job = c.job;
  const int width = c.setup.gain_map_size_px[0];
  const float* corner =
      c.setup.gain_map + static_cast<std::ptrdiff_t>(job.top - job.skip_y) * width + (job.left - job.skip_x);
  c.group.for_grid(job.skip_x + job.columns, {job.skip_y, job.skip_y + job.rows, row_step},
                   [&](int x, int y) BT_LAMBDA { function(x, y, c.group.load(corner + y * width + x)); });
}

template <class Group>
BT_FUNCTION void apply_gain_map(Context<Group>& c) {
  if (is_gain_map_applied(c)) {
    for_gain_map(c, 1, [&](int x, int y, LanesOf<Group> gain) BT_LAMBDA {
      c.group.store(c.space.get_pixel(x, y), c.group.load(c.space.get_pixel(x, y)) * gain);
    });
    c.group.sync();
  }
}

/// Takes the map back if it is the cause of a fit's `excess_variance`. Returns whether it did.
template <class Group>
BT_FUNCTION bool remove_stale_gain_map(Context<Group>& c, const Rings<RealOf<Group>>& rings,
                                       const Parameters<RealOf<Group>>& parameters, RealOf<Group> excess_variance) {
  using Real = RealOf<Group>;
  using Lanes = LanesOf<Group>;
  if (!is_gain_map_applied(c)) {
    return false;
  }
  std::array<Lanes, 2> sums{};
  for_gain_map(c, c.space.get_coarse_row_step(), [&](int x, int y, Lanes gain) BT_LAMBDA {
    const auto model = get_model_at(c, rings, parameters, x, y);
    const Lanes residual = c.group.load(c.space.get_pixel(x, y)) - model.value;
    const Lanes correction = model.value * (gain - Lanes(1));
    sums[0] += select(is_number(residual), model.weight * correction * (Lanes(2) * residual - correction), Lanes(0));
    sums[1] += select(is_number(residual), model.weight, Lanes(0));
  });
  const auto [improvement, weight] = c.group.sum(sums);
  if (!(improvement > Real(min_stale_excess_fraction) * excess_variance * weight)) {
    return false;
  }
  for_gain_map(c, 1, [&](int x, int y, Lanes gain) BT_LAMBDA {
    c.group.store(c.space.get_pixel(x, y), c.group.load(c.space.get_pixel(x, y)) / gain);
  });
  c.group.sync();
  c.gain_map_stale = true;
  return true;
}

}  // namespace beadtrack::inline BT_ISA
