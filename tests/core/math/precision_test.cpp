// Errors against the Cramer-Rao bound. An RMS over 600 frames is itself uncertain by 3%, and a table from 160 frames
// adds about 5% to z, so a limit of 1.18 stands for a tracker at the bound.

#include "tests/core/math/rig.h"

namespace beadtrack {
namespace {

constexpr int scored_frames = 600;
constexpr double at_bound = 1.18;

class Precision : public OnEachBackend {
 protected:
  static Score compute_score(const OpticsRigSettings& settings, double wander_px = 1.5, Method method = Method::fit) {
    const Rig rig(settings);
    const LookupTables tables = rig.build();
    EXPECT_EQ(tables.beads[0].failure, "");
    return rig.score(*rig.get_tracker(GetParam(), &tables, method), scored_frames, wander_px);
  }
  static std::unique_ptr<QueuedTracker> make_plain_tracker(Method method = Method::fit) {
    return get_plain_rig().get_tracker(GetParam(), &get_plain_tables(), method);
  }
};
ON_EACH_BACKEND(Precision);

TEST_P(Precision, SmallBead) { expect_precise(compute_score({}), at_bound); }

TEST_P(Precision, LargeBeadInTwelveBits) {
  expect_precise(compute_score({.roi_px = 101,
                                .optics = {.bead_radius_um = 1.4},
                                .sensor = {.bits = 12},
                                .light = {.level = 0.25},
                                .z_first_um = 5,
                                .z_last_um = 11}),
                 at_bound);
}

TEST_P(Precision, DimLight) {
  expect_precise(compute_score({.sensor = {.full_well_e = 800, .read_noise_e = 5}}), at_bound);
}

TEST_P(Precision, LowMagnificationInFloats) {
  expect_precise(compute_score({.roi_px = 40,
                                .optics = {.bead_radius_um = 1, .pixel_um = 0.2},
                                .sensor = {.bits = 32},
                                .z_first_um = 5,
                                .z_last_um = 11}),
                 at_bound);
}

TEST_P(Precision, FarOffCentre) { expect_precise(compute_score({}, 8), 1.22); }

TEST_P(Precision, EllipticalRingsInUnevenLight) {
  expect_precise(compute_score({.light = {.gradient_x = 0.2, .gradient_y = -0.1},
                                .bead = {.ellipticity = 0.04, .ellipse_angle_rad = 0.5}}),
                 at_bound);
}

TEST_P(Precision, LopsidedRings) {
  // The simulator's lopsidedness fades towards the centre and the model's does not, which leaves a small offset.
  // It lies mostly along y here, where it is 2.6 times the bound, though below 0.01 px.
  const Score score = compute_score({.bead = {.ellipticity = 0.02, .lopsidedness = 0.3, .lopsided_angle_rad = 2}});
  EXPECT_EQ(score.ok_fraction, 1);
  EXPECT_THAT(score.mean, testing::Each(testing::DoubleNear(0, 0.01)));
  EXPECT_THAT(score.over_bound, testing::ElementsAre(testing::Lt(2.5), testing::Lt(2.8), testing::Lt(at_bound)));
}

TEST_P(Precision, ANeighbourInTheFocusStack) {
  expect_precise(compute_score({.neighbour_x_px = -45, .neighbour_y_px = 28}), 2);
}

TEST_P(Precision, NeighboursOnEverySide) {
  // They lie outside the frame and so cannot be subtracted. In a 60 px grid their rings corrupt the table above 5.8 um.
  struct Case {
    double pitch_px;
    double max_measurable_z_um;
    double min_ok_fraction;
  };
  const Rig& rig = get_plain_rig();
  for (const Case& grid : {Case{90, 7.5, 0.97}, Case{60, 5.8, 0.65}}) {
    SCOPED_TRACE(grid.pitch_px);
    const auto surround = [&](int frame, std::vector<SimulatedBead>& beads, bool level) {
      const SimulatedBead bead = beads.front();
      RandomStream random(frame);
      for (const auto& [dx, dy] : {std::pair(1.005, 0.007), {-0.993, 0.003}, {0.002, 1.01}, {-0.005, -1.003}}) {
        beads.push_back({bead.x_px + dx * grid.pitch_px, bead.y_px + dy * grid.pitch_px,
                         level ? bead.z_um : random.draw_uniform(3.5, 7.5)});
      }
    };
    const LookupTables tables = rig.build([&](int frame, auto& beads) { surround(frame, beads, true); });
    const auto tracker = rig.get_tracker(GetParam(), &tables);
    const auto disturb = [&](int frame, auto& beads) { surround(frame, beads, false); };
    EXPECT_THAT(rig.score(*tracker, 300, 1.5, disturb).over_sigma, testing::Each(testing::Lt(2.5)));

    int measurable_count = 0;
    int ok_count = 0;
    for (int frame = 0; frame < 300; ++frame) {
      auto beads = rig.get_beads_at(0.3, 0.2, 3.5 + frame / 75.0, frame);
      disturb(frame, beads);
      const Result result = rig.track_one(*tracker, beads, frame);
      expect_right_if_ok(result, beads[0]);
      if (beads[0].z_um <= grid.max_measurable_z_um) {
        ++measurable_count;
        ok_count += result.status == Status::ok ? 1 : 0;
      }
    }
    EXPECT_GE(ok_count, grid.min_ok_fraction * measurable_count);
  }
}

TEST_P(Precision, ANeighbourThatArrivesLater) {
  const Rig crowded({.neighbour_x_px = -45, .neighbour_y_px = 28});
  const Score score = crowded.score(*make_plain_tracker(), scored_frames);
  EXPECT_GE(score.ok_fraction, 0.99);
  EXPECT_THAT(score.over_bound, testing::Each(testing::Lt(3)));
  EXPECT_THAT(score.over_sigma, testing::Each(testing::Lt(1.7)));
}

TEST_P(Precision, LightThatChangesAfterTheFocusStack) {
  for (const double level : {0.1, 0.55}) {
    const Rig other({.light = {.level = level, .gradient_x = 0.15}});
    expect_precise(other.score(*make_plain_tracker(), scored_frames), at_bound);
  }
}

TEST_P(Precision, HotPixelsAtFullScale) {
  expect_precise(compute_score({.sensor = {.hot_pixel_fraction = 0.003}}), at_bound);
}

TEST_P(Precision, DeadAndFlickeringPixels) {
  const Rig rig({.sensor = {.bits = 16}, .light = {.level = 0.03}});
  const auto corrupt = [](int frame, Image& image) {
    RandomStream random = RandomStream(5).fork(frame);
    for (int i = 0; i < 20; ++i) {
      image.pixels<std::uint16_t>()[random.get_bits() % image.format().pixel_count()] =
          i % 2 == 0 ? 0 : random.get_bits() % 60'000;
    }
  };
  const LookupTables tables = rig.build({}, corrupt);
  expect_precise(rig.score(*rig.get_tracker(GetParam(), &tables), scored_frames, 1.5, {}, corrupt), at_bound);
}

TEST_P(Precision, AFlatFieldRemovesPixelGains) {
  const Rig rig({.sensor = {.bits = 12, .gain_spread = 0.05}});
  const ImageFormat format = rig.get_simulator().format();
  std::vector<float> flat(format.pixel_count());
  for (int frame = 0; frame < 200; ++frame) {
    const auto pixels = to_floats(rig.get_simulator().render(std::span<const SimulatedBead>{}, frame).view());
    std::ranges::transform(flat, pixels, flat.begin(), std::plus{});
  }
  const auto tracker = make_plain_tracker();
  EXPECT_GT(rig.score(*tracker, 100).over_bound[0], 3);
  tracker->set_calibration(
      std::make_shared<PixelCalibration>(PixelCalibration::from_dark_and_flat(format.width, format.height, {}, flat)));
  expect_precise(rig.score(*tracker, scored_frames), at_bound);
}

TEST_P(Precision, WithoutATableXAndYAreNearTheBound) {
  expect_precise(get_plain_rig().score(*get_plain_rig().get_tracker(GetParam(), nullptr), scored_frames), 1.25, 2);
}

TEST_P(Precision, QtrkMethods) {
  // Rings are no Gaussian spot, so `gauss` is 11 times the bound here; the next test holds it to the bound on a spot.
  for (const auto& [method, limit] : {std::pair{Method::qi, 1.4},
                                      {Method::qi_align, 1.4},
                                      {Method::xcor, 2.5},
                                      {Method::gauss, 12.0},
                                      {Method::com, 25.0}}) {
    SCOPED_TRACE(get_name(method));
    const Score score = get_plain_rig().score(*make_plain_tracker(method), 300);
    expect_precise(score, limit);
    EXPECT_LT(score.over_bound[2], 1.4);
  }
}

TEST_P(Precision, GaussReachesTheBoundForASpotOnADarkField) {
  constexpr double photons = 3000;
  constexpr double width_px = 1.5;
  constexpr double dark = 20;
  const auto fraction = [](int pixel, double centre) {
    return (std::erf((pixel + 0.5 - centre) / (width_px * std::sqrt(2))) -
            std::erf((pixel - 0.5 - centre) / (width_px * std::sqrt(2)))) /
           2;
  };
  const auto tracker = Rig({.roi_px = 24}).get_tracker(GetParam(), nullptr, Method::gauss);
  RandomStream random(11);
  double squares = 0;
  double in_sigmas = 0;
  for (int frame = 0; frame < scored_frames; ++frame) {
    const double x_px = random.draw_uniform(10, 13);
    Image image({24, 24, PixelType::f32});
    for (int i = 0; i < 24 * 24; ++i) {
      const double mean = dark + photons * fraction(i % 24, x_px) * fraction(i / 24, 11.2);
      image.pixels<float>()[i] = static_cast<float>(mean + std::sqrt(mean) * random.draw_normal());
    }
    const Result result = track(*tracker, get_frame(image.view()), {{Region{}}}).front();
    squares += std::pow(result.x_px - x_px, 2) / scored_frames;
    in_sigmas += std::pow((result.x_px - x_px) / result.sigma_x_px, 2) / scored_frames;
  }
  // The usual closed form of the bound, good to a few per cent.
  const double spot = width_px * width_px + 1.0 / 12;
  const double tau = 2 * std::numbers::pi * dark * spot / photons;
  EXPECT_NEAR(squares / (spot / photons * (1 + 4 * tau + std::sqrt(2 * tau / (1 + 4 * tau)))), 1, 0.2);
  EXPECT_NEAR(std::sqrt(in_sigmas), 1, 0.25);
}

TEST_P(Precision, RadialWeightsHideARingFromEveryMethod) {
  // A one-sided blemish between 25 and 29 px, too faint to be rejected on its own.
  const Rig& rig = get_plain_rig();
  const auto defect = [&](int, Image& image) {
    for (int y = 30; y < 50; ++y) {
      image.pixels<std::uint8_t>()[y * image.format().width + 66] += 4;
    }
  };
  std::vector<float> weights(33, 0);
  std::fill_n(weights.begin(), 22, 1);
  const auto beads = rig.get_beads_at(0, 0, 7, 0);
  for (const Method method : {Method::fit, Method::qi, Method::qi_align, Method::xcor, Method::gauss, Method::com}) {
    SCOPED_TRACE(get_name(method));
    const auto tracker = make_plain_tracker(method);
    const Result unweighted = rig.track_one(*tracker, beads, 0);
    tracker->set_radial_weights(weights);
    const Result clean = rig.track_one(*tracker, beads, 0);
    const Result corrupted = rig.track_one(*tracker, beads, 0, defect);
    EXPECT_NE(clean.x_px, unweighted.x_px);
    EXPECT_NEAR(corrupted.x_px, clean.x_px, clean.sigma_x_px / 5);
    EXPECT_NEAR(corrupted.z_um, clean.z_um, clean.sigma_z_um / 5);
  }
  const auto tracker = make_plain_tracker();
  tracker->set_radial_weights({{1, 0.6F, 0.3F, 0.1F, 0}});
  expect_precise(rig.score(*tracker, scored_frames), 1.6);
}

TEST_P(Precision, NoSubPixelPhaseIsPreferred) {
  const Rig rig({.sensor = {.bits = 32, .noise = false}});
  const LookupTables tables = rig.build();
  for (const Method method : {Method::fit, Method::qi, Method::qi_align, Method::xcor}) {
    const auto tracker = rig.get_tracker(GetParam(), &tables, method);
    for (const double offset_px : {0.0, 10.0}) {
      for (int step = 0; step <= 50; ++step) {
        const auto beads = rig.get_beads_at(offset_px + 0.02 * step, 0.3, 5, 0);
        const Result result = rig.track_one(*tracker, beads, 0);
        ASSERT_EQ(result.status, Status::ok) << get_name(method) << " " << offset_px;
        // For the fit, a tenth of the noise of a bright frame. Bilinear sampling costs the others more.
        ASSERT_NEAR(result.x_px, beads[0].x_px, method == Method::fit ? 4e-4 : 4e-3) << get_name(method);
        ASSERT_NEAR(result.z_um, 5, method == Method::fit ? 2e-4 : 2e-3) << get_name(method);
      }
    }
  }
}

TEST_P(Precision, EachOfThreeUnlikeBeadsKeepsItsTableWhenOneIsDeleted) {
  const BeadSimulator simulator({.width = 390, .height = 80, .sensor = {.bits = 12}, .threads = 1});
  const RingPattern middle({.bead_radius_um = 0.8});
  const RingPattern large({.bead_radius_um = 1.2});
  const auto beads_at = [&](double z_um) {
    return std::vector<SimulatedBead>{
        {.x_px = 40, .y_px = 40, .z_um = z_um, .ellipticity = 0.03},
        {.x_px = 195, .y_px = 40, .z_um = z_um + 1, .rings = &middle},
        {.x_px = 350, .y_px = 40, .z_um = z_um + 2, .lopsidedness = 0.2, .rings = &large}};
  };
  TableBuilder builder({{7, 40, 40}, {3, 195, 40}, {5, 350, 40}}, {});
  for (int frame = 0; frame < 60; ++frame) {
    builder.add_frame(simulator.render(beads_at(4 + 0.05 * frame), frame).view(), 4 + 0.05 * frame);
  }
  LookupTables tables = builder.finish();
  const auto tracker = get_plain_rig().get_tracker(GetParam(), &tables);
  const Image image = simulator.render(beads_at(5.52), 100);
  const std::vector<Region> outer{{5, 318, 8}, {7, 8, 8}};
  const auto before = track(*tracker, get_frame(image.view()), outer);
  tables.beads.erase(tables.beads.begin() + 1);
  tracker->set_tables(&tables);
  expect_identical(track(*tracker, get_frame(image.view()), outer), before);
  for (const Result& result : before) {
    EXPECT_EQ(result.status, Status::ok);
    EXPECT_NEAR(result.z_um, 5.52, 5 * result.sigma_z_um);
  }
}

}  // namespace
}  // namespace beadtrack
