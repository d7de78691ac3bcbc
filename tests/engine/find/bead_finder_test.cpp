#include "engine/bead_finder.h"

#include <gmock/gmock.h>

#include <limits>

#include "core/error.h"
#include "devices/bead_simulator.h"

namespace beadtrack {
namespace {

std::vector<FoundObject> find_selected_objects(const Image& frame, const FinderSettings& settings) {
  std::vector<FoundObject> found = find_beads(frame.view(), settings);
  std::erase_if(found, [](const FoundObject& object) { return object.classification != ObjectClass::chosen; });
  return found;
}

void expect_exactly(const std::vector<FoundObject>& found, std::span<const SimulatedBead> beads,
                    double error_px = 0.5) {
  EXPECT_EQ(found.size(), beads.size());
  for (const SimulatedBead& bead : beads) {
    const auto is_it = [&](const FoundObject& object) {
      return object.centre.within(error_px, {bead.x_px, bead.y_px});
    };
    EXPECT_EQ(std::ranges::count_if(found, is_it), 1) << bead.x_px << ", " << bead.y_px << " at z = " << bead.z_um;
  }
}

/// A square grid, a little out of true, at random z.
std::vector<SimulatedBead> scatter_values(int side, int pitch_px, double low_um, double high_um) {
  std::vector<SimulatedBead> beads = make_bead_grid(side * side, side, pitch_px);
  RandomStream random(5);
  for (SimulatedBead& bead : beads) {
    bead.x_px += random.draw_uniform(-1, 1);
    bead.y_px += random.draw_uniform(-1, 1);
    bead.z_um = random.draw_uniform(low_um, high_um);
  }
  return beads;
}

struct Field {
  const char* name;
  int roi_px;
  int pitch_px;
  double low_um;
  double high_um;
  SimulatorSettings settings{};
};

void PrintTo(const Field& field, std::ostream* out) { *out << field.name; }

class FindsEveryBead : public testing::TestWithParam<Field> {};

TEST_P(FindsEveryBead, AndNothingElse) {
  const Field& field = GetParam();
  constexpr int side = 6;
  SimulatorSettings settings = field.settings;
  settings.width = settings.height = side * field.pitch_px;
  const std::vector<SimulatedBead> beads = scatter_values(side, field.pitch_px, field.low_um, field.high_um);
  const Image frame = BeadSimulator(settings).render(beads, 0);
  expect_exactly(find_selected_objects(frame, {.roi_px = field.roi_px}), beads, std::max(field.roi_px / 128.0, 0.5));
}

INSTANTIATE_TEST_SUITE_P(
    BeadFinder, FindsEveryBead,
    testing::Values(Field{"Dense", 64, 64, 3, 9}, Field{"ThroughFocus", 48, 70, -2, 4},
                    Field{"FarFromFocus", 96, 128, 9, 12}, Field{"RingsWiderThanRegion", 32, 96, 5, 8},
                    Field{"Dim", 64, 96, 3, 8, {.sensor = {.full_well_e = 300, .read_noise_e = 3}}},
                    Field{"Large", 128, 150, 2, 12, {.optics = {.bead_radius_um = 1.4}, .sensor = {.bits = 12}}},
                    Field{"Magnified", 256, 270, 4, 9, {.optics = {.bead_radius_um = 1.4, .pixel_um = 0.03}}},
                    Field{"Tiny", 16, 24, 2, 5, {.optics = {.pixel_um = 0.3}, .sensor = {.bits = 32}}},
                    Field{"SmallInALargeOddRegion", 201, 210, 2, 4},
                    Field{"Saturated", 64, 96, 2, 6, {.light = {.level = 0.9}}},
                    Field{"Flawed",
                          64,
                          96,
                          3,
                          8,
                          {.light = {.level = 0.25, .gradient_x = 0.3, .vignetting = 0.8},
                           .sensor = {.gain_spread = 0.02, .hot_pixel_fraction = 0.002}}}),
    testing::PrintToStringParamName());

TEST(BeadFinder, FindsNothingInAnEmptyField) {
  const Illumination uneven{.gradient_y = 0.2, .vignetting = 0.7};
  for (const SimulatorSettings& settings :
       {SimulatorSettings{.width = 900, .height = 700, .light = uneven, .sensor = {.hot_pixel_fraction = 0.003}},
        SimulatorSettings{.width = 900, .height = 700, .sensor = {.full_well_e = 30, .read_noise_e = 1}},
        SimulatorSettings{.width = 700, .height = 700, .light = uneven, .sensor = {.noise = false}},
        SimulatorSettings{.width = 300, .height = 300, .light = uneven, .sensor = {.bits = 32}},
        SimulatorSettings{.light = {.level = 0}}, SimulatorSettings{.light = {.level = 2}},
        SimulatorSettings{.width = 1, .height = 1}, SimulatorSettings{.width = 3, .height = 200}}) {
    const Image frame = BeadSimulator(settings).render(std::span<const SimulatedBead>(), 0);
    for (const int roi_px : {16, 64, 256}) {
      EXPECT_EQ(find_selected_objects(frame, {.roi_px = roi_px}).size(), 0)
          << settings.width << " px, region " << roi_px;
    }
  }
}

TEST(BeadFinder, TellsDustFromFaintBeads) {
  const BeadSimulator simulator({.width = 500, .height = 500});
  std::vector<SimulatedBead> objects = scatter_values(5, 100, 2, 4);
  for (SimulatedBead& bead : objects) {
    bead.contrast = 0.2;
  }
  expect_exactly(find_selected_objects(simulator.render(objects, 0), {}), objects);
  double contrast = 0.3;
  for (SimulatedBead& speck : objects) {
    speck.contrast = contrast *= 0.93;
  }
  EXPECT_EQ(find_selected_objects(simulator.render(objects, 0), {}).size(), 0);
}

/// With `change(value, x, y)` applied to each pixel.
Image transform_pixels(const Image& source, const std::function<double(double, int, int)>& change) {
  Image image(ImageFormat{source.format().width, source.format().height, PixelType::f32});
  for (int i = 0; const float value : to_floats(source.view())) {
    image.pixels<float>()[i] = static_cast<float>(change(value, i % image.format().width, i / image.format().width));
    ++i;
  }
  return image;
}

TEST(BeadFinder, IgnoresTheCamerasOffset) {
  const std::vector<SimulatedBead> beads = scatter_values(3, 100, 2, 4);
  const Image frame = BeadSimulator({.width = 300, .height = 300}).render(beads, 0);
  expect_exactly(
      find_selected_objects(transform_pixels(frame, [](double value, int, int) { return value + 32768; }), {}), beads);
}

TEST(BeadFinder, BlurredDustIsNeitherABeadNorANeighbour) {
  const std::vector<SimulatedBead> beads{{60, 60, 4}, {180, 70, 4}};
  const Image frame =
      transform_pixels(BeadSimulator({.width = 400, .height = 240}).render(beads, 0), [](double value, int x, int y) {
        for (const int centre_px : {60, 160, 260, 340}) {
          value *= 1 - 0.7 * std::exp(-std::pow(std::hypot(x - centre_px, y - 170) / 15, 2));
        }
        return value;
      });
  expect_exactly(find_selected_objects(frame, {}), beads);
}

TEST(BeadFinder, WhatStaysTheSameInAFocusStackIsDust) {
  const BeadSimulator simulator({.width = 300, .height = 100});
  const auto render = [&](double z_um) {
    const std::vector<SimulatedBead> beads{{50, 50, z_um}, {150, 50, z_um}, {250, 50, 4}};
    return simulator.render(beads, static_cast<int>(z_um));
  };
  const std::array others{render(5), render(7)};
  for (const bool is_focus_stack : {false, true}) {
    const auto objects = find_beads(render(3).view(), {.is_focus_stack = is_focus_stack}, others);
    // In a movie it is a stuck bead.
    EXPECT_EQ(std::ranges::count(objects, ObjectClass::chosen, &FoundObject::classification), is_focus_stack ? 2 : 3);
  }
}

TEST(BeadFinder, KeepsBeadsHalfARegionApartAndProposesARegion) {
  const std::vector<SimulatedBead> beads{{70, 70, 4}, {102, 72, 5}, {84, 101, 4.5}};
  const Image frame = BeadSimulator({.width = 180, .height = 180}).render(beads, 0);
  EXPECT_EQ(find_selected_objects(frame, {}).size(), 3);
  const Image lone = BeadSimulator({.width = 180, .height = 180}).render(beads[0], 0);
  EXPECT_THAT(propose_roi_px(lone.view(), {}), testing::AllOf(testing::Ge(48), testing::Le(96)));
  EXPECT_THAT(explain_no_beads(find_beads(lone.view(), {.roi_px = 64, .min_roundness = 1}), {.min_roundness = 1}),
              testing::HasSubstr("has a roundness of"));
}

TEST(BeadFinder, FindsTheBeadOfAFrameCutToFitIt) {
  const SimulatedBead bead{.x_px = 31.2, .y_px = 22.6};
  Image frame = BeadSimulator({.width = 55, .height = 55, .sensor = {.bits = 32}}).render(bead, 0);
  frame.pixels<float>()[20 * 55 + 28] = std::numeric_limits<float>::quiet_NaN();
  for (const int roi_px : {32, 55, 64}) {
    expect_exactly(find_selected_objects(frame, {.roi_px = roi_px}), {&bead, 1});
  }
}

TEST(BeadFinder, LeavesOutClumpsDebrisAndEdgeBeads) {
  const RingPattern speck({.bead_radius_um = 0.2});
  const std::vector<SimulatedBead> beads{{.x_px = 60, .y_px = 60},
                                         {.x_px = 180, .y_px = 70, .z_um = 7},
                                         {.x_px = 300, .y_px = 60, .z_um = 3},
                                         {.x_px = 60, .y_px = 180},
                                         {.x_px = 67, .y_px = 187},
                                         {.x_px = 180, .y_px = 180},
                                         {.x_px = 208, .y_px = 180},
                                         {.x_px = 300, .y_px = 180, .z_um = 1, .rings = &speck},
                                         {.x_px = 60, .y_px = 300, .ellipticity = 0.25},
                                         {.x_px = 180, .y_px = 345}};
  const Image frame = BeadSimulator({.width = 360, .height = 360}).render(beads, 0);
  expect_exactly(find_selected_objects(frame, {}), std::span(beads).first(3));
  const std::vector<FoundObject> found = find_beads(frame.view(), {});
  for (const ObjectClass classification : {ObjectClass::edge, ObjectClass::crowded, ObjectClass::debris}) {
    EXPECT_THAT(found, testing::Contains(testing::Field(&FoundObject::classification, classification)));
  }
}

TEST(BeadFinder, TheArcsOfOvalRingsAreNotNeighbours) {
  std::vector<SimulatedBead> beads = scatter_values(4, 110, 5, 11);
  for (SimulatedBead& bead : beads) {
    bead.ellipticity = 0.03;
    bead.ellipse_angle_rad = bead.z_um;
  }
  const BeadSimulator simulator({.width = 440, .height = 440, .optics = {.bead_radius_um = 1.4}});
  expect_exactly(find_selected_objects(simulator.render(beads, 0), {}), beads);
}

TEST(BeadFinder, RanksFlawedBeadsLast) {
  std::vector<SimulatedBead> beads = make_bead_grid(4, 4, 100);
  beads[0].ellipticity = 0.05;
  beads[2].contrast = 0.7;
  const std::vector<FoundObject> found = find_selected_objects(BeadSimulator({.width = 400}).render(beads, 0), {});
  ASSERT_EQ(found.size(), 4);
  EXPECT_EQ(found[0].quality, 1);
  expect_exactly({found[0], found[1]}, std::vector{beads[1], beads[3]});
}

TEST(BeadFinder, KeepsTwoKindsOfBeadUnlessAnExampleChooses) {
  const RingPattern large({.bead_radius_um = 1.4});
  std::vector<SimulatedBead> beads = scatter_values(3, 128, 5, 5.5);
  for (SimulatedBead& bead : std::span(beads).first(4)) {
    bead.rings = &large;
  }
  const Image frame = BeadSimulator({.width = 384, .height = 384}).render(beads, 0);
  expect_exactly(find_selected_objects(frame, {}), beads);
  expect_exactly(find_selected_objects(frame, {.example = PointPx{60, 67}}), std::span(beads).first(4));
  expect_exactly(find_selected_objects(frame, {.example = PointPx{322, 318}}), std::span(beads).last(5));
  EXPECT_THAT([&] { find_selected_objects(frame, {.example = PointPx{500, 20}}); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("no bead at (500, 20)")));
}

}  // namespace
}  // namespace beadtrack
