#pragma once

// Making and sampling the levels of a pyramid.

#include "stages/align/lanes.h"
#include "stages/align/tasks.h"

namespace beadtrack::inline BT_ISA {

struct BandOfJob {
  std::size_t job;
  RowSpan rows;
};

BT_INLINE BandOfJob get_band(const Block& block, const Bands& bands) {
  const auto index = static_cast<unsigned>(block.get_index());
  const int first = static_cast<int>(index % bands.count) * bands.rows_each;
  return {index / bands.count, {first, min(first + bands.rows_each, bands.rows)}};
}

/// The pixel at or before a point, and the point's position after it. Points far outside land in the border.
struct SamplePosition {
  WholeLanes position;
  Lanes x;
  Lanes y;
};

BT_INLINE SamplePosition locate(Lanes x, Lanes y, int width, int height, int stride) {
  // From here up, truncation rounds down.
  constexpr int lift = Level::border_rows - 1;
  const auto inside = [](Lanes value, int side) BT_LAMBDA {
    return min(max(value + float{lift}, Lanes{}), broadcast(static_cast<float>(side + lift + 1)));
  };
  const auto column = split_lanes(inside(x, width));
  const auto row = split_lanes(inside(y, height));
  return {(row.whole - broadcast_integer(lift)) * broadcast_integer(stride) + (column.whole - broadcast_integer(lift)),
          column.fraction, row.fraction};
}

/// Pixels that are masked out count as zero, which is the mean.
BT_INLINE Lanes interpolate_bilinear(const float* pixels, int stride, const SamplePosition& at) {
  const auto along = [&](const float* row) BT_LAMBDA {
    const std::array<Lanes, 4> taps = load_fours(row, at.position);
    const Lanes left = zero_if_nan(taps[0]);
    return left + at.x * (zero_if_nan(taps[1]) - left);
  };
  const Lanes upper = along(pixels);
  return upper + at.y * (along(pixels + stride) - upper);
}

BT_INLINE void run_task(const Block& block, const LoadTask& task) {
  const BandOfJob band = get_band(block, task.level.bands);
  const LoadTask::Job job = task.jobs[band.job];
  const int stride = task.level.stride;
  float* __restrict pixels = task.pyramids + band.job * task.pyramid_floats + task.level.origin;
  const float* __restrict mask = job.mask + task.level.origin;
  with_pixel_type(job.type, [&](auto zero) {
    for_cells<1>(block, task.level.width, band.rows, [&](int x, int y) BT_LAMBDA {
      const float value = read_pixel<decltype(zero)>(job.pixels + y * job.pitch_bytes, x);
      pixels[y * stride + x] = (abs(value) < 1e33F ? value : not_a_number<float>)+mask[y * stride + x];
    });
  });
  std::array<Lanes, 2> sums{};
  Lanes lowest = broadcast(std::numeric_limits<float>::infinity());
  Lanes highest = -lowest;
  for_cells<lane_count>(block, task.level.width, band.rows, [&](int x, int y) BT_LAMBDA {
    const Lanes value = load_lanes(pixels + y * stride + x);
    sums[0] += mask_unless_nan(value, broadcast(1));
    sums[1] += zero_if_nan(value);
    lowest = min(value, lowest);
    highest = max(value, highest);
  });
  const std::array<float, 2> totals = sum_lanes(block, sums);
  const LoadTask::Range range{totals[0], totals[1], block.reduce(fold_lanes(lowest, MinOperator{}), MinOperator{}),
                              block.reduce(fold_lanes(highest, MaxOperator{}), MaxOperator{})};
  if (block.is_first_thread()) {
    task.ranges[block.get_index()] = range;
  }
}

BT_INLINE void run_task(const Block& block, const StandardiseTask& task) {
  const BandOfJob band = get_band(block, task.level.bands);
  const StandardiseTask::Job job = task.jobs[band.job];
  float* pixels = task.pyramids + band.job * task.pyramid_floats + task.level.origin;
  for_cells<lane_count>(block, task.level.width, band.rows, [&](int x, int y) BT_LAMBDA {
    float* here = pixels + y * task.level.stride + x;
    store_lanes(here, (load_lanes(here) - job.mean) * job.scale);
  });
}

/// By the weights 1 3 3 1 each way, over the pixels that count.
BT_INLINE void run_task(const Block& block, const HalveTask& task) {
  const BandOfJob band = get_band(block, task.to.bands);
  float* pyramid = task.pyramids + band.job * task.pyramid_floats;
  for_cells<lane_count>(block, task.to.width, band.rows, [&](int x, int y) BT_LAMBDA {
    Lanes sum{};
    Lanes weight{};
    BT_UNROLL
    for (int line = 0; line < 4; ++line) {
      const float* row = pyramid + task.from.origin + ((2 * y + line - 1) * task.from.stride + 2 * x - 1);
      const std::array<Lanes, 2> left = load_pairs(row);
      const std::array<Lanes, 2> right = load_pairs(row + 2);
      const Lanes outer = broadcast(line == 0 || line == 3 ? 1 : 3);
      const Lanes inner = 3 * outer;
      sum += outer * (zero_if_nan(left[0]) + zero_if_nan(right[1])) +
             inner * (zero_if_nan(left[1]) + zero_if_nan(right[0]));
      weight += mask_unless_nan(left[0], outer) + mask_unless_nan(right[1], outer) + mask_unless_nan(left[1], inner) +
                mask_unless_nan(right[0], inner);
    }
    store_lanes(pyramid + task.to.origin + y * task.to.stride + x,
                select(weight > broadcast(16), sum / weight, broadcast(not_a_number<float>)));
  });
}

}  // namespace beadtrack::inline BT_ISA
