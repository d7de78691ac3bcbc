#pragma once

// The parts of a deconvolution's normal equations, (H'MH + lambda L'L) x = H'M y. The unknown x is periodic on a grid
// that holds the volume y in its first corner, and M keeps that corner. H and L are diagonal in frequency, so x stays a
// half spectrum throughout. For stages/restore/deconvolve_kernels.cpp.

#include <numbers>

#include "stages/deconvolve.h"
#include "stages/restore/voxels.h"

namespace beadtrack::inline BT_ISA {

/// y, less a level that L ignores, and scaled to about 1.
template <class Real>
struct Observed {
  Grid size;
  const Real* voxels;
  Real level;
  Real scale;

  [[nodiscard]] BT_INLINE bool holds(int z, int y, int x) const {
    return z < size.depth && y < size.height && x < size.width;
  }
  [[nodiscard]] BT_INLINE std::size_t get_index(int z, int y, int x) const {
    return (static_cast<std::size_t>(z) * size.height + y) * size.width + x;
  }
  BT_INLINE Real operator()(int z, int y, int x) const { return voxels[get_index(z, y, x)] * scale - level * scale; }
};

/// It is copied into launches.
template <class Real>
struct BlurModel {
  Grid size;  ///< of x
  const Complex<Real>* transfer;
  typename AxisTables<Real>::View differences;  ///< the squared transfer of a first difference
  Regulariser regulariser;

  /// |L|^2.
  [[nodiscard]] BT_INLINE Real compute_roughness(int z, int y, int x) const {
    const Real gradient = differences.sum(z, y, x);
    return regulariser == Regulariser::identity   ? 1
           : regulariser == Regulariser::gradient ? gradient
                                                  : gradient * gradient;
  }
  /// How many of the whole spectrum's values a column of the half spectrum stands for.
  [[nodiscard]] BT_INLINE Real get_multiplicity(int x) const { return x == 0 || 2 * x == size.width ? 1 : 2; }
  /// Undoes the scale of a transform there and back.
  [[nodiscard]] BT_INLINE Real get_per_voxel() const { return Real{1} / static_cast<Real>(size.count()); }
};

/// 1 / (|H|^2 + penalty), which stays finite where both vanish.
template <class Real>
BT_INLINE Real compute_inverse_power(Complex<Real> transfer, Real penalty) {
  constexpr Real epsilon = std::numeric_limits<Real>::epsilon();
  return 1 / MaxReduction{}(norm(transfer) + penalty, 100 * epsilon * epsilon);
}

/// The volume with space for the PSF's radius on each side. A PSF that fills the volume gets less, and the two sides
/// then share their margin.
template <class Real>
Grid get_size_with_margin(Compute& compute, const Grid& size, const VolumeView<Real>& psf, double psf_peak) {
  using SupportRadius = std::array<int, 3>;
  const auto faint = static_cast<Real>(1e-4 * psf_peak);
  const auto term = [=] BT_KERNEL(int z, int y, int x, std::size_t i) {
    const SupportRadius offset{std::abs(z - psf.size.depth / 2), std::abs(y - psf.size.height / 2),
                               std::abs(x - psf.size.width / 2)};
    return std::abs(psf.voxels[i]) > faint ? offset : SupportRadius{};
  };
  const SupportRadius radius = reduce(compute, psf.size, SupportRadius{}, term, MaxReduction{});
  const auto padded = [](int length, int each_side) {
    return length == 1 ? 1 : get_fast_fft_size(length + std::clamp(2 * each_side, 4, std::max(length / 2, 32)));
  };
  return {padded(size.depth, radius[0]), padded(size.height, radius[1]), padded(size.width, radius[2])};
}

/// Puts the PSF's centre at the grid's origin.
template <class Real>
void position_psf(Compute& compute, const VolumeView<Real>& psf, double psf_sum, const Grid& size, Real* voxels) {
  const double factor = 1 / psf_sum;
  const Observed<Real> source{psf.size, psf.voxels, 0, 1};
  for_each(compute, size, [=] BT_KERNEL(int z, int y, int x, std::size_t i) {
    const auto from = [](int index, int length, int psf_length) {
      return index < length - psf_length / 2 ? index + psf_length / 2 : index - (length - psf_length / 2);
    };
    const int from_z = from(z, size.depth, source.size.depth);
    const int from_y = from(y, size.height, source.size.height);
    const int from_x = from(x, size.width, source.size.width);
    voxels[i] = source.holds(from_z, from_y, from_x) ? static_cast<Real>(factor * source(from_z, from_y, from_x)) : 0;
  });
}

/// Fills the margin with straight lines from each face of the volume round to the opposite one.
template <class Real>
void bridge_margin(Compute& compute, const Observed<Real>& observed, const Grid& size, Real* voxels) {
  for_each(compute, size, [=] BT_KERNEL(int z, int y, int x, std::size_t i) {
    const auto across = [](int index, int length, int padded, const auto& value_at) BT_LAMBDA -> Real {
      if (index < length) {
        return value_at(index);
      }
      const Real part = static_cast<Real>(index + 1 - length) / static_cast<Real>(padded + 1 - length);
      return (1 - part) * value_at(length - 1) + part * value_at(0);
    };
    voxels[i] = across(z, observed.size.depth, size.depth, [&](int from_z) {
      return across(y, observed.size.height, size.height, [&](int from_y) {
        return across(x, observed.size.width, size.width, [&](int from_x) { return observed(from_z, from_y, from_x); });
      });
    });
  });
}

/// Chooses lambda by generalised cross-validation, on the periodic problem. `voxels` and `spectrum` are scratch.
template <class Real>
double cross_validate(Compute& compute, const BlurModel<Real>& model, const Observed<Real>& observed, Real* voxels,
                      Complex<Real>* spectrum) {
  // An open volume fades out towards its faces, whose steps would pass for fine detail.
  const bool open = observed.size != model.size;
  const AxisTables<Real> window_tables(compute, observed.size, [open](int index, int length) {
    return open ? std::pow(std::sin(std::numbers::pi * (index + 0.5) / length), 2) : 1;
  });
  const auto window = window_tables.view();
  for_each(compute, model.size, [=] BT_KERNEL(int z, int y, int x, std::size_t i) {
    voxels[i] = observed.holds(z, y, x) ? window.compute_product(z, y, x) * observed(z, y, x) : 0;
  });
  RealFft<Real>(compute, get_axes(model.size)).run_forward(voxels, spectrum);

  // For each candidate: the squared residual, and the degrees of freedom that the fit leaves.
  constexpr int candidates = 17;
  constexpr double minimum = 1e-6;
  constexpr double ratio = 3.1622776601683795;
  using Sums = std::array<double, 2 * candidates>;
  const auto sums =
      sum<Sums>(compute, get_spectrum_size(model.size), [=] BT_KERNEL(int z, int y, int x, std::size_t i) {
        Sums terms;
        const Complex<Real> transfer = model.transfer[i];
        const Real energy = norm(spectrum[i]);
        Real penalty = static_cast<Real>(minimum) * model.compute_roughness(z, y, x);
        BT_UNROLL
        for (int k = 0; k < candidates; ++k) {
          const Real left = penalty * compute_inverse_power(transfer, penalty);
          terms[2 * k] = model.get_multiplicity(x) * left * left * energy;
          terms[2 * k + 1] = model.get_multiplicity(x) * left;
          penalty *= static_cast<Real>(ratio);
        }
        return terms;
      });
  const auto score = [&](int k) { return sums[2 * k] / (sums[2 * k + 1] * sums[2 * k + 1]); };
  int best = 0;
  for (int k = 1; k < candidates; ++k) {
    best = score(k) < (1 - 1e-5) * score(best) ? k : best;
  }
  double position = best;
  if (best > 0 && best + 1 < candidates) {
    const double curvature = score(best - 1) - 2 * score(best) + score(best + 1);
    position += curvature > 0 ? std::clamp((score(best - 1) - score(best + 1)) / (2 * curvature), -0.5, 0.5) : 0;
  }
  // That choice best predicts Hx. The error of x itself is least at a few times more, and rises steeply below. And the
  // unknown margin is a kind of noise, even in clean data.
  return std::max(4 * minimum * std::pow(ratio, position), open ? 1e-4 : 0);
}

}  // namespace beadtrack::inline BT_ISA
