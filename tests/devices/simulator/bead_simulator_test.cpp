#include "devices/bead_simulator.h"

#include <gmock/gmock.h>

#include <complex>
#include <numeric>

#include "core/error.h"
#include "tests/io/file_test.h"

namespace beadtrack {
namespace {

using std::numbers::pi;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr Sensor ideal_sensor{.bits = 32, .full_well_e = 1, .noise = false};
constexpr std::span<const SimulatedBead> no_beads;

struct Moments {
  double mean = 0;
  double variance = 0;

  explicit Moments(const std::vector<float>& values) {
    const auto count = static_cast<double>(values.size());
    mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
    for (const float value : values) {
      variance += (value - mean) * (value - mean) / (count - 1);
    }
  }
};

/// The Rayleigh-Sommerfeld integral over the bead, in real space: it shares no step with the simulator.
double compute_diffracted_intensity(const Optics& optics, double x_um, double y_um, double z_um) {
  const double k = 2 * pi / optics.wavelength_um;
  const double k_medium = k * optics.medium_index;
  const std::complex<double> per_um(-optics.absorption_per_um, k * (optics.bead_index - optics.medium_index));
  constexpr int steps = 40;
  const double step_um = optics.bead_radius_um / steps;
  std::complex<double> field = 1;
  for (int i = 0; i < steps; ++i) {
    const double r = (i + 0.5) * step_um;
    const auto screen = std::exp(2 * std::sqrt(std::pow(optics.bead_radius_um, 2) - r * r) * per_um) - 1.0;
    for (int j = 0; j < steps; ++j) {
      const double angle = 2 * pi * j / steps;
      const double path = std::hypot(x_um - r * std::cos(angle), y_um - r * std::sin(angle), z_um);
      field += screen * std::polar(z_um / (path * path), k_medium * (path - z_um)) *
               std::complex<double>(1 / path, -k_medium) * (r * step_um / steps);
    }
  }
  return std::norm(field);
}

TEST(BeadSimulator, MatchesTheDiffractionIntegralOverSquarePixels) {
  const Optics optics{.pixel_um = 0.2, .bandwidth_um = 0, .source_angle_rad = 0, .numerical_aperture = 1.3};
  const BeadSimulator simulator({.optics = optics, .light = {.level = 1}, .sensor = ideal_sensor});
  const SimulatedBead bead{.x_px = 40.3, .y_px = 39.8, .z_um = 7.03};
  const std::vector<float> image = get_values(simulator.render(bead, 0));
  for (int x = 40; x < 56; ++x) {
    const int y = 40 + (x - 40) / 2;
    double expected = 0;
    // The two-point Gauss rule along each side of the pixel.
    for (const double dx : {-0.2887, 0.2887}) {
      for (const double dy : {-0.2887, 0.2887}) {
        expected += compute_diffracted_intensity(optics, (x + dx - bead.x_px) * optics.pixel_um,
                                                 (y + dy - bead.y_px) * optics.pixel_um, bead.z_um);
      }
    }
    // The rings' amplitude is 0.3; leaving out the pixel's area would change them by 0.01.
    EXPECT_NEAR(image[y * 96 + x], expected / 4, 0.002) << x;
  }
}

TEST(BeadSimulator, IncoherentLightDampsTheOuterRings) {
  const auto outer_energy = [](const Optics& optics) {
    const RingProfile profile = RingPattern(optics).at(10);
    double sum = 0;
    for (int r = 40; r < 55; ++r) {
      sum += std::pow(profile(static_cast<float>(r)), 2);
    }
    return sum;
  };
  const double coherent = outer_energy({.bandwidth_um = 0, .source_angle_rad = 0});
  EXPECT_LT(outer_energy({.bandwidth_um = 0.06, .source_angle_rad = 0}), 0.8 * coherent);
  EXPECT_LT(outer_energy({.bandwidth_um = 0, .source_angle_rad = 0.02}), 0.5 * coherent);
}

TEST(BeadSimulator, BeadsMultiply) {
  const BeadSimulator simulator({.light = {.level = 1}, .sensor = ideal_sensor});
  const std::vector<SimulatedBead> beads{{.x_px = 30, .y_px = 60.5}, {.x_px = -4, .y_px = 70, .z_um = 8}};
  const std::vector<float> both = get_values(simulator.render(beads, 0));
  const std::vector<float> first = get_values(simulator.render(beads[0], 0));
  const std::vector<float> second = get_values(simulator.render(beads[1], 0));
  for (std::size_t i = 0; i < both.size(); ++i) {
    ASSERT_NEAR(both[i], first[i] * second[i], 1e-6);
  }
}

TEST(BeadSimulator, AsymmetriesPointWhereTheyAreAsked) {
  const BeadSimulator simulator({.light = {.level = 1}, .sensor = ideal_sensor});
  const RingProfile round = simulator.get_rings().at(5);
  const std::vector<float> oval = get_values(simulator.render({.x_px = 48, .y_px = 48, .ellipticity = 0.1}, 0));
  EXPECT_NEAR(oval[48 * 96 + 58], 1 + round(9), 1e-5);
  EXPECT_NEAR(oval[58 * 96 + 48], 1 + round(11), 1e-5);
  const std::vector<float> lopsided =
      get_values(simulator.render({.x_px = 48, .y_px = 48, .lopsidedness = 0.2, .lopsided_angle_rad = pi / 2}, 0));
  EXPECT_NEAR((lopsided[60 * 96 + 48] - lopsided[36 * 96 + 48]) / (2 * round(12)), 0.2, 0.02);
}

TEST(BeadSimulator, NoiseIsShotPlusReadPlusRounding) {
  for (const Sensor& sensor : {Sensor{.bits = 8}, Sensor{.bits = 12, .read_noise_e = 100},
                               Sensor{.bits = 32, .full_well_e = 10, .read_noise_e = 0}}) {
    const BeadSimulator simulator({.width = 400, .height = 400, .sensor = sensor});
    const Moments moments(get_values(simulator.render(no_beads, 3)));
    const double values_per_e = sensor.get_full_scale() / sensor.full_well_e;
    const double variance = (0.4 * sensor.full_well_e + std::pow(sensor.read_noise_e, 2)) * std::pow(values_per_e, 2) +
                            (sensor.bits == 32 ? 0 : 1.0 / 12);
    // Four standard errors of 160,000 pixels.
    EXPECT_NEAR(moments.mean, 0.4 * sensor.get_full_scale(), 0.01 * std::sqrt(variance));
    EXPECT_NEAR(moments.variance / variance, 1, 0.015);
  }
}

TEST(BeadSimulator, PixelsDependOnSeedAndFrameAlone) {
  const auto render = [](std::uint64_t seed, std::uint64_t frame, int threads) {
    const BeadSimulator simulator({.width = 600, .height = 500, .seed = seed, .threads = threads});
    return get_values(simulator.render(make_bead_grid(12, 4, 120), frame));
  };
  const std::vector<float> image = render(1, 7, 1);
  EXPECT_TRUE(image == render(1, 7, 3));
  EXPECT_FALSE(image == render(1, 8, 1));
  EXPECT_FALSE(image == render(2, 7, 1));
}

TEST(BeadSimulator, DefectsStayPutAndBrightPixelsClip) {
  const BeadSimulator simulator(
      {.width = 300,
       .height = 300,
       .sensor = {.bits = 10, .noise = false, .gain_spread = 0.02, .hot_pixel_fraction = 0.01}});
  std::vector<float> flat = get_values(simulator.render(no_beads, 0));
  EXPECT_TRUE(flat == get_values(simulator.render(no_beads, 1)));
  EXPECT_NEAR(static_cast<double>(std::erase(flat, 1023.0F)), 900, 120);
  EXPECT_NEAR(std::sqrt(Moments(flat).variance) / Moments(flat).mean, 0.02, 0.001);
  const BeadSimulator bright({.light = {.level = 1.5}});
  EXPECT_EQ(Moments(get_values(bright.render(no_beads, 0))).mean, 255);
}

TEST(BeadSimulator, LightFallsOffAsAsked) {
  const BeadSimulator simulator({.light = {.level = 1, .gradient_x = 0.2, .vignetting = 0.5}, .sensor = ideal_sensor});
  const std::vector<float> flat = get_values(simulator.render(no_beads, 0));
  EXPECT_NEAR(flat.front(), 0.9 * 0.5, 0.015);
  EXPECT_NEAR(flat.back(), 1.1 * 0.5, 0.015);
}

TEST(BeadSimulator, TheBestLinearEstimateOfXScattersByTheBound) {
  const BeadSimulator camera({.width = 48, .height = 48, .sensor = {.bits = 16}});
  const BeadSimulator ideal({.width = 48, .height = 48, .sensor = ideal_sensor}, camera.get_rings());
  const auto at = [](double shift_px) { return SimulatedBead{.x_px = 23.5 + shift_px, .y_px = 23.5}; };
  const std::vector<float> mean = get_values(ideal.render(at(0), 0));
  const std::vector<float> left = get_values(ideal.render(at(-0.05), 0));
  const std::vector<float> right = get_values(ideal.render(at(0.05), 0));
  std::vector<float> estimates;
  for (int frame = 0; frame < 2000; ++frame) {
    const std::vector<float> image = get_values(camera.render(at(0), frame));
    double sum = 0;
    double norm = 0;
    for (std::size_t i = 0; i < image.size(); ++i) {
      const double slope = (right[i] - left[i]) / 0.1;
      sum += slope * (image[i] / 65535.0 - mean[i]) / mean[i];
      norm += slope * slope / mean[i];
    }
    estimates.push_back(static_cast<float>(sum / norm));
  }
  // Three standard errors of 2,000 frames.
  EXPECT_NEAR(std::sqrt(Moments(estimates).variance) / camera.compute_bound(5, 48).x_px, 1, 0.05);
  EXPECT_TRUE(std::isinf(camera.compute_bound({.x_px = 20, .y_px = 20, .contrast = 0}, 48).z_um));
}

TEST(BeadSimulator, NamesWhatIsOutOfRange) {
  EXPECT_THAT([] { BeadSimulator({.sensor = {.bits = 20}}); }, ThrowsMessage<Error>(HasSubstr("bits is 20")));
  EXPECT_THAT([] { RingPattern({.numerical_aperture = 1.4}); }, ThrowsMessage<Error>(HasSubstr("numerical_aperture")));
  EXPECT_THAT([] { RingPattern({.z_max_um = 500}); }, ThrowsMessage<Error>(HasSubstr("narrow the range of z")));
  EXPECT_THAT([] { return BeadSimulator().render({.z_um = 13}, 0); }, ThrowsMessage<Error>(HasSubstr("z = 13")));
}

}  // namespace
}  // namespace beadtrack
