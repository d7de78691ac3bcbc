#pragma once

// Restoration from two half maps: volumes with the same signal and independent noise. docs/restoration.md has the
// maths.

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "core/progress.h"
#include "stages/compute.h"
#include "stages/volume.h"

namespace beadtrack {

/// How the two halves' probabilities of being signal make a band's weight.
enum class BandWeight : std::uint8_t { mean, minimum };
inline constexpr std::array<std::string_view, 2> band_weight_names{"mean", "minimum"};

/// The width of each half's Gaussian transfer function, in cycles per voxel.
using SigmaPair = std::array<double, 2>;

/// The stages run in this order, and each is off at zero. The reals are floats, as in Xmipp, because their rounding
/// decides which band a frequency on an edge falls in.
struct RestoreSettings {
  int denoise_iterations = 0;

  int deconvolve_iterations = 0;
  float start_sigma = 0.2F;  ///< of the search; up to 2
  float regularisation = 0.001F;
  std::vector<SigmaPair> fixed_sigmas{};  ///< instead of the search: one pair, or one for each iteration

  float band_step = 0;  ///< the filter bank's band width in cycles per voxel; typically 0.01
  float band_overlap = 0.5F;
  BandWeight band_weight = BandWeight::minimum;
  float band_power = 3;

  int difference_iterations = 0;
  float difference_width = 1.5F;  ///< in standard deviations of the halves' difference

  bool signed_signal = false;  ///< keeps negative values in the signal estimate, where a density has none

  [[nodiscard]] bool has_any_stage() const {
    return denoise_iterations > 0 || deconvolve_iterations > 0 || band_step > 0 || difference_iterations > 0;
  }
};

/// Throws an Error that names the setting and its range.
void validate(const RestoreSettings& settings);

template <class Real>
struct HalfMaps {
  VolumeView<Real> half1;
  VolumeView<Real> half2;
  VolumeView<std::uint8_t> mask{};  ///< optional; not zero where there may be signal
};

/// The caller's arrays, of the halves' size, each on the host or the GPU. The halves may be the inputs themselves.
/// Each of the others may be null, and is left alone if its stage is off.
template <class Real>
struct RestoredMaps {
  Real* half1 = nullptr;
  Real* half2 = nullptr;
  Real* mean = nullptr;         ///< of the restored halves
  Real* signal = nullptr;       ///< deconvolution: its last signal estimate
  Real* deconvolved = nullptr;  ///< deconvolution: the regularised estimate from both halves
  Real* convolved = nullptr;    ///< deconvolution: that estimate, blurred again with the mean sigma
  Real* filter_bank = nullptr;  ///< filter bank: the stronger half of each band, merged
};

/// An iteration of the deconvolution divides by no less. That would only amplify rounding, and in the end overflow.
inline constexpr double min_transfer = 1e-6;

struct RestoreReport {
  std::vector<SigmaPair> sigmas;  ///< one pair for each iteration of the deconvolution

  /// The maximum gain of the deconvolution, over the frequencies of both halves.
  [[nodiscard]] double get_greatest_gain() const;
};

/// For float and double. Returns when all is written. Throws, before it writes anything, for unequal sizes, voxels
/// that are not finite, a mask of fewer than two voxels, and too little memory (OutOfMemoryError).
template <class Real>
RestoreReport restore(Compute& compute, const HalfMaps<Real>& input, const RestoreSettings& settings,
                      const RestoredMaps<Real>& output, const ProgressCallback& progress = {});

}  // namespace beadtrack
