#include "analysis/force/trap_fit.h"

#include <gtest/gtest.h>

#include "analysis/tethers/worm_like_chain.h"
#include "devices/simulator/tether.h"

namespace beadtrack {
namespace {

struct TrapCase {
  double relaxation_frames;
  double duty;
  double noise;
  double lost_fraction;
};

/// Of a bead whose variance is 1.
std::vector<double> make_trap_trace(const TrapCase& trap, int frames, std::uint64_t seed) {
  const TetherWell well{0, {1, 1, 1}, {trap.relaxation_frames, 1, 1}};
  RandomStream random(seed);
  BrownianBead bead(0, random.fork(1));
  bead.advance(well, 1e4);
  std::vector<double> values(frames);
  for (double& value : values) {
    bead.advance(well, 1 - trap.duty);
    value = bead.advance(well, trap.duty)[0] + trap.noise * random.draw_normal();
    value = random.draw_uniform() < trap.lost_fraction ? NAN : value;
  }
  return values;
}

class TrapFitTest : public testing::TestWithParam<TrapCase> {};

TEST_P(TrapFitTest, IsUnbiasedAndItsErrorsAreTheScatter) {
  constexpr int trials = 100;
  const TrapCase trap = GetParam();
  const TrapPriors known{.duty = trap.duty, .noise_variance = Estimate{trap.noise * trap.noise, 0.05}};
  std::array<double, 2> sums{};
  std::array<double, 2> squares{};
  for (int trial = 0; trial < trials; ++trial) {
    const Fluctuations measured = measure_fluctuations(make_trap_trace(trap, 6000, trial));
    const std::array fits{fit_spectrum(measured, known), fit_allan_variance(measured, known)};
    for (std::size_t method = 0; method < fits.size(); ++method) {
      const double score = std::log(fits[method].stiffness.value) / fits[method].stiffness.relative_error;
      sums[method] += score;
      squares[method] += score * score;
    }
  }
  // Over 100 trials, the mean score scatters by 0.1 and their RMS by 0.07. Gaps make the errors cautious.
  for (std::size_t method = 0; method < sums.size(); ++method) {
    EXPECT_NEAR(sums[method] / trials, 0, 0.4) << method;
    EXPECT_LT(std::sqrt(squares[method] / trials), 1.22) << method;
    EXPECT_GT(std::sqrt(squares[method] / trials), 0.72) << method;
  }
}

INSTANTIATE_TEST_SUITE_P(Traps, TrapFitTest,
                         testing::Values(TrapCase{0.5, 1, 0.05, 0}, TrapCase{3, 0.1, 0.4, 0}, TrapCase{30, 0.8, 0.1, 0},
                                         TrapCase{3, 0.8, 0.05, 0.02}));

TEST(TrapFit, FindsNoiseThatItWasNotToldOf) {
  const TrapFit fit = fit_spectrum(measure_fluctuations(make_trap_trace({20, 1, 0.5, 0}, 100'000, 1)), {});
  EXPECT_NEAR(fit.noise_variance, 0.25, 0.01);
  EXPECT_NEAR(fit.stiffness.value, 1, 0.06);
  EXPECT_NEAR(fit.get_relaxation_frames(), 20, 1.5);
  EXPECT_NEAR(fit.misfit, 1, 0.5);
}

TEST(TrapFit, OfAConstantIsNaN) {
  EXPECT_TRUE(std::isnan(fit_spectrum(measure_fluctuations(std::vector<double>(1000, 4)), {}).stiffness.value));
}

TEST(Chain, GivesBackTheSimulatedTether) {
  std::vector<ChainPoint> points;
  for (const double force_pn : {0.05, 0.2, 1.0, 8.0}) {
    points.push_back({1000 * compute_tether_well({7, 0.02, 0.5}, force_pn).extension_um, {force_pn, 0.03}});
  }
  const ChainFit fit = fit_chain(points, ChainModel::marko_siggia, 4.116);
  EXPECT_NEAR(fit.contour_length_nm.value, 7000, 1);
  EXPECT_NEAR(fit.persistence_length_nm.value, 20, 0.01);
  EXPECT_TRUE(
      std::isnan(fit_chain(std::vector(4, points[2]), ChainModel::marko_siggia, 4.116).contour_length_nm.value));
}

TEST(Chain, BouchiatsCorrectionFadesAtBothEnds) {
  EXPECT_NEAR(compute_chain_tension(ChainModel::bouchiat, 1e-3), 1.5e-3, 1e-6);
  // The exact chain needs about 15% less force than the interpolation at half its length.
  EXPECT_NEAR(compute_chain_tension(ChainModel::bouchiat, 0.5) / compute_chain_tension(ChainModel::marko_siggia, 0.5),
              0.86, 0.02);
  EXPECT_NEAR(compute_chain_tension(ChainModel::bouchiat, 0.99), 2500, 0.1);
}

}  // namespace
}  // namespace beadtrack
