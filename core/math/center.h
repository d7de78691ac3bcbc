#pragma once

#include "core/math/workspace.h"

namespace beadtrack::inline BT_ISA {

/// The least-squares intersection of the image's gradient lines within `radius_px` of `around` (Parthasarathy
/// 2012). Each product takes one gradient from the axial neighbours and one from the diagonal ones. Their noise is
/// independent, so it does not pull the answer towards `around`, as squares of one gradient would.
template <class Group>
BT_FUNCTION Point<RealOf<Group>> compute_symmetry_centre(Context<Group>& c, Point<RealOf<Group>> around,
                                                         RealOf<Group> radius_px) {
  using Real = RealOf<Group>;
  using Lanes = LanesOf<Group>;
  const auto& space = c.space;
  const int stride = space.stride;
  const Lanes window_scale(1 / square(radius_px));
  const Rows rows{max(static_cast<int>(around.y - radius_px) + 2, 1),
                  min(static_cast<int>(around.y + radius_px), space.roi - 1), space.get_coarse_row_step()};
  std::array<Lanes, 5> sums{};
  c.group.for_grid(space.roi, rows, [&](int x, int y) BT_LAMBDA {
    const Real* p = space.get_pixel(x, y);
    const Lanes axial_x = c.group.load(p + 1) - c.group.load(p - 1);
    const Lanes axial_y = c.group.load(p + stride) - c.group.load(p - stride);
    const Lanes falling = c.group.load(p + stride + 1) - c.group.load(p - stride - 1);
    const Lanes rising = c.group.load(p - stride + 1) - c.group.load(p + stride - 1);
    const Lanes dx = c.group.ramp(x) - Lanes(around.x);
    const Lanes dy(Real(y) - around.y);
    const Lanes window = max(Lanes(1) - (dx * dx + dy * dy) * window_scale, Lanes(0));
    const Lanes xx = axial_x * (falling + rising);
    const Lanes yy = axial_y * (falling - rising);
    const Lanes xy = (axial_x * (falling - rising) + axial_y * (falling + rising)) * Lanes(0.5);
    const auto usable = is_number(xy);
    const Lanes weighted_xx = select(usable, window * xx, Lanes(0));
    const Lanes weighted_yy = select(usable, window * yy, Lanes(0));
    const Lanes weighted_xy = select(usable, window * xy, Lanes(0));
    sums[0] += weighted_xx;
    sums[1] += weighted_yy;
    sums[2] += weighted_xy;
    sums[3] += weighted_yy * dx - weighted_xy * dy;
    sums[4] += weighted_xx * dy - weighted_xy * dx;
  });
  const auto [xx, yy, xy, pull_x, pull_y] = c.group.sum(sums);
  const Real scale = 1 / (xx + yy);
  const Real determinant = xx * scale * yy - xy * scale * xy;
  if (!(xx > 0 && yy > 0 && determinant > 0)) {
    return around;
  }
  const Real last = Real(space.roi - 1);
  return {clamp(around.x + (xx * scale * pull_x + xy * scale * pull_y) / determinant, Real(0), last),
          clamp(around.y + (xy * scale * pull_x + yy * scale * pull_y) / determinant, Real(0), last)};
}

}  // namespace beadtrack::inline BT_ISA
