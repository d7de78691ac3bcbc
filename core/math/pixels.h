#pragma once

// Turns the raw region into the values that every method sees.

#include "core/math/workspace.h"

namespace beadtrack::inline BT_ISA {

/// Whether `value` is the top of an 8 to 16-bit range, aligned to either end of its 16 bits.
BT_INLINE bool is_full_scale(float value, PixelType type) {
  if (type != PixelType::u16) {
    return type == PixelType::u8 && value == 255;
  }
  const auto bits = static_cast<unsigned>(max(value, 0.0F));
  const unsigned unused = 0x10000U - bits;
  return (bits >= 255 && (bits & (bits + 1)) == 0) || (unused <= 256 && (unused & (unused - 1)) == 0);
}

/// Whether `value` is just below a power of two, where a camera that subtracts a black level or reserves codes clips.
BT_INLINE bool is_near_full_scale(float value, PixelType type) {
  if (type != PixelType::u16) {
    return type == PixelType::u8 && value == 254;
  }
  auto top_bits = static_cast<unsigned>(max(value, 0.0F));
  while (top_bits > 15) {
    top_bits /= 2;
  }
  return value > 512 && top_bits == 15;
}

template <class Group>
BT_FUNCTION RealOf<Group> count_pixels_from(Context<Group>& c, RealOf<Group> level) {
  using Lanes = LanesOf<Group>;
  std::array<Lanes, 1> count{};
  c.group.for_grid(c.space.roi, {0, c.space.roi}, [&](int x, int y) BT_LAMBDA {
    count[0] += select(c.group.load(c.space.get_pixel(x, y)) >= Lanes(level), Lanes(1), Lanes(0));
  });
  return c.group.sum(count)[0];
}

/// Loads and calibrates the region. Returns the fraction of it that was saturated.
template <class Group>
BT_FUNCTION RealOf<Group> prepare_pixels(Context<Group>& c) {
  using Real = RealOf<Group>;
  using Lanes = LanesOf<Group>;
  const auto& space = c.space;
  const RegionJob& job = c.job;
  const Real brightest = c.group.read_pixels(job, space);

  Real level = c.setup.settings.saturation_level;
  if (level == 0) {
    // Noise does not give so many pixels the same highest value.
    constexpr int min_plateau_pixels = 5;
    bool clipped = is_full_scale(static_cast<float>(brightest), job.type);
    if (!clipped && is_near_full_scale(static_cast<float>(brightest), job.type)) {
      const Real count = count_pixels_from(c, brightest);
      clipped = count >= Real(min_plateau_pixels) && count < Real(job.columns * job.rows);
    }
    level = clipped ? brightest : Real(1e30);
  }
  std::array<Lanes, 1> saturated{};
  if (brightest >= level) {
    c.group.for_grid(space.roi, {0, space.roi}, [&](int x, int y) BT_LAMBDA {
      const Lanes value = c.group.load(space.get_pixel(x, y));
      saturated[0] += select(value >= Lanes(level), Lanes(1), Lanes(0));
      c.group.store(space.get_pixel(x, y), select(value >= Lanes(level), Lanes(not_a_number<Real>), value));
    });
    c.group.sync();
  }
  if (c.setup.gain != nullptr) {
    // Lanes beyond the rectangle are NaN already, and the calibration arrays are padded for them.
    c.group.for_grid(job.skip_x + job.columns, {job.skip_y, job.skip_y + job.rows}, [&](int x, int y) BT_LAMBDA {
      const auto index = static_cast<std::ptrdiff_t>(job.top + y - job.skip_y) * c.setup.calibration_width +
                         (job.left + x - job.skip_x);
      const Lanes raw = c.group.load(space.get_pixel(x, y));
      c.group.store(space.get_pixel(x, y),
                    (raw + c.group.load(c.setup.offset + index)) * c.group.load(c.setup.gain + index));
    });
    c.group.sync();
  }
  return brightest >= level ? c.group.sum(saturated)[0] / square(Real(space.roi)) : Real(0);
}

/// The variance of the pixels' white noise, from a filter that rings hardly pass (Immerkaer 1996).
/// Deviations count up to `limit`, so that defective pixels matter little.
template <class Group>
BT_FUNCTION RealOf<Group> compute_white_noise_variance(Context<Group>& c, RealOf<Group> limit) {
  using Real = RealOf<Group>;
  using Lanes = LanesOf<Group>;
  const auto& space = c.space;
  std::array<Lanes, 2> sums{};
  c.group.for_grid(space.roi, {1, space.roi - 1, space.get_coarse_row_step()}, [&](int x, int y) BT_LAMBDA {
    const auto curvature = [&](int row) BT_LAMBDA {
      const Real* p = space.get_pixel(x, row);
      return c.group.load(p - 1) + c.group.load(p + 1) - Lanes(2) * c.group.load(p);
    };
    const Lanes noise = abs(curvature(y - 1) + curvature(y + 1) - Lanes(2) * curvature(y)) * Lanes(1.0 / 6);
    sums[0] += select(is_number(noise), min(noise, Lanes(limit)), Lanes(0));
    sums[1] += select(is_number(noise), Lanes(1), Lanes(0));
  });
  const auto [deviation, count] = c.group.sum(sums);
  return Real(1.5708) * square(deviation / max(count, Real(1)));
}

/// Masks single pixels that lie far outside the range of their four neighbours.
template <class Group>
BT_FUNCTION void mask_spikes(Context<Group>& c) {
  using Real = RealOf<Group>;
  using Lanes = LanesOf<Group>;
  const auto& space = c.space;
  constexpr Real huge = Real(1e30);
  // The second estimate is free of the spikes that inflate the first.
  const Real noise = std::sqrt(compute_white_noise_variance(c, 2 * std::sqrt(compute_white_noise_variance(c, huge))));
  // Like the squares of a chessboard, so that no pixel changes while its neighbour is evaluated.
  for (int parity = 0; parity < 2; ++parity) {
    c.group.for_grid(space.roi, {0, space.roi}, [&](int x, int y) BT_LAMBDA {
      const Lanes half = (c.group.ramp(x) + Lanes(Real(y + parity))) * Lanes(0.5);
      if constexpr (Scalar<Lanes>) {
        if (floor(half) < half) {
          return;
        }
      }
      Real* p = space.get_pixel(x, y);
      Lanes low(huge);
      Lanes high(-huge);
      BT_UNROLL
      for (const int offset : {-1, 1, -space.stride, space.stride}) {
        const Lanes other = c.group.load(p + offset);
        low = min(select(is_number(other), other, low), low);
        high = max(select(is_number(other), other, high), high);
      }
      const Lanes value = c.group.load(p);
      const Lanes limit = select(floor(half) < half, Lanes(huge), Lanes(2.5) * abs(high - low) + Lanes(12 * noise));
      c.group.store(p, select(abs(value - (high + low) * Lanes(0.5)) > limit, Lanes(not_a_number<Real>), value));
    });
    c.group.sync();
  }
}

/// Bilinear; NaN outside the region and beside masked pixels.
template <class Group>
BT_INLINE LanesOf<Group> sample_between(const Context<Group>& c, LanesOf<Group> x, LanesOf<Group> y) {
  using Lanes = LanesOf<Group>;
  const auto& space = c.space;
  const Lanes last(RealOf<Group>(space.roi - 1));
  const Lanes column = clamp(floor(x), Lanes(-1), last);
  const Lanes row = clamp(floor(y), Lanes(-1), last);
  const Lanes index = row * Lanes(RealOf<Group>(space.stride)) + column;
  const auto along_row = [&](const RealOf<Group>* base) BT_LAMBDA {
    const Lanes left = c.group.gather(base, index);
    return left + (c.group.gather(base + 1, index) - left) * (x - column);
  };
  const Lanes upper = along_row(space.pixels);
  return upper + (along_row(space.pixels + space.stride) - upper) * (y - row);
}

/// The nearest pixel; NaN outside the region.
template <class Group>
BT_INLINE LanesOf<Group> sample_nearest(const Context<Group>& c, LanesOf<Group> x, LanesOf<Group> y) {
  using Lanes = LanesOf<Group>;
  const Lanes end(RealOf<Group>(c.space.roi));
  const Lanes column = clamp(floor(x + Lanes(0.5)), Lanes(-1), end);
  const Lanes row = clamp(floor(y + Lanes(0.5)), Lanes(-1), end);
  return c.group.gather(c.space.pixels, row * Lanes(RealOf<Group>(c.space.stride)) + column);
}

}  // namespace beadtrack::inline BT_ISA
