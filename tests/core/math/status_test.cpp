// A wrong position must never be marked ok.

#include <numbers>
#include <numeric>
#include <utility>

#include "tests/core/math/rig.h"

namespace beadtrack {
namespace {

class Classification : public OnEachBackend {
 protected:
  static std::unique_ptr<QueuedTracker> make_plain_tracker(Method method = Method::fit) {
    return get_plain_rig().get_tracker(GetParam(), &get_plain_tables(), method);
  }
};
ON_EACH_BACKEND(Classification);

TEST_P(Classification, AnEmptyRegionIsLostWithEveryMethodAndWithoutATable) {
  const Rig rig({.light = {.gradient_x = 0.1, .vignetting = 0.03}});
  for (const LookupTables* tables : {&get_plain_tables(), static_cast<const LookupTables*>(nullptr)}) {
    for (const Method method : {Method::fit, Method::qi, Method::com}) {
      const auto tracker = rig.get_tracker(GetParam(), tables, method);
      for (int frame = 0; frame < 60; ++frame) {
        const Result result = rig.track_one(*tracker, {}, frame);
        ASSERT_EQ(result.status, Status::lost) << get_name(method) << (tables != nullptr ? "" : " without a table");
        ASSERT_TRUE(std::isnan(result.x_px) && std::isnan(result.z_um));
      }
    }
  }
}

TEST_P(Classification, TheRingsOfABeadOutsideTheRegionAreNoBead) {
  RandomStream random(7);
  for (const auto& tracker : {make_plain_tracker(), get_plain_rig().get_tracker(GetParam(), nullptr)}) {
    for (int frame = 0; frame < 150; ++frame) {
      const double dx_px = random.draw_uniform(33, 70);
      const auto beads = get_plain_rig().get_beads_at(dx_px, random.draw_uniform(-40, 40), 3 + frame / 30.0, frame);
      const Result result = get_plain_rig().track_one(*tracker, beads, frame);
      EXPECT_NE(result.status, Status::ok) << frame;
      EXPECT_TRUE(std::isnan(result.x_px)) << frame;
    }
  }
}

TEST_P(Classification, BeyondTheTableZIsUnknownButXAndYHold) {
  for (const double full_well_e : {20'000, 800}) {
    const Rig rig({.sensor = {.full_well_e = full_well_e, .read_noise_e = 5},
                   .light = {.level = 0.2},
                   .z_first_um = 4,
                   .z_last_um = 7});
    const LookupTables tables = rig.build();
    const auto tracker = rig.get_tracker(GetParam(), &tables);
    for (int frame = 0; frame < 280; ++frame) {
      const double z_um = -2 + 0.05 * frame;
      const auto beads = rig.get_beads_at(0.7, -1.2, z_um, frame);
      const Result result = rig.track_one(*tracker, beads, frame);
      expect_right_if_ok(result, beads[0]);
      if (z_um > 4.04 && z_um < 6.96) {
        EXPECT_EQ(result.status, Status::ok) << z_um;
      } else if ((z_um < 3.8 || z_um > 7.2) &&
                 (full_well_e > 1000 || std::abs(z_um - 5.5) < 4)) {  // further out, a dim bead is lost
        EXPECT_EQ(result.status, Status::out_of_range) << z_um << " um, full well " << full_well_e;
        EXPECT_TRUE(std::isnan(result.z_um));
        EXPECT_NEAR(result.x_px, beads[0].x_px, 0.3) << z_um;
      }
    }
  }
}

TEST_P(Classification, AFlawedTableDoesNotExcuseAWrongZ) {
  // As if the stack had left a twentieth of the rings' variance unexplained, which real beads do.
  LookupTables tables = get_plain_tables();
  const std::vector<float> pixels =
      to_floats(get_plain_rig().get_simulator().render(get_plain_rig().get_beads_at(0, 0, 5, 0), 0).view());
  const double mean = std::reduce(pixels.begin(), pixels.end(), 0.0) / static_cast<double>(pixels.size());
  const double variance =
      std::inner_product(pixels.begin(), pixels.end(), pixels.begin(), 0.0) / static_cast<double>(pixels.size()) -
      mean * mean;
  for (IntervalCheck& check : tables.beads[0].checks) {
    check.residual_variance += static_cast<float>(variance / 20);
  }
  // A larger bead resembles this one at some other z.
  const auto tracker = get_plain_rig().get_tracker(GetParam(), &tables);
  const Rig larger({.optics = {.bead_radius_um = 0.65}});
  for (int frame = 0; frame < 40; ++frame) {
    const double z_um = 3.5 + 0.1 * frame;
    EXPECT_EQ(get_plain_rig().track_one(*tracker, get_plain_rig().get_beads_at(0.3, 0, z_um, frame), frame).status,
              Status::ok);
    const Result result = larger.track_one(*tracker, larger.get_beads_at(0.3, 0, z_um, frame), frame);
    EXPECT_NE(result.status, Status::ok) << z_um << " um gave " << result.z_um;
  }
}

TEST_P(Classification, ABeadThatLeavesTheFrameIsAtTheEdge) {
  const Rig& rig = get_plain_rig();
  const auto tracker = make_plain_tracker();
  for (int frame = 0; frame < 90; ++frame) {
    const auto beads = rig.get_beads_at(-0.5 * frame, 0, 5, frame);
    const Image image = rig.get_simulator().render(beads, frame);
    const Region region{0, get_region_start(beads[0].x_px, 64), 8};
    const Result result = track(*tracker, get_frame(image.view(), frame), {{region}}).front();
    expect_right_if_ok(result, beads[0]);
    if (std::abs(beads[0].x_px - 19) > 2) {
      EXPECT_EQ(result.status, beads[0].x_px > 19 ? Status::ok : Status::edge) << beads[0].x_px;
    }
  }
}

TEST_P(Classification, SaturationIsIgnoredUntilThereIsMuchOfIt) {
  for (const int bits : {8, 12}) {
    const Rig slightly({.sensor = {.bits = bits}, .light = {.level = 0.7}});
    const Score score = slightly.score(*make_plain_tracker(), 300);
    EXPECT_THAT(score.over_sigma, testing::Each(testing::Lt(1.3)));
    EXPECT_GT(score.ok_fraction, 0.5);
    for (const double level : {0.95, 3.0}) {
      const Rig much({.sensor = {.bits = bits}, .light = {.level = level}});
      EXPECT_EQ(much.track_one(*make_plain_tracker(), much.get_beads_at(0, 0, 5, 0), 0).status, Status::saturated)
          << level;
    }
  }
}

TEST_P(Classification, PassingDebrisIsDiscountedOrReported) { expect_tracks_among_debris(*make_plain_tracker()); }

TEST_P(Classification, ATornFrameIsNotOk) {
  const Rig& rig = get_plain_rig();
  const auto tracker = make_plain_tracker();
  const Image other = rig.get_simulator().render(rig.get_beads_at(4, 0, 6, 0), 5);
  const auto tear = [&](int, Image& image) {
    std::copy_n(other.view().data, other.format().bytes() / 2, image.data());
  };
  const auto beads = rig.get_beads_at(0, 0, 5, 0);
  EXPECT_NE(rig.track_one(*tracker, beads, 0, tear).status, Status::ok);

  EXPECT_EQ(rig.track_one(*tracker, beads, 0).status, Status::ok);
}

TEST_P(Classification, ABorrowedTableServesASimilarBead) {
  LookupTables tables = get_plain_tables();
  tables.beads[0].bead.id = 9;
  const Rig other({.optics = {.bead_radius_um = 0.53}, .bead = {.ellipticity = 0.01}});
  EXPECT_EQ(other.track_one(*other.get_tracker(GetParam(), &tables), other.get_beads_at(0, 0, 5, 0), 0).status,
            Status::no_table);
  tables.lender = 9;
  const Score score = other.score(*other.get_tracker(GetParam(), &tables), 200);
  EXPECT_EQ(score.ok_fraction, 1);
  EXPECT_LT(score.over_bound[0], 2);
  EXPECT_NEAR(score.mean[2], 0, 0.1);
}

TEST_P(Classification, RandomPixelsOfAnyScaleGiveNoPosition) {
  RandomStream random(9);
  for (const auto& tracker : {make_plain_tracker(), get_plain_rig().get_tracker(GetParam(), nullptr, Method::qi)}) {
    for (int frame = 0; frame < 120; ++frame) {
      Image image({80, 80, PixelType::f32});
      const double scale = std::pow(10, random.draw_uniform(-35, 37));
      const double holes = random.draw_uniform(-0.5, 1.1);
      for (float& pixel : std::span(image.pixels<float>(), image.format().pixel_count())) {
        pixel = random.draw_uniform() < holes ? NAN : static_cast<float>(scale * (frame % 3 + random.draw_normal()));
      }
      const Result result = track(*tracker, get_frame(image.view()), {{get_plain_rig().get_region()}}).front();
      EXPECT_NE(result.status, Status::ok) << scale << " " << holes;
      EXPECT_TRUE(std::isnan(result.x_px)) << scale << " " << holes;
    }
  }
}

TEST_P(Classification, InDimLightABeadBeyondTheTableDoesNotReadAsItsEnd) {
  const Rig rig({.sensor = {.full_well_e = 1000, .read_noise_e = 2},
                 .light = {.level = 0.06},
                 .z_first_um = 3,
                 .z_last_um = 6,
                 .planes = 25});
  const LookupTables tables = rig.build();
  const auto tracker = rig.get_tracker(GetParam(), &tables);
  for (int frame = 0; frame < 200; ++frame) {
    const double beyond_um = 0.2 + 0.002 * frame;
    const auto beads = rig.get_beads_at(0, 0, frame % 2 == 0 ? 3 - beyond_um : 6 + beyond_um, frame);
    EXPECT_NE(rig.track_one(*tracker, beads, frame).status, Status::ok) << beads[0].z_um;
  }
  EXPECT_EQ(rig.track_one(*tracker, rig.get_beads_at(0, 0, 4, 0), 0).status, Status::ok);
}

/// An interferometric spot, whose contrast has a period of 2.5 um. Only its growth with z tells the periods apart.
Image render_oscillating_spot(double z_um, double growth_per_um, RandomStream& random) {
  Image image({64, 64, PixelType::f32});
  const double width_px = 4 * (1 + growth_per_um * z_um);
  for (int index = 0; index < 64 * 64; ++index) {
    const std::div_t pixel = std::div(index, 64);
    const double radius_px2 = std::pow(pixel.rem - 31.6, 2) + std::pow(pixel.quot - 31.2, 2);
    const double electrons = 5000 * (1 + 0.4 * std::exp(-radius_px2 / 2 / width_px / width_px) *
                                             std::cos(2 * std::numbers::pi * z_um / 2.5 + radius_px2 / 40));
    image.pixels<float>()[index] = static_cast<float>(electrons + std::sqrt(electrons) * random.draw_normal());
  }
  return image;
}

TEST_P(Classification, OfTwoMinimaInZTheBetterIsTakenOrNeither) {
  for (const auto& [growth_per_um, min_ok_count, min_ambiguous_count] : {std::tuple{0.09, 145, 0}, {0.035, 50, 10}}) {
    RandomStream random(3);
    TableBuilder builder({{0, 31.5, 31.5}}, {.calibration = nullptr});
    for (int plane = 0; plane <= 160; ++plane) {
      builder.add_frame(render_oscillating_spot(0.05 * plane, growth_per_um, random).view(), 0.05 * plane);
    }
    const LookupTables tables = builder.finish();
    const auto tracker = get_plain_rig().get_tracker(GetParam(), &tables);
    std::array<int, status_names.size()> counts{};
    for (int frame = 0; frame < 150; ++frame) {
      const double z_um = random.draw_uniform(0.2, 7.8);
      const Image image = render_oscillating_spot(z_um, growth_per_um, random);
      tracker->submit(get_frame(image.view()), std::array{Region{0, 0, 0}});
      const Result result = fetch_exactly(*tracker, 1).front();
      ++counts.at(std::to_underlying(result.status));
      EXPECT_FALSE(std::abs(result.z_um - z_um) > 0.05) << z_um << " um reads as " << result.z_um;
      EXPECT_TRUE(result.status != Status::ambiguous_z || std::abs(result.x_px - 31.6) < 0.2);
    }
    EXPECT_GE(counts[std::to_underlying(Status::ok)], min_ok_count) << growth_per_um;
    EXPECT_GE(counts[std::to_underlying(Status::ambiguous_z)], min_ambiguous_count) << growth_per_um;
  }
}

TEST_P(Classification, ClippingBelowTheTopCodeIsRecognised) {
  const Rig rig({.sensor = {.bits = 12}, .light = {.level = 0.97}});
  const auto tracker = rig.get_tracker(GetParam(), nullptr);
  for (const std::uint16_t level : {4095, 4094, 4000}) {
    const Result result = rig.track_one(*tracker, rig.get_beads_at(0, 0, 5, 0), 0, [&](int, Image& image) {
      for (std::uint16_t& pixel : std::span(image.pixels<std::uint16_t>(), image.format().pixel_count())) {
        pixel = std::min(pixel, level);
      }
    });
    EXPECT_EQ(result.status, Status::saturated) << level;
  }
}

}  // namespace
}  // namespace beadtrack
