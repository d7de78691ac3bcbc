#include "analysis/force/fluctuations.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "devices/simulator/random_stream.h"

namespace beadtrack {
namespace {

/// Of variance 4, with a gap in place of this fraction of the samples.
std::vector<double> make_white_noise(double lost_fraction) {
  RandomStream random(3);
  std::vector<double> values(100'000);
  for (double& value : values) {
    value = random.draw_uniform() < lost_fraction ? NAN : 1000 + 2 * random.draw_normal();
  }
  return values;
}

TEST(AllanVariance, OfARampIsHalfTheSquaredStepAcrossGaps) {
  std::vector<double> values(1000);
  for (std::size_t index = 0; index < values.size(); ++index) {
    values[index] = index == 400 ? NAN : 3.0 * static_cast<double>(index) + (index > 400 ? 5000 : 0);
  }
  const std::vector<AllanPoint> points = compute_allan_variance(values);
  ASSERT_EQ(points.size(), 7U);
  for (const AllanPoint& point : points) {
    EXPECT_NEAR(point.variance, 4.5 * static_cast<double>(point.samples * point.samples), 1e-6);
  }
}

TEST(AllanVariance, OfWhiteNoiseFallsWithTheTime) {
  for (const double lost_fraction : {0.0, 0.02}) {
    for (const AllanPoint& point : compute_allan_variance(make_white_noise(lost_fraction), 3)) {
      const auto samples = static_cast<double>(point.samples);
      EXPECT_NEAR(point.variance * samples / 4, 1, 6 * std::sqrt(samples / static_cast<double>(point.pairs)));
    }
  }
}

TEST(PowerSpectrum, OfWhiteNoiseIsItsVariance) {
  for (const Taper taper : {Taper::none, Taper::hann}) {
    for (const double lost_fraction : {0.0, 0.02}) {
      const PowerSpectrum spectrum = compute_power_spectrum(make_white_noise(lost_fraction), taper);
      ASSERT_GT(spectrum.bands.size(), 3U);
      // The last band is the mean of at least 2,000 values.
      EXPECT_NEAR(spectrum.bands.back().power, 4, 0.4);
    }
  }
}

TEST(PowerSpectrum, PutsASineAtItsFrequencyWithItsVariance) {
  std::vector<double> values(5000);
  for (std::size_t index = 0; index < values.size(); ++index) {
    values[index] = 3 * std::sin(2 * std::numbers::pi * 0.123 * static_cast<double>(index));
  }
  const PowerSpectrum spectrum = compute_power_spectrum(values, Taper::hann);
  double variance = 0;
  for (const SpectrumBand& band : spectrum.bands) {
    variance += 2 * band.power * (band.last - band.first + 1) / static_cast<double>(spectrum.block_samples);
  }
  EXPECT_NEAR(variance, 4.5, 0.01);
  EXPECT_NEAR(spectrum.get_frequency(std::ranges::max(spectrum.bands, {}, &SpectrumBand::power)), 0.123, 0.007);
}

TEST(Fluctuations, AreEmptyForTooFewSamples) {
  for (const std::vector<double>& values : {std::vector<double>{}, {1, 2, 3}, std::vector<double>(500, NAN)}) {
    EXPECT_TRUE(compute_allan_variance(values).empty());
    EXPECT_TRUE(compute_power_spectrum(values, Taper::none).bands.empty());
  }
}

}  // namespace
}  // namespace beadtrack
