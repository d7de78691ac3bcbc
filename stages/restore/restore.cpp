#include "stages/restore.h"

#include <algorithm>
#include <cmath>

#include "core/require_range.h"
#include "stages/restore/kernels.h"
#include "stages/restore/sigma_search.h"

namespace beadtrack {
namespace {

constexpr int max_stage_iterations = 1000;
constexpr int max_bands = 10000;

}  // namespace

double RestoreReport::get_greatest_gain() const {
  std::array gains{1.0, 1.0};
  for (const SigmaPair& pair : sigmas) {
    for (const int half : {0, 1}) {
      // At half a cycle per voxel.
      gains[half] /= std::max(std::exp(-0.125 / (pair[half] * pair[half])), min_transfer);
    }
  }
  return std::max(gains[0], gains[1]);
}

void validate(const RestoreSettings& settings) {
  require_range("the number of denoising iterations", settings.denoise_iterations, 0, max_stage_iterations);
  require_range("the number of deconvolution iterations", settings.deconvolve_iterations, 0, max_stage_iterations);
  require_range("the starting sigma", settings.start_sigma, static_cast<float>(SigmaSearch::lowest),
                SigmaSearch::highest);
  require_range("the regularisation", settings.regularisation, 0, 1e12);
  for (const SigmaPair& pair : settings.fixed_sigmas) {
    for (const double sigma : pair) {
      require_range("a fixed sigma", sigma, SigmaSearch::lowest, SigmaSearch::highest);
    }
  }
  if (const auto pairs = std::ssize(settings.fixed_sigmas); pairs > 1 && pairs != settings.deconvolve_iterations) {
    throw Error("there are {} pairs of fixed sigmas, but the deconvolution's iterations are {}; give one, or one each",
                pairs, settings.deconvolve_iterations);
  }
  require_range("the filter bank's step", settings.band_step, 0, 1);
  require_range("the bands' overlap", settings.band_overlap, 0, 0.999F);
  require_range("the power of the bands' weights", settings.band_power, 0, 100);
  if (const double bands = std::ceil(0.5 / (settings.band_step * (1.0 - settings.band_overlap)));
      settings.band_step > 0 && bands > max_bands) {
    throw Error("a step of {:g} with an overlap of {:g} makes {:.0f} bands, but there may be at most {}",
                settings.band_step, settings.band_overlap, bands, max_bands);
  }
  require_range("the number of difference iterations", settings.difference_iterations, 0, max_stage_iterations);
  require_range("the difference's width", settings.difference_width, 1e-3F, 1e6);
}

template <class Real>
RestoreReport restore(Compute& compute, const HalfMaps<Real>& input, const RestoreSettings& settings,
                      const RestoredMaps<Real>& output, const ProgressCallback& progress) {
  validate(settings);
  const Grid& size = input.half1.size;
  validate(size);
  if (input.half2.size != size) {
    throw Error("the halves differ in size: {} and {}", to_string(size), to_string(input.half2.size));
  }
  if (input.mask.voxels != nullptr && input.mask.size != size) {
    throw Error("the mask's size, {}, differs from the halves', {}", to_string(input.mask.size), to_string(size));
  }
  if (!input.half1.voxels || !input.half2.voxels || !output.half1 || !output.half2 || output.half1 == output.half2) {
    throw Error("a restoration needs two halves, and an array for each result");
  }
  return on_backend(compute, [&](auto side) { return restore_on(side, compute, input, settings, output, progress); });
}

template RestoreReport restore(Compute&, const HalfMaps<float>&, const RestoreSettings&, const RestoredMaps<float>&,
                               const ProgressCallback&);
template RestoreReport restore(Compute&, const HalfMaps<double>&, const RestoreSettings&, const RestoredMaps<double>&,
                               const ProgressCallback&);

}  // namespace beadtrack
