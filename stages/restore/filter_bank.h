#pragma once

// The halves travel as the real and the imaginary part of one volume. A band is symmetric, so it keeps them apart, and
// one complex transform serves both.

#include "stages/restore/empirical_cdf.h"
#include "stages/restore/half_pair.h"

namespace beadtrack::inline BT_ISA {

/// Each band's lowest frequency.
inline std::vector<double> get_band_starts(const RestoreSettings& settings) {
  std::vector<double> starts;
  const double spacing = settings.band_step * (1.0 - settings.band_overlap);
  double start = 0;
  while (spacing > 0 && start < 0.5) {
    starts.push_back(start);
    start += spacing;
  }
  return starts;
}

template <class Real>
struct BandWeighting {
  bool by_mean;
  Real power;
  Real factor;

  BT_INLINE Real operator()(const EmpiricalCdf<Real>& noise, Real first_energy, Real second_energy) const {
    // The distribution rises, so the weaker half has the lesser probability.
    const Real weaker = noise(first_energy < second_energy ? first_energy : second_energy);
    const Real base = by_mean ? (weaker + noise(MaxReduction{}(first_energy, second_energy))) / 2 : weaker;
    return factor * (power == 3 ? base * base * base : std::pow(base, power));
  }
};

/// Adds the band, weighted voxel by voxel, to the halves and to `merged`, which may be null.
template <class Real>
void add_band(Compute& compute, const HalfPair<Real>& pair, const Complex<Real>* band, const EmpiricalCdf<Real>* noise,
              BandWeighting<Real> weighting, Real* merged) {
  const std::size_t count = pair.size.count();
  Blocks blocks = get_blocks(count);
  blocks.scratch_bytes = sizeof(*noise);
  for_each_block(compute, blocks, [=] BT_KERNEL(const Block& block) {
    const EmpiricalCdf<Real>& cdf = *fetch_cdfs(block, noise, 1);
    block.for_partition(count, [&](std::size_t i) BT_LAMBDA {
      // All are read before the first is needed, and before any is written.
      const Complex<Real> both = band[i];
      const std::array<Real, 3> sums{pair.first[i], pair.second[i], merged != nullptr ? merged[i] : 0};
      const Real first_energy = both.re * both.re;
      const Real second_energy = both.im * both.im;
      const Real weight = weighting(cdf, first_energy, second_energy);
      pair.first[i] = sums[0] + weight * both.re;
      pair.second[i] = sums[1] + weight * both.im;
      if (merged != nullptr) {
        merged[i] = sums[2] + weight * (first_energy > second_energy ? both.re : both.im);
      }
    });
  });
}

/// Splits the halves into overlapping shells of frequency, and keeps of each what stands above the halves' difference.
template <class Real>
void filter_halves(Compute& compute, const HalfPair<Real>& pair, const RestoreSettings& settings, Real* merged_map,
                   const std::function<void()>& step) {
  const std::size_t count = pair.size.count();
  const ComplexFft<Real> fft(compute, get_axes(pair.size));
  const Buffer<Complex<Real>> spectrum_buffer(compute, count);
  const Buffer<Complex<Real>> band_buffer(compute, count);
  const Buffer<EmpiricalCdf<Real>> noise(compute, 1);
  const Staged staged(compute, merged_map, count);
  Complex<Real>* spectrum = spectrum_buffer.data();
  Complex<Real>* band = band_buffer.data();
  Real* merged = staged.data();

  const Real per_voxel = pair.get_per_voxel();
  for_each(compute, count, [=] BT_KERNEL(std::size_t i) {
    spectrum[i] = Complex<Real>{pair.first[i], pair.second[i]} * per_voxel;
    pair.first[i] = 0;
    pair.second[i] = 0;
    if (merged != nullptr) {
      merged[i] = 0;
    }
  });
  fft.run_forward(spectrum, spectrum);

  const BandWeighting<Real> weighting{settings.band_weight == BandWeight::mean, settings.band_power,
                                      static_cast<Real>(1.0 - settings.band_overlap)};
  for (const double start : get_band_starts(settings)) {
    const double low = start * start;
    const double high = (start + settings.band_step) * (start + settings.band_step);
    for_each(compute, pair.size, [=] BT_KERNEL(int z, int y, int x, std::size_t i) {
      const double q = pair.squared_frequency.sum(z, y, x);
      band[i] = q >= low && q < high ? spectrum[i] : Complex<Real>{};
    });
    fft.run_inverse(band, band);
    const auto noise_energy = [=] BT_KERNEL(std::size_t i) {
      const Complex<Real> both = band[i];
      return (both.re - both.im) * (both.re - both.im) / 2;
    };
    build_cdf(compute, count, count, noise_energy, noise.data());
    add_band(compute, pair, band, noise.data(), weighting, merged);
    step();
  }
  if (merged != nullptr) {
    scale_values(compute, merged, count, pair.unit);
    staged.deliver();
  }
}

}  // namespace beadtrack::inline BT_ISA
