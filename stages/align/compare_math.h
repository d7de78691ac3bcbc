#pragma once

// The sums from which a pose is refined and scored.

#include "core/math/cholesky.h"
#include "stages/align/plane_math.h"

namespace beadtrack::inline BT_ISA {

using Taps = std::array<Lanes, 4>;

BT_INLINE Lanes sum_weighted(const Taps& weights, const Taps& values) {
  return (weights[0] * values[0] + weights[1] * values[1]) + (weights[2] * values[2] + weights[3] * values[3]);
}

/// The cubic B-spline, which smooths by 1 4 1 at whole pixels. With the image smoothed alike, this is exact spline
/// interpolation without a prefilter.
BT_INLINE Taps compute_spline_weights(Lanes t) {
  const Lanes s = 1 - t;
  return {s * s * s * (1.0F / 6), 2.0F / 3 + t * t * (0.5F * t - 1), 2.0F / 3 + s * s * (0.5F * s - 1),
          t * t * t * (1.0F / 6)};
}

BT_INLINE Taps compute_spline_slopes(Lanes t) {
  const Lanes s = 1 - t;
  return {-0.5F * s * s, t * (1.5F * t - 2), s * (2 - 1.5F * s), 0.5F * t * t};
}

/// Catmull-Rom, which passes through the pixels.
BT_INLINE Taps compute_cubic_weights(Lanes t) {
  const Lanes s = 1 - t;
  return {-0.5F * t * s * s, 1 + t * t * (1.5F * t - 2.5F), 1 + s * s * (1.5F * s - 2.5F), -0.5F * s * t * t};
}

/// Calls `body(pixel, dx, dy, x, y, taps)` over a band of the image. (dx, dy) is the pixel's position from the posed
/// reference's centre, `taps(row)` gives four of the 4 x 4 reference pixels around it, and (x, y) its position in the
/// middle square.
template <bool Rotation, class Body>
BT_INLINE void for_overlap(const Block& block, const Level& level, const CompareTask::Job& job, RowSpan rows,
                           const Body& body) {
  const int stride = level.stride;
  const float* corner = job.reference + level.origin - stride - 1;
  const float whole_x = floor(-job.x);
  const float whole_y = floor(-job.y);
  for_cells<lane_count>(block, level.width, rows, [&](int x, int y) BT_LAMBDA {
    const float* pixel = job.image + level.origin + y * stride + x;
    if constexpr (Rotation) {
      if (fold_lanes(mask_unless_nan(load_lanes(pixel), broadcast(1)), MaxOperator{}) > 0) {
        const Lanes dx = make_ramp_from(x) - (level.centre_x + job.x);
        const float dy = static_cast<float>(y) - (level.centre_y + job.y);
        const SamplePosition at =
            locate(job.turn.cos * dx + (job.turn.sin * dy + level.centre_x),
                   (job.turn.cos * dy + level.centre_y) - job.turn.sin * dx, level.width, level.height, stride);
        body(pixel, dx, dy, at.x, at.y,
             [&](int row) BT_LAMBDA { return load_fours(corner + row * stride, at.position); });
      }
    } else {
      const int column = x + static_cast<int>(whole_x);
      const int line = y + static_cast<int>(whole_y);
      if (line >= 0 && line < level.height && column > -lane_count && column < level.width) {
        body(pixel, Lanes{}, 0.0F, broadcast(-job.x - whole_x), broadcast(-job.y - whole_y), [&](int row) BT_LAMBDA {
          const float* taps = corner + (line + row) * stride + column;
          return Taps{load_lanes(taps), load_lanes(taps + 1), load_lanes(taps + 2), load_lanes(taps + 3)};
        });
      }
    }
  });
}

/// A value and its slopes along x, y and the angle.
struct ValueWithGradient {
  Lanes value;
  std::array<Lanes, 3> slopes;
};

BT_INLINE ValueWithGradient smooth_pixel(const float* pixel, int stride) {
  std::array<Lanes, 3> levels;
  std::array<Lanes, 3> rises;
  BT_UNROLL
  for (int row = 0; row < 3; ++row) {
    const float* middle = pixel + (row - 1) * stride;
    levels[row] = load_lanes(middle - 1) + load_lanes(middle + 1) + 4 * load_lanes(middle);
    rises[row] = load_lanes(middle + 1) - load_lanes(middle - 1);
  }
  return {(levels[0] + levels[2] + 4 * levels[1]) * (1.0F / 36),
          {(rises[0] + rises[2] + 4 * rises[1]) * (1.0F / 12), (levels[2] - levels[0]) * (1.0F / 12), Lanes{}}};
}

template <class TapsOf>
BT_INLINE ValueWithGradient smooth_between(Lanes x, Lanes y, const TapsOf& taps_of) {
  const Taps weights = compute_spline_weights(x);
  const Taps slopes = compute_spline_slopes(x);
  Taps levels;
  Taps rises;
  BT_UNROLL
  for (int row = 0; row < 4; ++row) {
    const Taps taps = taps_of(row);
    levels[row] = sum_weighted(weights, taps);
    rises[row] = sum_weighted(slopes, taps);
  }
  const Taps down = compute_spline_weights(y);
  return {sum_weighted(down, levels),
          {sum_weighted(down, rises), sum_weighted(compute_spline_slopes(y), levels), Lanes{}}};
}

using LaneSums = std::array<Lanes, CompareTask::count>;

BT_INLINE void add_values(LaneSums& sums, Lanes both, Lanes f, Lanes g) {
  sums[CompareTask::n] += mask_unless_nan(both, broadcast(1));
  sums[CompareTask::f] += f;
  sums[CompareTask::g] += g;
  sums[CompareTask::gg] += g * g;
  sums[CompareTask::fg] += f * g;
}

template <int Unknowns>
BT_INLINE void add_slopes(LaneSums& sums, const ValueWithGradient& image, const ValueWithGradient& reference) {
  const Lanes both = image.value + reference.value;
  const Lanes f = mask_unless_nan(both, image.value);
  const Lanes g = mask_unless_nan(both, reference.value);
  add_values(sums, both, f, g);
  std::array<Lanes, Unknowns> df;
  std::array<Lanes, Unknowns> dg;
  BT_UNROLL
  for (int i = 0; i < Unknowns; ++i) {
    df[i] = mask_unless_nan(both, image.slopes[i]);
    dg[i] = mask_unless_nan(both, reference.slopes[i]);
    sums[CompareTask::df + i] += df[i];
    sums[CompareTask::dg + i] += dg[i];
    sums[CompareTask::df_f + i] += df[i] * f;
    sums[CompareTask::df_g + i] += df[i] * g;
    sums[CompareTask::dg_g + i] += dg[i] * g;
    BT_UNROLL
    for (int k = 0; k <= i; ++k) {
      sums[CompareTask::df_dg + get_triangle_index(i, k)] += df[i] * dg[k];
    }
  }
}

template <CompareTask::Purpose Purpose, bool Rotation>
BT_INLINE void compare(const Block& block, const CompareTask& task) {
  const BandOfJob band = get_band(block, task.level.bands);
  const CompareTask::Job job = task.jobs[band.job];
  const float per_lever = 1 / task.lever_px;
  LaneSums sums{};
  for_overlap<Rotation>(block, task.level, job, band.rows,
                        [&](const float* pixel, [[maybe_unused]] Lanes dx, [[maybe_unused]] float dy, Lanes x, Lanes y,
                            const auto& taps_of) BT_LAMBDA {
                          if constexpr (Purpose == CompareTask::Purpose::score) {
                            const Taps across = compute_cubic_weights(x);
                            const Lanes g =
                                sum_weighted(compute_cubic_weights(y),
                                             {sum_weighted(across, taps_of(0)), sum_weighted(across, taps_of(1)),
                                              sum_weighted(across, taps_of(2)), sum_weighted(across, taps_of(3))});
                            const Lanes both = load_lanes(pixel) + g;
                            const Lanes f = mask_unless_nan(both, load_lanes(pixel));
                            add_values(sums, both, f, mask_unless_nan(both, g));
                            sums[CompareTask::ff] += f * f;
                          } else {
                            ValueWithGradient image = smooth_pixel(pixel, task.level.stride);
                            ValueWithGradient reference = smooth_between(x, y, taps_of);
                            if constexpr (Rotation) {
                              const std::array<Lanes, 3> own = reference.slopes;
                              reference.slopes[0] = job.turn.cos * own[0] - job.turn.sin * own[1];
                              reference.slopes[1] = job.turn.sin * own[0] + job.turn.cos * own[1];
                              reference.slopes[2] = (dx * reference.slopes[1] - dy * reference.slopes[0]) * per_lever;
                              image.slopes[2] = (dx * image.slopes[1] - dy * image.slopes[0]) * per_lever;
                            }
                            add_slopes<Rotation ? 3 : 2>(sums, image, reference);
                          }
                        });

  constexpr std::size_t used = Purpose == CompareTask::Purpose::score ? CompareTask::df : CompareTask::count;
  std::array<Lanes, used> requested;
  BT_UNROLL
  for (std::size_t i = 0; i < used; ++i) {
    requested[i] = sums[i];
  }
  const std::array<float, used> totals = sum_lanes(block, requested);
  if (block.is_first_thread()) {
    BT_UNROLL
    for (std::size_t i = 0; i < CompareTask::count; ++i) {
      task.sums[block.get_index()][i] = i < used ? totals[i % used] : 0;
    }
  }
}

}  // namespace beadtrack::inline BT_ISA
