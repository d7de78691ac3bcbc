#pragma once

// What makes a pixel contaminated, and what replaces it. For sources that use stages/compute/launch.h.

#include <cstring>
#include <span>

#include "core/math/scalar.h"
#include "stages/compute/launch.h"

namespace beadtrack::inline BT_ISA {

/// The default threshold, in standard deviations of the noise.
inline constexpr float contamination_sigmas = 6;
/// The median of `Image::roughness` for normal noise of unit deviation.
inline constexpr float roughness_per_sigma = 6 * 0.6745F;

template <class SampleType, int Channels>
struct PixelPlane {
  using Sample = SampleType;
  using Colour = std::array<Sample, Channels>;
  static constexpr int channels = Channels;

  Sample* samples;
  int width;
  int height;
  std::ptrdiff_t stride;  ///< in samples

  [[nodiscard]] BT_INLINE Sample* at(int x, int y) const { return samples + y * stride + x * Channels; }

  /// The fourth mixed difference, which stripes, slopes and smooth bumps hardly reach.
  [[nodiscard]] BT_INLINE float compute_roughness(const Sample* centre) const {
    const auto bend = [](const Sample* p) BT_LAMBDA {
      return static_cast<float>(p[-Channels]) - 2 * static_cast<float>(*p) + static_cast<float>(p[Channels]);
    };
    return abs(bend(centre - stride) - 2 * bend(centre) + bend(centre + stride));
  }

  /// The roughness of one of `across` x `across` evenly spread windows. NaN if it is clipped, and so has no noise.
  [[nodiscard]] BT_INLINE float sample_roughness(int column, int row, int across, int channel) const {
    const Sample* centre =
        at(1 + (2 * column + 1) * (width - 2) / (2 * across), 1 + (2 * row + 1) * (height - 2) / (2 * across)) +
        channel;
    // Any three of the nine may be contaminated, so several are tried as the flat level.
    int modal_count = 0;
    BT_UNROLL
    for (int level = -1; level <= 1; ++level) {
      int equal = 0;
      BT_UNROLL
      for (int i = 0; i < 9; ++i) {
        equal += centre[(i / 3 - 1) * stride + (i % 3 - 1) * Channels] == centre[level * (stride + Channels)] ? 1 : 0;
      }
      modal_count = max(equal, modal_count);
    }
    return modal_count >= 7 ? not_a_number<float> : compute_roughness(centre);
  }
};

/// From the values of `sample_roughness`, which it reorders.
inline float estimate_noise(std::span<float> roughness) {
  const auto end = std::remove_if(roughness.begin(), roughness.end(), [](float r) { return !std::isfinite(r); });
  const std::size_t count = end - roughness.begin();
  // In a flat image, the few rough windows are the contamination itself.
  if (count * 20 <= roughness.size()) {
    return 0;
  }
  std::nth_element(roughness.begin(), roughness.begin() + count / 2, end);
  return roughness[count / 2] / roughness_per_sigma;
}

template <class Pixels>
class ContaminationRule {
 public:
  using Sample = typename Pixels::Sample;

  static ContaminationRule with_threshold(int radius_px, double threshold) { return {radius_px, threshold, -1}; }
  static ContaminationRule for_noise(int radius_px, float sigma) {
    // Rounding and JPEG compression hide noise of less than a count.
    const float margin = contamination_sigmas * std::max(sigma, std::is_integral_v<Sample> ? 1.0F : 0.0F);
    return {radius_px, std::max(square<double>(margin), std::numeric_limits<double>::min()), margin};
  }

  [[nodiscard]] double get_threshold() const { return threshold_; }

  /// Sets `flags[x]` for the interior of row `y`, and calls `found(x)` where it is 1.
  template <class Found>
  BT_INLINE void flag_row(const Block& block, Pixels image, int y, std::uint8_t* __restrict flags,
                          const Found& found) const {
    const ContaminationRule rule = *this;
    const int count = image.width - 2 * radius_px_;
    const Sample* __restrict first = image.at(radius_px_, y);
    std::uint8_t* __restrict out = flags + radius_px_;
    if (threshold_ <= 0) {
      block.for_each(count, [=](int i) BT_LAMBDA { out[i] = 1; });
    } else if (radius_px_ == 1) {
      block.for_each(count, [=](int i) BT_LAMBDA {
        out[i] = rule.is_isolated_among_eight(first + i * Pixels::channels, image.stride) ? 1 : 0;
      });
    } else {
      block.for_each(count, [=](int i) BT_LAMBDA {
        out[i] = rule.is_isolated(first + i * Pixels::channels, image.stride) ? 1 : 0;
      });
    }
    for_each_flag(block, out, count, [&](int i) BT_LAMBDA {
      if (margin_ < 0 || exceeds_frame(image, i + radius_px_, y)) {
        found(i + radius_px_);
      } else {
        out[i] = 0;
      }
    });
  }

  /// Calls `body(i)` where `flags[i]` is 1, on the thread to which `Block::for_each` gives `i`.
  template <class Body>
  static BT_INLINE void for_each_flag([[maybe_unused]] const Block& block, const std::uint8_t* flags, int count,
                                      const Body& body) {
#ifdef __CUDACC__
    block.for_each(count, [&](int i) {
      if (flags[i] != 0) {
        body(i);
      }
    });
#else
    for (int i = 0; const void* next = std::memchr(flags + i, 1, count - i); ++i) {
      i = static_cast<int>(static_cast<const std::uint8_t*>(next) - flags);
      body(i);
    }
#endif
  }

  /// The rounded mean of the unflagged pixels in the window. False, and `colour` is left, if there are none.
  BT_INLINE bool compute_mean_of_donors(const Pixels& image, const std::uint8_t* flags, int x, int y,
                                        Sample* colour) const {
    using Sum = std::conditional_t<std::is_integral_v<Sample>, int, double>;
    std::array<Sum, Pixels::channels> sums{};
    int donors = 0;
    for (int row = y - radius_px_; row <= y + radius_px_; ++row) {
      for (int column = x - radius_px_; column <= x + radius_px_; ++column) {
        const Sample* donor = image.at(column, row);
        if (flags[static_cast<std::size_t>(row) * image.width + column] == 0 && is_finite_pixel(donor)) {
          ++donors;
          for (int channel = 0; channel < Pixels::channels; ++channel) {
            sums[channel] += donor[channel];
          }
        }
      }
    }
    for (int channel = 0; donors > 0 && channel < Pixels::channels; ++channel) {
      const int half = std::is_integral_v<Sample> ? donors : 0;
      colour[channel] = static_cast<Sample>((2 * sums[channel] + half) / (2 * donors));
    }
    return donors > 0;
  }

 private:
  /// Grey pixels are compared unsquared, in their own type, which keeps vectors wide.
  using Distance =
      std::conditional_t<Pixels::channels == 1, Sample, std::conditional_t<sizeof(Sample) == 1, int, double>>;

  ContaminationRule(int radius_px, double threshold, float margin)
      : radius_px_(radius_px), threshold_(threshold), margin_(margin) {
    const double positive = std::clamp(threshold, 0.0, std::is_integral_v<Sample> ? 0x1p40 : 0x1p1000);
    double largest = std::is_integral_v<Sample> ? std::ceil(positive) - 1 : std::nextafter(positive, 0.0);
    largest = Pixels::channels == 1 ? std::sqrt(std::max(largest, 0.0)) : largest;
    largest_similar_ = static_cast<Distance>(std::min<double>(largest, std::numeric_limits<Distance>::max()));
    if constexpr (std::is_same_v<Distance, float>) {
      largest_similar_ =
          square<double>(largest_similar_) < positive ? largest_similar_ : std::nextafter(largest_similar_, 0.0F);
    }
  }

  static BT_INLINE bool is_finite_pixel([[maybe_unused]] const Sample* pixel) {
    bool all = true;
    if constexpr (std::is_floating_point_v<Sample>) {
      for (int channel = 0; channel < Pixels::channels; ++channel) {
        all = all && std::isfinite(pixel[channel]);
      }
    }
    return all;
  }

  static BT_INLINE Distance compute_distance(const Sample* a, const Sample* b) {
    if constexpr (Pixels::channels > 1) {
      const auto apart = [&](int channel) BT_LAMBDA { return square(static_cast<Distance>(a[channel]) - b[channel]); };
      return apart(0) + apart(1) + apart(2);
    } else if constexpr (std::is_integral_v<Sample>) {
      return static_cast<Sample>(max(*a, *b) - min(*a, *b));
    } else {
      return abs(*a - *b);
    }
  }

  /// By the second-nearest neighbour. GCC 12 miscompiles the tail of a vectorised loop that counts them in a byte.
  [[nodiscard]] BT_INLINE bool is_isolated_among_eight(const Sample* centre, std::ptrdiff_t stride) const {
    using Limits = std::numeric_limits<Distance>;
    Distance nearest = Limits::has_infinity ? Limits::infinity() : Limits::max();
    Distance second = nearest;
    BT_UNROLL
    for (int i = 0; i < 9; ++i) {
      if (i != 4) {
        const Distance apart = compute_distance(centre, centre + (i / 3 - 1) * stride + (i % 3 - 1) * Pixels::channels);
        second = min(max(nearest, apart), second);
        nearest = min(apart, nearest);
      }
    }
    return second > largest_similar_;
  }

  [[nodiscard]] BT_INLINE bool is_isolated(const Sample* centre, std::ptrdiff_t stride) const {
    int alike = 0;
    for (int y = -radius_px_; y <= radius_px_ && alike < 2; ++y) {
      for (int x = -radius_px_; x <= radius_px_; ++x) {
        const Distance apart = compute_distance(centre, centre + y * stride + x * Pixels::channels);
        alike += (x != 0 || y != 0) && apart <= largest_similar_ ? 1 : 0;
      }
    }
    return alike < 2;
  }

  /// How far a sample lies beyond what its neighbours' shape explains. Of the bulges along the four lines through it,
  /// the minimum is no more than the gap between the second and the greatest on any quadratic surface, whereas
  /// contamination adds alike to all. Twice the gap covers peaks down to 2 px wide at half height.
  /// A steep slope, such as the flank of a clipped peak, earns some more.
  static BT_INLINE float get_excess(const Sample* centre, std::ptrdiff_t stride) {
    const auto bulge = [&](std::ptrdiff_t step) BT_LAMBDA {
      return static_cast<float>(*centre) - (static_cast<float>(centre[step]) + static_cast<float>(centre[-step])) / 2;
    };
    const auto rise = [&](std::ptrdiff_t step) BT_LAMBDA {
      return abs(static_cast<float>(centre[step]) - static_cast<float>(centre[-step]));
    };
    constexpr int right = Pixels::channels;
    std::array<float, 4> bulges{bulge(right), bulge(stride), bulge(stride + right), bulge(stride - right)};
    const float total = bulges[0] + bulges[1] + bulges[2] + bulges[3];
    for (float& value : bulges) {
      value = total < 0 ? -value : value;
    }
    const std::array<float, 4> by_size = sort_four(bulges);
    const float steepness = sort_four({rise(right), rise(stride), rise(stride + right), rise(stride - right)})[2];
    const float float_rounding = 1e-5F * abs(static_cast<float>(*centre));
    return std::isfinite(total) ? by_size[0] - 2 * (by_size[3] - by_size[1]) - steepness / 4 - float_rounding : 0;
  }

  static BT_INLINE std::array<float, 4> sort_four(const std::array<float, 4>& v) {
    const float inner_a = max(min(v[0], v[1]), min(v[2], v[3]));
    const float inner_b = min(max(v[0], v[1]), max(v[2], v[3]));
    return {min(min(v[0], v[1]), min(v[2], v[3])), min(inner_a, inner_b), max(inner_a, inner_b),
            max(max(v[0], v[1]), max(v[2], v[3]))};
  }

  /// Whether the surroundings are as rough as `excess` would need: a texture, or a bright and so noisier patch.
  static BT_INLINE bool is_typical_locally(const Pixels& image, int x, int y, int channel, float excess) {
    int votes = 0;
    for (int row = y - 4; row <= y + 4; row += 2) {
      for (int column = x - 4; column <= x + 4; column += 2) {
        if (row > 0 && column > 0 && row < image.height - 1 && column < image.width - 1 && (row != y || column != x)) {
          const float sigma = image.compute_roughness(image.at(column, row) + channel) / roughness_per_sigma;
          votes += contamination_sigmas * sigma > excess ? 1 : -1;
        }
      }
    }
    return votes > 0;
  }

  [[nodiscard]] BT_INLINE bool exceeds_frame(const Pixels& image, int x, int y) const {
    for (int channel = 0; channel < Pixels::channels; ++channel) {
      const float beyond = get_excess(image.at(x, y) + channel, image.stride);
      if (beyond > margin_ && !is_typical_locally(image, x, y, channel, beyond)) {
        return true;
      }
    }
    return !is_finite_pixel(image.at(x, y));
  }

  int radius_px_;
  double threshold_;
  float margin_;  ///< negative if isolation alone decides
  Distance largest_similar_;
};

}  // namespace beadtrack::inline BT_ISA
