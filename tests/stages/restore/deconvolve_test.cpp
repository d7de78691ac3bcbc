#include "stages/deconvolve.h"

#include <algorithm>
#include <numbers>
#include <numeric>

#include "tests/stages/support.h"

namespace beadtrack {
namespace {

/// Sums over voxels, on a periodic grid.
struct DirectModel {
  Grid size;
  Volume<double> psf;

  [[nodiscard]] std::size_t get_index(int z, int y, int x) const {
    const auto wrap = [](int value, int length) { return (value % length + length) % length; };
    return (wrap(z, size.depth) * size.height + wrap(y, size.height)) * size.width + wrap(x, size.width);
  }

  static void for_each_voxel(const Grid& grid, const std::function<void(int, int, int)>& action) {
    for (int i = 0; i < static_cast<int>(grid.count()); ++i) {
      action(i / grid.width / grid.height, i / grid.width % grid.height, i % grid.width);
    }
  }

  /// H, or with a direction of -1 its adjoint.
  [[nodiscard]] Doubles apply_blur(const Doubles& values, int direction = 1) const {
    const double total = std::accumulate(psf.voxels.begin(), psf.voxels.end(), 0.0);
    Doubles result(values.size());
    const double* weight = psf.voxels.data();
    for_each_voxel(psf.size, [&](int k, int j, int i) {
      const double fraction = *weight++ / total;
      for_each_voxel(size, [&](int z, int y, int x) {
        result[get_index(z + direction * (k - psf.size.depth / 2), y + direction * (j - psf.size.height / 2),
                         x + direction * (i - psf.size.width / 2))] += fraction * values[get_index(z, y, x)];
      });
    });
    return result;
  }

  /// L'L.
  [[nodiscard]] Doubles apply_regulariser(Doubles values, Regulariser regulariser) const {
    for (int times = 0; times < static_cast<int>(regulariser); ++times) {
      Doubles next;
      for_each_voxel(size, [&](int z, int y, int x) {
        next.push_back(6 * values[get_index(z, y, x)]);
        for (const int step : {-1, 1}) {
          next.back() -=
              values[get_index(z + step, y, x)] + values[get_index(z, y + step, x)] + values[get_index(z, y, x + step)];
        }
      });
      values = next;
    }
    return values;
  }

  [[nodiscard]] Doubles crop_values(const Doubles& values, const Grid& part) const {
    Doubles result;
    for_each_voxel(part, [&](int z, int y, int x) { result.push_back(values[get_index(z, y, x)]); });
    return result;
  }

  /// The normal equations for `observed`, which fills `part` of the grid, by steepest descent with momentum.
  [[nodiscard]] Doubles solve_directly(const Doubles& observed, const Grid& part, double lambda,
                                       Regulariser regulariser) const {
    Doubles x(size.count());
    Doubles velocity(x.size());
    for (int step = 0; step < 300; ++step) {
      const Doubles model = apply_blur(x);
      Doubles misfit(x.size());
      const double* y_value = observed.data();
      for_each_voxel(part,
                     [&](int k, int j, int i) { misfit[get_index(k, j, i)] = *y_value++ - model[get_index(k, j, i)]; });
      const Doubles pull = apply_blur(misfit, -1);
      const Doubles push = apply_regulariser(x, regulariser);
      for (std::size_t i = 0; i < x.size(); ++i) {
        velocity[i] = 0.8 * velocity[i] + 0.9 * (pull[i] - lambda * push[i]);
        x[i] += velocity[i];
      }
    }
    return crop_values(x, part);
  }
};

/// Lopsided, not normalised, and of odd and even sizes, so that a flip or a wrong centre shows.
Volume<double> make_lopsided_psf() {
  Volume<double> psf({2, 3, 2});
  psf.voxels = {1, 2, 0, 5, 3, 1, 4, 2, 6, 20, 0, 7};
  return psf;
}

class Deconvolve : public ComputeTest {
 protected:
  template <class Real>
  Doubles run(const Grid& size, const Doubles& volume, const Volume<double>& psf, const DeconvolveSettings& settings) {
    auto voxels = convert_value<Real>(volume);
    const auto weights = convert_value<Real>(psf.voxels);
    report = deconvolve<Real>(compute(), {size, voxels.data()}, {psf.size, weights.data()}, settings, voxels.data());
    return convert_value<double>(voxels);
  }

  DeconvolveReport report;
};
BEADTRACK_ON_EACH_BACKEND(Deconvolve);

TEST_P(Deconvolve, APeriodicResultSolvesTheNormalEquations) {
  for (const Grid size : {Grid{6, 7, 8}, Grid{5, 4, 9}}) {
    const DirectModel model{size, make_lopsided_psf()};
    const Doubles volume = add_gaussian_noise(Doubles(size.count(), 3), 1, 1);
    for (const auto regulariser : {Regulariser::identity, Regulariser::gradient, Regulariser::laplacian}) {
      const DeconvolveSettings settings{0.02, regulariser, Boundary::periodic};
      const Doubles x = run<double>(size, volume, model.psf, settings);
      EXPECT_EQ(report.convergence, Convergence::converged);
      EXPECT_EQ(report.solved_size, size);
      Doubles left = model.apply_blur(model.apply_blur(x), -1);
      std::ranges::transform(left, model.apply_regulariser(x, regulariser), left.begin(),
                             [](double fit, double penalty) { return fit + 0.02 * penalty; });
      EXPECT_LT(compute_relative_error(left, model.apply_blur(volume, -1)), 1e-13);
      EXPECT_LT(compute_relative_error(run<float>(size, volume, model.psf, settings), x), 1e-5);
    }
  }
}

TEST_P(Deconvolve, AnOpenResultIsTheLeastSquaresOne) {
  const Grid size{4, 5, 3};
  const Doubles volume = add_gaussian_noise(Doubles(size.count(), 3), 2, 1);
  for (const auto& [regulariser, lambda] : {std::pair{Regulariser::identity, 0.02}, {Regulariser::gradient, 0.1}}) {
    const Doubles x = run<double>(size, volume, make_lopsided_psf(), {lambda, regulariser, Boundary::open, 1e-10});
    EXPECT_EQ(report.convergence, Convergence::converged);
    EXPECT_LE(report.residual, 1e-10);
    EXPECT_EQ(std::ssize(report.residuals), report.iterations + 1);
    // Steepest descent would take thousands.
    EXPECT_LT(report.iterations, 150);
    EXPECT_LT(compute_relative_error(x, DirectModel{report.solved_size, make_lopsided_psf()}.solve_directly(
                                            volume, size, lambda, regulariser)),
              1e-8);
    EXPECT_LT(compute_relative_error(
                  run<float>(size, volume, make_lopsided_psf(), {lambda, regulariser, Boundary::open, 1e-6}), x),
              1e-4);
  }
}

TEST_P(Deconvolve, TheDefaultsSharpenAtAnyNoise) {
  // Cut from a larger scene with a slope, so that it neither fades at its faces nor wraps round.
  const Grid whole{24, 24, 24};
  const Grid part{14, 15, 16};
  const DirectModel model{whole, make_gaussian_psf<double>(1.2, 1.2, 1.2, {7, 7, 7})};
  Doubles scene = make_blobs(whole, 3);
  for (std::size_t i = 0; i < scene.size(); ++i) {
    scene[i] += 0.5 * std::sin(2 * std::numbers::pi * (i % 24) / 24);
  }
  const Doubles truth = model.crop_values(scene, part);
  const Doubles blurred = model.crop_values(model.apply_blur(scene), part);
  double last_lambda = 0;
  for (const double noise : {0.0, 0.003, 0.03, 0.3}) {
    const Doubles volume = add_gaussian_noise(blurred, 4, noise);
    EXPECT_LT(compute_relative_error(run<float>(part, volume, model.psf, {}), truth),
              0.7 * compute_relative_error(volume, truth))
        << noise;
    EXPECT_EQ(report.convergence, Convergence::converged);
    EXPECT_GE(report.regularisation, last_lambda);
    last_lambda = report.regularisation;
  }
  EXPECT_GT(last_lambda, 0.1);
}

TEST_P(Deconvolve, SaysWhyItStopped) {
  const Grid size{8, 9, 10};
  const Doubles volume = make_normal_noise(size.count(), 5);
  run<float>(size, volume, make_lopsided_psf(), {.regularisation = 0.01, .max_iterations = 2});
  EXPECT_EQ(report.convergence, Convergence::iteration_limit);
  EXPECT_EQ(report.iterations, 2);
  EXPECT_NEAR(report.residual, report.residuals.back(), 1e-5);
  EXPECT_GT(report.residual, 1e-4);

  run<float>(size, volume, make_lopsided_psf(), {.regularisation = 0.01, .tolerance = 1e-12});
  EXPECT_EQ(report.convergence, Convergence::stalled);
  EXPECT_GT(report.residual, 1e-12);
  EXPECT_LT(report.residual, 1e-5);
}

TEST_P(Deconvolve, AConstantNeedsNoIteration) {
  const Grid size{8, 9, 10};
  for (const double level : {0.0, 1234.5}) {
    const Doubles volume(size.count(), level);
    EXPECT_EQ(run<float>(size, volume, make_lopsided_psf(), {}), volume);
    EXPECT_EQ(report.convergence, Convergence::converged);
    EXPECT_EQ(report.iterations, 0);
    EXPECT_EQ(report.residual, 0);
  }
}

TEST_P(Deconvolve, CopesWithImagesExtremeValuesAndNoRegularisation) {
  const Grid size{1, 12, 16};
  // Its transfer is zero at the highest frequency.
  Volume<double> psf({1, 1, 2});
  psf.voxels = {1e-30, 1e-30};
  const DirectModel model{size, psf};
  for (const double scale : {1e-30, 1e30}) {
    const Doubles volume = model.apply_blur(make_normal_noise(size.count(), 6, scale));
    const Doubles x = run<float>(size, volume, psf, {.regularisation = 0, .boundary = Boundary::periodic});
    EXPECT_LT(compute_relative_error(model.apply_blur(x), volume), 1e-4);
    run<float>(size, volume, psf, {});
    EXPECT_EQ(report.convergence, Convergence::converged);
    EXPECT_EQ(report.solved_size.depth, 1);
  }
}

TEST_P(Deconvolve, RefusesBadInput) {
  const Grid size{4, 4, 4};
  Doubles volume(size.count(), 1);
  Volume<double> psf = make_lopsided_psf();
  const auto refuses = [&](const DeconvolveSettings& settings, const std::string& words) {
    expect_refusal([&] { run<float>(size, volume, psf, settings); }, words);
  };
  refuses({.regularisation = -1}, "regularisation is -1");
  refuses({.tolerance = std::nan("")}, "tolerance is nan");
  volume[3] = std::nan("");
  refuses({}, "the volume is NaN or infinite at 1 of its 64 voxels");
  psf.voxels[0] = HUGE_VAL;
  refuses({}, "the PSF is NaN");
  psf = Volume<double>({3, 3, 3});
  refuses({}, "the PSF sums to 0");
  psf = Volume<double>({5, 3, 3});
  refuses({}, "3 x 3 x 5, is larger than the volume's, 4 x 4 x 4");
  if (const Grid huge{1280, 1280, 1280}; compute().get_available_bytes() < 6 * sizeof(double) * huge.count()) {
    expect_refusal([&] { deconvolve<double>(compute(), {huge, volume.data()}, psf.view(), {}, volume.data()); },
                   "deconvolving 1280 x 1280 x 1280 voxels needs");
  }
}

}  // namespace
}  // namespace beadtrack
