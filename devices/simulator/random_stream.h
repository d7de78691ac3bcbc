#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

namespace beadtrack {

/// SplitMix64. Unlike the standard library's distributions, it gives the same numbers on every platform.
class RandomStream {
 public:
  explicit RandomStream(std::uint64_t seed) : state_(seed) {}

  /// An independent stream for each `key`; this one does not advance.
  [[nodiscard]] RandomStream fork(std::uint64_t key) const {
    return RandomStream(mix_bits(mix_bits(state_ + step) ^ key));
  }

  std::uint64_t get_bits() { return mix_bits(state_ += step); }
  /// Above 0 and below 1.
  double draw_uniform() { return (static_cast<double>(get_bits() >> 12) + 0.5) * 0x1p-52; }
  double draw_uniform(double low, double high) { return low + (high - low) * draw_uniform(); }
  double draw_normal() {
    const double radius = std::sqrt(-2 * std::log(draw_uniform()));
    return radius * std::cos(2 * std::numbers::pi * draw_uniform());
  }

 private:
  static constexpr std::uint64_t step = 0x9e3779b97f4a7c15;

  static std::uint64_t mix_bits(std::uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  }

  std::uint64_t state_;
};

}  // namespace beadtrack
