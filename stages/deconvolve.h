#pragma once

// Deconvolution of a volume y by a known point-spread function H: the x that minimises |Hx - y|^2 + lambda |Lx|^2, by
// preconditioned conjugate gradients.

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "core/progress.h"
#include "stages/compute.h"
#include "stages/volume.h"

namespace beadtrack {

/// L: x itself, its first differences, or its second differences.
enum class Regulariser : std::uint8_t { identity, gradient, laplacian };
inline constexpr std::array<std::string_view, 3> regulariser_names{"identity", "gradient", "laplacian"};

/// `open`: the object goes on beyond the volume, and that margin is solved for too. `periodic`: it wraps round.
enum class Boundary : std::uint8_t { open, periodic };
inline constexpr std::array<std::string_view, 2> boundary_names{"open", "periodic"};

struct DeconvolveSettings {
  std::optional<double> regularisation{};  ///< lambda; without one, it is chosen from the data
  Regulariser regulariser = Regulariser::gradient;
  Boundary boundary = Boundary::open;
  double tolerance = 1e-4;  ///< of the normal equations' residual, relative to their right-hand side
  int max_iterations = 500;
};

/// Throws an Error that names the setting and its range.
void validate(const DeconvolveSettings& settings);

enum class Convergence : std::uint8_t {
  converged,
  iteration_limit,
  stalled,       ///< rounding keeps the residual above the tolerance
  not_positive,  ///< a search direction had no curvature
};
inline constexpr std::array<std::string_view, 4> convergence_names{"converged", "iteration_limit", "stalled",
                                                                   "not_positive"};

struct DeconvolveReport {
  Convergence convergence = Convergence::converged;
  int iterations = 0;
  double residual = 0;            ///< relative, and recomputed from the result
  std::vector<double> residuals;  ///< relative, at the start and after each iteration
  double regularisation = 0;      ///< the lambda that was used
  Grid solved_size;               ///< with the margin
};

/// For float and double. The PSF is no larger than the volume, has its centre at voxel `size / 2` (rounded down), and
/// is scaled to a sum of 1. `result` has the volume's size, is on the host or the GPU, and may be the volume itself.
/// Throws for voxels that are not finite, a PSF without a positive sum, and too little memory (OutOfMemoryError).
template <class Real>
DeconvolveReport deconvolve(Compute& compute, const VolumeView<Real>& volume, const VolumeView<Real>& psf,
                            const DeconvolveSettings& settings, Real* result, const ProgressCallback& progress = {});

/// A Gaussian out to four sigma, or as much of it as fits in `largest`. A sigma of zero leaves that axis unblurred.
template <class Real = float>
Volume<Real> make_gaussian_psf(double sigma_x_px, double sigma_y_px, double sigma_z_px, const Grid& largest);

}  // namespace beadtrack
