#include "stages/align/pixel_repair.h"

#include "tests/core/math/rig.h"

namespace beadtrack {
namespace {

/// The rules, word for word.
template <class Sample>
struct PlainRepair {
  StillImageFormat format;
  std::vector<Sample> samples;
  std::vector<std::uint8_t> flags{};
  RepairReport report{};

  template <class Body>
  void for_interior(int border, const Body& body) const {
    for (int y = border; y < format.plane.height - border; ++y) {
      for (int x = border; x < format.plane.width - border; ++x) {
        body(y * format.plane.width + x);
      }
    }
  }

  [[nodiscard]] std::vector<int> get_window(int pixel, int radius) const {
    std::vector<int> pixels;
    for (int y = -radius; y <= radius; ++y) {
      for (int x = -radius; x <= radius; ++x) {
        pixels.push_back(pixel + y * format.plane.width + x);
      }
    }
    return pixels;
  }

  [[nodiscard]] double compute_distance(int pixel, const std::vector<Sample>& others, int other) const {
    double sum = 0;
    for (int c = 0; c < format.channels; ++c) {
      sum += std::pow(1.0 * samples[pixel * format.channels + c] - others[other * format.channels + c], 2);
    }
    return sum;
  }

  void run(int radius, double threshold) {
    flags.assign(format.plane.pixel_count(), 0);
    for_interior(radius, [&](int pixel) {
      const auto similar = [&](int other) { return compute_distance(pixel, samples, other) < threshold; };
      flags[pixel] = std::ranges::count_if(get_window(pixel, radius), similar) < 3 ? 1 : 0;
      report.flagged += flags[pixel];
    });
    for_interior(radius, [&](int pixel) {
      std::vector<int> donors = get_window(pixel, radius);
      std::erase_if(donors, [&](int other) { return flags[other] == 1; });
      if (flags[pixel] == 1 && !donors.empty()) {
        ++report.repaired;
        for (int c = 0; c < format.channels; ++c) {
          std::size_t sum = 0;
          for (const int donor : donors) {
            sum += samples[donor * format.channels + c];
          }
          samples[pixel * format.channels + c] = (2 * sum + donors.size()) / (2 * donors.size());
        }
      }
    });
  }
};

class Contamination : public OnEachBackend {
 protected:
  Compute& compute() {
    if (!compute_) {
      compute_.emplace(ComputeSettings{.backend = GetParam(), .threads = 2, .needs_fft = false});
    }
    return *compute_;
  }

  template <class Sample>
  void expect_plain_rules(PixelType type, int channels) {
    RandomStream random(channels);
    const auto below = [&](int end) { return static_cast<int>(random.get_bits() % end); };
    constexpr int top = std::numeric_limits<Sample>::max();
    for (int trial = 0; trial < 40; ++trial) {
      const StillImageFormat format{{1 + below(trial == 0 ? 700 : 80), 1 + below(24), type}, channels};
      const int radius = std::array{1, 1, 0, 2, 3}[trial % 5];
      const int spread = std::array{4, 30, top + 1}[trial % 3];
      // Squares of whole numbers are met exactly.
      const double step = below(spread);
      const double threshold =
          std::array{step * step, step * step + 0.5, step, -1.0, 0.0, 1e30, step * step}[trial % 7];
      SCOPED_TRACE(fmt::format("trial {}: radius {}, threshold {}", trial, radius, threshold));
      std::vector<Sample> samples(format.get_byte_count() / sizeof(Sample));
      std::ranges::generate(samples, [&] { return below(30) == 0 ? below(top + 1) : top - below(spread); });
      const std::vector<Sample> before = samples;
      PlainRepair<Sample> expected{format, samples};
      expected.run(radius, threshold);

      std::vector<std::uint8_t> flags(format.plane.pixel_count(), 7);
      find_contaminated_pixels(compute(), format, samples.data(), flags.data(), {radius, threshold});
      ASSERT_TRUE(flags == expected.flags && samples == before);
      const RepairReport report = repair_pixels(compute(), format, samples.data(), {radius, threshold});
      ASSERT_TRUE(samples == expected.samples);
      EXPECT_EQ(report.flagged, expected.report.flagged);
      EXPECT_EQ(report.repaired, expected.report.repaired);

      double sum = 0;
      int count = 0;
      expected.for_interior(radius, [&](int pixel) {
        sum += expected.compute_distance(pixel, before, pixel);
        count += channels;
      });
      if (count > 0) {
        EXPECT_EQ(mean_squared_error(compute(), format, before.data(), samples.data(), radius), sum / count);
      }
    }
  }

 private:
  std::optional<Compute> compute_;
};
ON_EACH_BACKEND(Contamination);

TEST_P(Contamination, FollowsTheRulesExactly) {
  expect_plain_rules<std::uint8_t>(PixelType::u8, 3);
  expect_plain_rules<std::uint8_t>(PixelType::u8, 1);
  expect_plain_rules<std::uint16_t>(PixelType::u16, 1);
  expect_plain_rules<std::uint16_t>(PixelType::u16, 3);
}

TEST_P(Contamination, LeavesCleanRingsAlone) {
  for (const Sensor& sensor : {Sensor{}, Sensor{.full_well_e = 1000}, Sensor{.bits = 12}, Sensor{.noise = false},
                               Sensor{.bits = 16, .noise = false}, Sensor{.bits = 32, .full_well_e = 1e6}}) {
    const BeadSimulator simulator({.width = 384, .height = 384, .sensor = sensor, .threads = 1},
                                  get_plain_rig().get_simulator().get_rings());
    std::vector<SimulatedBead> beads = make_bead_grid(36, 6, 64.13);
    for (int i = 0; i < 36; ++i) {
      beads[i].z_um = i * 0.3 - 1;
    }
    Image frame = simulator.render(beads, 0);
    EXPECT_EQ(repair_pixels(compute(), {frame.format()}, frame.data()).flagged, 0)
        << sensor.bits << " bits, " << sensor.full_well_e << " e, noise " << sensor.noise;
  }
}

TEST_P(Contamination, LeavesTheFlanksOfClippedPeaksAlone) {
  RandomStream random(1);
  std::vector<std::uint8_t> pixels(400 * 400);
  for (int cell = 0; cell < 400; ++cell) {
    const std::array peak{random.draw_uniform(9, 10), random.draw_uniform(9, 10), random.draw_uniform(1.2, 2),
                          random.draw_uniform(200, 900)};
    for (int y = 0; y < 20; ++y) {
      for (int x = 0; x < 20; ++x) {
        const double light =
            60 + peak[3] * std::exp(-0.5 * std::pow(std::hypot(x - peak[0], y - peak[1]) / peak[2], 2));
        pixels[(cell / 20 * 20 + y) * 400 + cell % 20 * 20 + x] =
            static_cast<std::uint8_t>(std::min(255.0, light + random.draw_normal()));
      }
    }
  }
  EXPECT_EQ(repair_pixels(compute(), {{400, 400, PixelType::u8}}, pixels.data()).flagged, 0);
}

TEST_P(Contamination, FindsHotAndDeadPixelsByDefault) {
  const BeadSimulator simulator({.width = 256, .height = 256, .threads = 1},
                                get_plain_rig().get_simulator().get_rings());
  const Image clean = simulator.render(make_bead_grid(16, 4, 64), 0);
  Image frame = clean;
  std::vector<std::uint8_t> truth(256 * 256);
  for (int i = 0; i < 80; ++i) {
    // Every fifth has a partner.
    for (int pixel = 1000 + 797 * i; pixel <= 1000 + 797 * i + (i % 5 == 0 ? 1 : 0); ++pixel) {
      truth[pixel] = (pixel + 1) % 256 > 1 ? 1 : 0;
      frame.pixels<std::uint8_t>()[pixel] = i % 2 == 0 ? 255 : 0;
    }
  }
  std::vector<std::uint8_t> flags(truth.size());
  const RepairReport report = repair_pixels(compute(), {frame.format()}, frame.data(), {}, flags.data());
  EXPECT_TRUE(flags == truth) << report.flagged << " of " << std::ranges::count(truth, 1);
  // Six times the noise of 8,000 electrons, at 78 electrons a count.
  EXPECT_NEAR(std::sqrt(report.threshold), 6 * 1.2, 1.5);
  EXPECT_LT(mean_squared_error(compute(), {frame.format()}, frame.data(), clean.view().data, 1), 0.01);
}

TEST_P(Contamination, CopesWithFlatImagesAndNaN) {
  std::vector<float> values(20 * 20, 2.5F);
  const StillImageFormat format{{20, 20, PixelType::f32}};
  EXPECT_EQ(repair_pixels(compute(), format, values.data()).flagged, 0);
  values[0] = values[21] = NAN;
  values[105] = INFINITY;
  values[210] = 9;
  EXPECT_EQ(repair_pixels(compute(), format, values.data()).repaired, 3);
  EXPECT_EQ(std::ranges::count(values, 2.5F), 399);

  std::ranges::fill(values, NAN);
  const RepairReport unrepairable = repair_pixels(compute(), format, values.data());
  EXPECT_EQ(unrepairable.flagged, 18 * 18);
  EXPECT_EQ(unrepairable.repaired, 0);

  std::vector<std::uint8_t> colours(3 * 200 * 100, 40);
  colours[3 * 5150 + 1] = 90;
  EXPECT_EQ(repair_pixels(compute(), {{200, 100, PixelType::u8}, 3}, colours.data()).repaired, 1);
  EXPECT_THAT(colours, testing::Each(40));
}

TEST_P(Contamination, WorksInTheComputesOwnMemory) {
  std::vector<std::uint16_t> values(50 * 40, 1000);
  values[777] = 60'000;
  const Buffer<std::uint16_t> pixels(compute(), values);
  const Buffer<std::uint8_t> flags(compute(), values.size());
  repair_pixels(compute(), {{50, 40, PixelType::u16}}, pixels.data(), {}, flags.data());
  EXPECT_THAT(pixels.download(), testing::Each(1000));
  EXPECT_EQ(flags.download()[777], 1);
}

TEST_P(Contamination, NamesWhatIsWrong) {
  std::vector<std::uint8_t> pixels(64);
  const ImageFormat plane{4, 4, PixelType::u8};
  expect_error([&] { repair_pixels(compute(), {plane, 4}, pixels.data()); }, "4 channels");
  expect_error([&] { repair_pixels(compute(), {plane}, nullptr); }, "null");
  expect_error([&] { repair_pixels(compute(), {plane}, pixels.data(), {0}); }, "radius is 0");
  expect_error([&] { repair_pixels(compute(), {plane}, pixels.data(), {17, 1}); }, "radius is 17");
  expect_error([&] { repair_pixels(compute(), {plane}, pixels.data(), {1, NAN}); }, "threshold is NaN");
  expect_error([&] { mean_squared_error(compute(), {plane}, pixels.data(), pixels.data(), 2); }, "no interior");
}

}  // namespace
}  // namespace beadtrack
