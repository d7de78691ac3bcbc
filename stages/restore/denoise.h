#pragma once

#include "stages/restore/empirical_cdf.h"
#include "stages/restore/half_pair.h"

namespace beadtrack::inline BT_ISA {

/// Multiplies each voxel by the probabilities that noise, and that signal, is weaker than it.
template <class Real>
void denoise_halves(Compute& compute, const HalfPair<Real>& pair, int iterations, const std::function<void()>& step) {
  const std::size_t count = pair.size.count();
  const RealFft<Real> fft(compute, get_axes(pair.size));
  const Buffer<Real> signal_buffer(compute, count);
  const Buffer<Complex<Real>> spectrum(compute, fft.get_spectrum_count());
  // Of the first half's noise, the second's, and the signal.
  const Buffer<EmpiricalCdf<Real>> cdf_buffer(compute, 3);
  Real* signal = signal_buffer.data();
  EmpiricalCdf<Real>* cdfs = cdf_buffer.data();
  Blocks blocks = get_blocks(count);
  blocks.scratch_bytes = 3 * sizeof(*cdfs);

  for (int iteration = 0; iteration < iterations; ++iteration) {
    estimate_signal(compute, pair, pair.first, pair.second, signal);
    fft.run_forward(signal, spectrum.data());
    keep_ball(compute, pair, spectrum.data());
    fft.run_inverse(spectrum.data(), signal);

    for (const int index : {0, 1}) {
      const Real* half = index == 0 ? pair.first : pair.second;
      const auto noise_energy = [=] BT_KERNEL(std::size_t i) { return (half[i] - signal[i]) * (half[i] - signal[i]); };
      build_cdf(compute, count, count, noise_energy, cdfs + index);
    }
    const auto signal_energy = [=] BT_KERNEL(std::size_t i) {
      const Real energy = signal[i] * signal[i];
      return pair.is_in_mask(i) ? energy : -1;
    };
    build_cdf(compute, count, pair.count_in_mask, signal_energy, cdfs + 2);

    for_each_block(compute, blocks, [=] BT_KERNEL(const Block& block) {
      const EmpiricalCdf<Real>* local = fetch_cdfs(block, cdfs, 3);
      const auto shrunk = [&](Real value, const EmpiricalCdf<Real>& noise) BT_LAMBDA {
        const Real energy = value * value;
        return energy < noise.get_maximum() ? noise(energy) * local[2](energy) * value : value;
      };
      const auto both = [&](std::size_t i) BT_LAMBDA { return std::array{pair.first[i], pair.second[i]}; };
      block.for_partition(count, both, [&](std::size_t i, const std::array<Real, 2>& values) BT_LAMBDA {
        pair.first[i] = shrunk(values[0], local[0]);
        pair.second[i] = shrunk(values[1], local[1]);
      });
    });
    step();
  }
}

}  // namespace beadtrack::inline BT_ISA
