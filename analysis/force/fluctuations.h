#pragma once

// Statistics of evenly spaced samples, in which NaN marks a gap of any length. Nothing is interpolated: only stretches
// without a gap count. Time is in samples.

#include <cstddef>
#include <span>
#include <vector>

namespace beadtrack {

struct AllanPoint {
  std::size_t samples = 0;  ///< in each of the two means that are compared
  double variance = 0;
  std::size_t pairs = 0;  ///< of means; they overlap
};

/// The overlapping Allan variance, from one sample up to an eighth of them all, or as far as the gaps allow.
std::vector<AllanPoint> compute_allan_variance(std::span<const double> values, int points_per_octave = 1);

/// The mean of neighbouring frequencies, which are `first` to `last` cycles per block.
struct SpectrumBand {
  int first = 0;
  int last = 0;
  double power = 0;  ///< for white noise, its variance. Times twice the sampling interval, it is the one-sided density.
};

struct PowerSpectrum {
  std::size_t block_samples = 0;
  std::size_t blocks = 0;
  std::vector<SpectrumBand> bands{};  ///< about a tenth of their frequency wide; none if there are too few samples

  /// In cycles per sample.
  [[nodiscard]] double get_frequency(const SpectrumBand& band) const {
    return (band.first + band.last) / (2.0 * static_cast<double>(block_samples));
  }
};

/// `none` takes blocks as long as the gaps allow, side by side, which suits a fit. `hann` overlaps shorter ones, and
/// keeps a drift from leaking into the high frequencies.
enum class Taper : bool { none, hann };

PowerSpectrum compute_power_spectrum(std::span<const double> values, Taper taper);

}  // namespace beadtrack
