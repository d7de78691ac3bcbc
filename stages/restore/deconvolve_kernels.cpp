#include <optional>
#include <utility>

#include "stages/compute/staged.h"
#include "stages/restore/blur_model.h"
#include "stages/restore/kernels.h"

namespace beadtrack {
namespace {

/// With an open boundary, the preconditioner's lambda is at least this. A smaller one converges a little sooner, but
/// its early iterates ring with the unknown margin, at residuals that look small.
constexpr double gentle_regularisation = 0.05;

struct StepSums {
  double blurred_energy;           ///< |MHp|^2
  double penalty;                  ///< lambda |Lp|^2
  std::array<double, 2> residual;  ///< r'r and r'z
};

/// Preconditioned conjugate gradients on the half spectrum, scaled so that the plain inverse transform gives x.
template <class Real>
struct ConjugateGradients {
  using Spectrum = Complex<Real>*;
  using Pair = std::array<double, 2>;

  // nvcc lets only public members launch lambdas, and these copy `parts` rather than capture `this`.
  struct Parts {
    BlurModel<Real> model;
    Observed<Real> observed;
    Real regularisation;
    Real preconditioning;
    Spectrum solution;
    Spectrum residual;
    Spectrum direction;
    Spectrum passing;  ///< on its way to or from `voxels`
    Real* voxels;
    StepSums* sums;

    [[nodiscard]] BT_INLINE Pair compute_residual_sums(Complex<Real> value, Complex<Real> transfer, Real roughness,
                                                       int x) const {
      const Real energy = model.get_multiplicity(x) * norm(value);
      return {energy, energy * compute_inverse_power(transfer, preconditioning * roughness)};
    }
  };

  Compute& compute;
  Parts parts;
  RealFft<Real> fft{compute, get_axes(parts.model.size)};
  Grid spectrum_size = get_spectrum_size(parts.model.size);

  /// Starts from the periodic solution for a bridged margin.
  void guess() const {
    const Parts p = parts;
    const Real per_voxel = p.model.get_per_voxel();
    bridge_margin(compute, p.observed, p.model.size, p.voxels);
    fft.run_forward(p.voxels, p.solution);
    for_each(compute, spectrum_size, [=] BT_KERNEL(int z, int y, int x, std::size_t i) {
      const Complex<Real> transfer = p.model.transfer[i];
      const Real gain =
          per_voxel * compute_inverse_power(transfer, p.preconditioning * p.model.compute_roughness(z, y, x));
      p.solution[i] = conj(transfer) * p.solution[i] * gain;
    });
  }

  /// Computes the residual anew: of the solution, or else of zero, which is the right-hand side.
  [[nodiscard]] Pair find_residual(bool of_solution) const {
    const Parts p = parts;
    const Real per_voxel = p.model.get_per_voxel();
    if (of_solution) {
      for_each(compute, spectrum_size.count(),
               [=] BT_KERNEL(std::size_t i) { p.passing[i] = p.model.transfer[i] * p.solution[i]; });
      fft.run_inverse(p.passing, p.voxels);
    }
    for_each(compute, p.model.size, [=] BT_KERNEL(int z, int y, int x, std::size_t i) {
      p.voxels[i] = p.observed.holds(z, y, x) ? p.observed(z, y, x) - (of_solution ? p.voxels[i] : 0) : 0;
    });
    fft.run_forward(p.voxels, p.passing);
    return sum<Pair>(compute, spectrum_size, [=] BT_KERNEL(int z, int y, int x, std::size_t i) {
      const Complex<Real> transfer = p.model.transfer[i];
      const Real roughness = p.model.compute_roughness(z, y, x);
      Complex<Real> residual = conj(transfer) * p.passing[i] * per_voxel;
      if (of_solution) {
        residual = residual - p.solution[i] * (p.regularisation * roughness);
      }
      p.residual[i] = residual;
      return p.compute_residual_sums(residual, transfer, roughness, x);
    });
  }

  /// One iteration, with two transforms and one wait. The last direction counts `kept` times in the new one.
  [[nodiscard]] StepSums step(Real kept, double preconditioned_energy) const {
    const Parts p = parts;
    const Real per_voxel = p.model.get_per_voxel();
    const auto turn = [=] BT_KERNEL(int z, int y, int x, std::size_t i) {
      const Complex<Real> transfer = p.model.transfer[i];
      const Complex<Real> last = kept != 0 ? p.direction[i] : Complex<Real>{};
      const Real roughness = p.model.compute_roughness(z, y, x);
      const Complex<Real> direction =
          p.residual[i] * compute_inverse_power(transfer, p.preconditioning * roughness) + last * kept;
      p.direction[i] = direction;
      p.passing[i] = transfer * direction;
      return static_cast<double>(p.model.get_multiplicity(x) * p.regularisation * roughness * norm(direction));
    };
    sum_into(compute, spectrum_size, turn, &p.sums->penalty);

    fft.run_inverse(p.passing, p.voxels);
    const auto crop = [=] BT_KERNEL(int z, int y, int x, std::size_t i) {
      if (!p.observed.holds(z, y, x)) {
        p.voxels[i] = 0;
        return 0.0;
      }
      return static_cast<double>(p.voxels[i] * p.voxels[i] * per_voxel);
    };
    sum_into(compute, p.model.size, crop, &p.sums->blurred_energy);
    fft.run_forward(p.voxels, p.passing);

    Real* length = p.voxels;
    for_each(compute, 1, [=] BT_KERNEL(std::size_t /*i*/) {
      const double curvature = p.sums->blurred_energy + p.sums->penalty;
      *length = curvature > 0 ? static_cast<Real>(preconditioned_energy / curvature) : 0;
    });
    const auto advance = [=] BT_KERNEL(int z, int y, int x, std::size_t i) {
      const Complex<Real> transfer = p.model.transfer[i];
      const Complex<Real> direction = p.direction[i];
      const Real roughness = p.model.compute_roughness(z, y, x);
      const Complex<Real> image =
          conj(transfer) * p.passing[i] * per_voxel + direction * (p.regularisation * roughness);
      const Complex<Real> residual = p.residual[i] - image * *length;
      p.solution[i] = p.solution[i] + direction * *length;
      p.residual[i] = residual;
      return p.compute_residual_sums(residual, transfer, roughness, x);
    };
    sum_into(compute, spectrum_size, advance, &p.sums->residual);
    StepSums sums{};
    compute.copy(&sums, p.sums, sizeof(sums));
    return sums;
  }

  /// Uses up the solution.
  void write(Real* result) const {
    const Parts p = parts;
    fft.run_inverse(p.solution, p.voxels);
    for_each(compute, p.observed.size, [=] BT_KERNEL(int z, int y, int x, std::size_t i) {
      const std::size_t from = (static_cast<std::size_t>(z) * p.model.size.height + y) * p.model.size.width + x;
      result[i] = p.voxels[from] / p.observed.scale + p.observed.level;
    });
  }
};

/// Iterates until the recomputed residual meets the tolerance. The running one drifts from it, so it may take restarts.
template <class Real>
void iterate(const ConjugateGradients<Real>& solver, const DeconvolveSettings& settings,
             const ProgressCallback& progress, DeconvolveReport& report) {
  const double right_side_energy = solver.find_residual(false)[0];
  const auto relative = [&](double energy) { return energy == 0 ? 0 : std::sqrt(energy / right_side_energy); };
  if (right_side_energy > 0) {
    solver.guess();
  } else {
    solver.compute.zero(solver.parts.solution, solver.spectrum_size.count() * sizeof(Complex<Real>));
  }
  std::array<double, 2> energies = solver.find_residual(true);
  report.residual = relative(energies[0]);
  report.residuals = {report.residual};
  double done = 0;
  for (bool restarted = false; !(report.residual <= settings.tolerance); restarted = true) {
    if (report.iterations == settings.max_iterations) {
      report.convergence = Convergence::iteration_limit;
      return;
    }
    const double goal =
        std::max<double>(settings.tolerance / (restarted ? 2 : 1), std::numeric_limits<Real>::epsilon());
    bool curved = true;
    double kept = 0;
    do {
      const StepSums sums = solver.step(static_cast<Real>(kept), energies[1]);
      curved = sums.blurred_energy + sums.penalty > 0;
      kept = sums.residual[1] / energies[1];
      energies = sums.residual;
      report.residuals.push_back(relative(energies[0]));
      ++report.iterations;
      if (progress) {
        const double fallen = std::log(report.residuals.back() / report.residuals.front());
        done = std::max({done, 1.0 * report.iterations / settings.max_iterations,
                         std::min(fallen / std::log(goal / report.residuals.front()), 1.0)});
        report_fraction(progress, done);
      }
    } while (curved && report.residuals.back() > goal && report.iterations < settings.max_iterations);

    energies = solver.find_residual(true);
    const double before = std::exchange(report.residual, relative(energies[0]));
    const bool stalled = restarted && report.residuals.back() <= goal && report.residual > before / 2;
    if (!(report.residual <= settings.tolerance) && (!curved || stalled)) {
      report.convergence = curved ? Convergence::stalled : Convergence::not_positive;
      return;
    }
  }
}

}  // namespace

template <class Side, class Real>
DeconvolveReport deconvolve_on(Side /*side*/, Compute& compute, const VolumeView<Real>& volume,
                               const VolumeView<Real>& psf, const DeconvolveSettings& settings, Real* result,
                               const ProgressCallback& progress) {
  static_assert(std::is_same_v<Side, CurrentBackend>);
  const std::string job = "deconvolving " + to_string(volume.size) + " voxels";
  const std::size_t count = volume.size.count();
  // Five spectra and the voxels, and on a GPU the transform's work area and a copy of the volume or the result.
  const auto require_volume_memory = [&](const Grid& size) {
    compute.require_bytes((compute.is_on_gpu() ? 8 : 6) * get_spectrum_size(size).count() * sizeof(Complex<Real>), job);
  };
  require_volume_memory(volume.size);
  std::optional<Staged<const Real>> staged_psf(std::in_place, compute, psf.voxels, psf.size.count());
  const VolumeView<Real> kernel{psf.size, staged_psf->data()};
  const VoxelSurvey psf_survey = survey_finite_voxels(compute, kernel.voxels, psf.size.count(), "the PSF");
  if (!(psf_survey.sum > 1e-3 * psf_survey.peak)) {
    throw Error("the PSF sums to {:g}, with a peak of {:g}, but its sum must be well above zero", psf_survey.sum,
                psf_survey.peak);
  }
  const bool open = settings.boundary == Boundary::open;
  const Grid size = open ? get_size_with_margin(compute, volume.size, kernel, psf_survey.peak) : volume.size;
  validate(size);
  require_volume_memory(size);

  const Staged staged_volume(compute, volume.voxels, count);
  const VoxelSurvey survey = survey_finite_voxels(compute, staged_volume.data(), count, "the volume");
  // Taking off the mean keeps a bright background out of the tolerance and the rounding.
  const auto level = static_cast<Real>(settings.regulariser == Regulariser::identity ? 0 : survey.sum / count);
  const Observed<Real> observed{volume.size, staged_volume.data(), level, get_unit_scale<Real>(survey.peak)};

  const RealFft<Real> fft(compute, get_axes(size));
  const auto new_spectrum = [&] { return Buffer<Complex<Real>>(compute, fft.get_spectrum_count()); };
  const Buffer<Real> voxels(compute, size.count());
  const auto transfer = new_spectrum();
  position_psf(compute, kernel, psf_survey.sum, size, voxels.data());
  staged_psf.reset();
  fft.run_forward(voxels.data(), transfer.data());
  const AxisTables<Real> differences(compute, size, [](int index, int length) {
    return std::pow(2 * std::sin(std::numbers::pi * index / length), 2);
  });
  const BlurModel<Real> model{size, transfer.data(), differences.view(), settings.regulariser};

  auto passing = new_spectrum();
  DeconvolveReport report;
  report.solved_size = size;
  report.regularisation = settings.regularisation
                              ? *settings.regularisation
                              : cross_validate(compute, model, observed, voxels.data(), passing.data());
  const double preconditioning = std::max(report.regularisation, open ? gentle_regularisation : 0);
  const auto solution = new_spectrum();
  const auto residual = new_spectrum();
  const auto direction = new_spectrum();
  const Buffer<StepSums> sums(compute, 1);
  const ConjugateGradients<Real> solver{
      compute,
      {model, observed, static_cast<Real>(report.regularisation), static_cast<Real>(preconditioning), solution.data(),
       residual.data(), direction.data(), passing.data(), voxels.data(), sums.data()}};
  iterate(solver, settings, progress, report);

  passing = {};
  const Staged staged_result(compute, result, count);
  solver.write(staged_result.data());
  staged_result.deliver();
  compute.wait();
  return report;
}

template DeconvolveReport deconvolve_on(CurrentBackend, Compute&, const VolumeView<float>&, const VolumeView<float>&,
                                        const DeconvolveSettings&, float*, const ProgressCallback&);
template DeconvolveReport deconvolve_on(CurrentBackend, Compute&, const VolumeView<double>&, const VolumeView<double>&,
                                        const DeconvolveSettings&, double*, const ProgressCallback&);

}  // namespace beadtrack
