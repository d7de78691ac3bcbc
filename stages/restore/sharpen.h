#pragma once

// The deconvolution stage: each half is the signal blurred by a Gaussian, whose width is fitted and divided out.

#include "stages/restore/half_pair.h"
#include "stages/restore/sigma_search.h"

namespace beadtrack::inline BT_ISA {

/// Half spectra, as the forward transform leaves them.
template <class Real>
struct HalfSpectra {
  Complex<Real>* signal;
  Complex<Real>* first;
  Complex<Real>* second;
};

/// exp(-q / 2 sigma^2) as a product over the axes.
template <class Real>
AxisTables<Real> compute_gaussian_transfer(Compute& compute, const Grid& size, double sigma) {
  return {compute, size, [sigma](int index, int length) {
            const double frequency = std::min(index, length - index) / (length * sigma);
            return std::exp(-frequency * frequency / 2);
          }};
}

/// Minimises the sum over the ball of |H signal - half|, for both halves at once.
template <class Real>
SigmaPair fit_sigmas(Compute& compute, const HalfPair<Real>& pair, const HalfSpectra<Real>& spectra, SigmaPair start) {
  // For each half: the slope against -1 / 2 sigma^2, and the squared misfit beyond what rounding explains.
  using Sums = std::array<double, 4>;
  constexpr Real rounding = 8 * std::numeric_limits<Real>::epsilon();
  const Real per_voxel = pair.get_per_voxel();
  std::array searches{SigmaSearch(start[0]), SigmaSearch(start[1])};
  while (!searches[0].is_done() || !searches[1].is_done()) {
    const auto first_rate = static_cast<Real>(-0.5 / (searches[0].get_sigma() * searches[0].get_sigma()));
    const auto second_rate = static_cast<Real>(-0.5 / (searches[1].get_sigma() * searches[1].get_sigma()));
    const auto term = [=] BT_KERNEL(int z, int y, int x, std::size_t i) {
      Sums sums{};
      if (const double squared = pair.squared_frequency.sum(z, y, x); squared <= ball_squared) {
        const auto q = static_cast<Real>(squared);
        const Complex<Real> signal = spectra.signal[i] * per_voxel;
        const auto add = [&](Complex<Real> half, Real rate, double& slope, double& excess) BT_LAMBDA {
          const Complex<Real> model = signal * std::exp(rate * q);
          const Complex<Real> misfit = model - half;
          const Real energy = norm(misfit);
          slope = energy > 0 ? q * (model * conj(misfit)).re / std::sqrt(energy) : 0;
          excess = energy - rounding * rounding * norm(half);
        };
        add(spectra.first[i] * per_voxel, first_rate, sums[0], sums[1]);
        add(spectra.second[i] * per_voxel, second_rate, sums[2], sums[3]);
      }
      return sums;
    };
    const auto sums = sum<Sums>(compute, get_spectrum_size(pair.size), term);
    // A constant map fits at any sigma, and its rounding errors must not choose one.
    searches[0].take(sums[1] > 0 ? sums[0] : 0);
    searches[1].take(sums[3] > 0 ? sums[2] : 0);
  }
  return {searches[0].get_sigma(), searches[1].get_sigma()};
}

template <class Real>
struct Transfers {
  typename AxisTables<Real>::View first;
  typename AxisTables<Real>::View second;
};

/// The regularised estimate from both halves, times `blur`, ready for the way back in place of the signal.
template <class Real>
void join_halves(Compute& compute, const HalfPair<Real>& pair, const HalfSpectra<Real>& spectra,
                 const Transfers<Real>& transfers, Real regularisation, typename AxisTables<Real>::View blur) {
  const Real factor = pair.get_per_voxel();
  for_each(compute, get_spectrum_size(pair.size), [=] BT_KERNEL(int z, int y, int x, std::size_t i) {
    constexpr auto minimum = static_cast<Real>(min_transfer);
    const double q = pair.squared_frequency.sum(z, y, x);
    const Real first = transfers.first.compute_product(z, y, x);
    const Real second = transfers.second.compute_product(z, y, x);
    const Real total =
        MaxReduction{}(first * first + second * second + regularisation * static_cast<Real>(q), minimum * minimum);
    const Real gain = q <= ball_squared ? factor * blur.compute_product(z, y, x) / total : 0;
    spectra.signal[i] = spectra.first[i] * (first * gain) + spectra.second[i] * (second * gain);
  });
}

/// Also multiplies them by `factor`, and leaves their mean, ready for the way back, in place of the signal.
template <class Real>
void divide_halves(Compute& compute, const HalfPair<Real>& pair, const HalfSpectra<Real>& spectra,
                   const Transfers<Real>& transfers, Real factor) {
  const Real to_mean = pair.get_per_voxel() / 2;
  for_each(compute, get_spectrum_size(pair.size), [=] BT_KERNEL(int z, int y, int x, std::size_t i) {
    constexpr auto minimum = static_cast<Real>(min_transfer);
    const bool in_ball = pair.squared_frequency.sum(z, y, x) <= ball_squared;
    const Real first_transfer = in_ball ? MaxReduction{}(transfers.first.compute_product(z, y, x), minimum) : 1;
    const Real second_transfer = in_ball ? MaxReduction{}(transfers.second.compute_product(z, y, x), minimum) : 1;
    const Complex<Real> first = spectra.first[i] * (factor / first_transfer);
    const Complex<Real> second = spectra.second[i] * (factor / second_transfer);
    spectra.first[i] = first;
    spectra.second[i] = second;
    spectra.signal[i] = (first + second) * to_mean;
  });
}

/// The halves stay as spectra from one iteration to the next. Returns each iteration's sigmas.
template <class Real>
std::vector<SigmaPair> sharpen_halves(Compute& compute, const HalfPair<Real>& pair, const RestoreSettings& settings,
                                      const RestoredMaps<Real>& output, const std::function<void()>& step) {
  const std::size_t count = pair.size.count();
  const RealFft<Real> fft(compute, get_axes(pair.size));
  const Buffer<Complex<Real>> signal(compute, fft.get_spectrum_count());
  const Buffer<Complex<Real>> first(compute, fft.get_spectrum_count());
  const Buffer<Complex<Real>> second(compute, fft.get_spectrum_count());
  const HalfSpectra<Real> spectra{signal.data(), first.data(), second.data()};
  const auto write_map = [&](Real* map) {
    const Staged staged(compute, map, count);
    fft.run_inverse(spectra.signal, staged.data());
    scale_values(compute, staged.data(), count, pair.unit);
    staged.deliver();
  };

  fft.run_forward(pair.first, spectra.first);
  fft.run_forward(pair.second, spectra.second);
  Real* scratch = pair.first;
  std::vector<SigmaPair> history;
  SigmaPair sigmas{settings.start_sigma, settings.start_sigma};
  for (int iteration = 0; iteration < settings.deconvolve_iterations; ++iteration) {
    const bool last = iteration + 1 == settings.deconvolve_iterations;
    if (iteration > 0) {
      fft.run_inverse(spectra.signal, scratch);
    }
    estimate_signal(compute, pair, scratch, iteration == 0 ? pair.second : scratch, scratch);
    fft.run_forward(scratch, spectra.signal);
    const std::vector<SigmaPair>& fixed = settings.fixed_sigmas;
    sigmas = fixed.empty() ? fit_sigmas(compute, pair, spectra, sigmas) : fixed[iteration % fixed.size()];
    history.push_back(sigmas);

    const auto first_transfer = compute_gaussian_transfer<Real>(compute, pair.size, sigmas[0]);
    const auto second_transfer = compute_gaussian_transfer<Real>(compute, pair.size, sigmas[1]);
    const Transfers<Real> transfers{first_transfer.view(), second_transfer.view()};
    if (last && output.signal != nullptr) {
      keep_ball(compute, pair, spectra.signal);
      write_map(output.signal);
    }
    const auto write_joint = [&](Real* map, double blur_sigma) {
      if (last && map != nullptr) {
        const auto blur = compute_gaussian_transfer<Real>(compute, pair.size, blur_sigma);
        join_halves<Real>(compute, pair, spectra, transfers, settings.regularisation, blur.view());
        write_map(map);
      }
    };
    write_joint(output.deconvolved, std::numeric_limits<double>::infinity());
    write_joint(output.convolved, (sigmas[0] + sigmas[1]) / 2);
    divide_halves(compute, pair, spectra, transfers, last ? pair.get_per_voxel() : 1);
    step();
  }
  fft.run_inverse(spectra.first, pair.first);
  fft.run_inverse(spectra.second, pair.second);

  // The later stages square them.
  const double maximum = std::sqrt(std::numeric_limits<Real>::max()) / 1e4;
  for (const Real* half : std::array{pair.first, pair.second}) {
    if (const VoxelSurvey survey = survey_voxels(compute, half, count);
        survey.not_finite > 0 || survey.peak > maximum) {
      throw Error("the deconvolution diverged, at sigmas of {:.3g} and {:.3g}; use fewer iterations", sigmas[0],
                  sigmas[1]);
    }
  }
  return history;
}

}  // namespace beadtrack::inline BT_ISA
