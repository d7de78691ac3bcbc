#include "stages/deconvolve.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/require_range.h"
#include "stages/restore/kernels.h"

namespace beadtrack {
namespace {

/// Sums to 1.
std::vector<double> make_gaussian_profile(double sigma_px, int longest) {
  require_range("the PSF's sigma", sigma_px, 0, 1e4);
  const int radius = std::min(static_cast<int>(std::ceil(4 * sigma_px)), (longest - 1) / 2);
  std::vector<double> profile;
  for (int offset = -radius; offset <= radius; ++offset) {
    profile.push_back(offset == 0 ? 1 : std::exp(-0.5 * std::pow(offset / sigma_px, 2)));
  }
  const double total = std::accumulate(profile.begin(), profile.end(), 0.0);
  std::ranges::for_each(profile, [total](double& value) { value /= total; });
  return profile;
}

}  // namespace

void validate(const DeconvolveSettings& settings) {
  require_range("the regularisation", settings.regularisation.value_or(0), 0, 1e12);
  require_range("the tolerance", settings.tolerance, 0, 1);
  require_range("the limit on iterations", settings.max_iterations, 0, 1e6);
}

template <class Real>
DeconvolveReport deconvolve(Compute& compute, const VolumeView<Real>& volume, const VolumeView<Real>& psf,
                            const DeconvolveSettings& settings, Real* result, const ProgressCallback& progress) {
  validate(settings);
  validate(volume.size);
  validate(psf.size);
  if (psf.size.depth > volume.size.depth || psf.size.height > volume.size.height ||
      psf.size.width > volume.size.width) {
    throw Error("the PSF's size, {}, is larger than the volume's, {}", to_string(psf.size), to_string(volume.size));
  }
  if (!volume.voxels || !psf.voxels || !result) {
    throw Error("a deconvolution needs a volume, a PSF and an array for the result");
  }
  return on_backend(compute,
                    [&](auto side) { return deconvolve_on(side, compute, volume, psf, settings, result, progress); });
}

template <class Real>
Volume<Real> make_gaussian_psf(double sigma_x_px, double sigma_y_px, double sigma_z_px, const Grid& largest) {
  validate(largest);
  const std::vector<double> along_x = make_gaussian_profile(sigma_x_px, largest.width);
  const std::vector<double> along_y = make_gaussian_profile(sigma_y_px, largest.height);
  const std::vector<double> along_z = make_gaussian_profile(sigma_z_px, largest.depth);
  Volume<Real> psf(
      {static_cast<int>(along_z.size()), static_cast<int>(along_y.size()), static_cast<int>(along_x.size())});
  Real* voxel = psf.voxels.data();
  for (const double z : along_z) {
    for (const double y : along_y) {
      for (const double x : along_x) {
        *voxel++ = static_cast<Real>(z * y * x);
      }
    }
  }
  return psf;
}

template DeconvolveReport deconvolve(Compute&, const VolumeView<float>&, const VolumeView<float>&,
                                     const DeconvolveSettings&, float*, const ProgressCallback&);
template DeconvolveReport deconvolve(Compute&, const VolumeView<double>&, const VolumeView<double>&,
                                     const DeconvolveSettings&, double*, const ProgressCallback&);
template Volume<float> make_gaussian_psf(double, double, double, const Grid&);
template Volume<double> make_gaussian_psf(double, double, double, const Grid&);

}  // namespace beadtrack
