#include "stages/align/frame_stages.h"
#include "tests/core/math/rig.h"

namespace beadtrack {
namespace {

std::shared_ptr<PixelRepairStage> repair_stage(const ImageFormat& format, int threads = 1) {
  TrackerSettings tracker;
  tracker.threads = threads;
  return make_frame_stages({.repair_pixels = true}, format, tracker).repair;
}

/// A thousandth of the pixels, anywhere between their own value and full scale. The tracker ignores those that reach
/// full scale by itself.
void add_hot_pixels(int frame, Image& image) {
  RandomStream random = RandomStream(4).fork(frame);
  for (std::uint8_t& pixel : std::span(image.pixels<std::uint8_t>(), image.format().pixel_count())) {
    pixel = random.draw_uniform() < 0.001 ? static_cast<std::uint8_t>(random.draw_uniform(pixel, 256)) : pixel;
  }
}

TEST(RegionRepair, RestoresThePrecisionThatHotPixelsTake) {
  const Rig& rig = get_plain_rig();
  const auto stage = repair_stage(rig.get_simulator().format());
  const auto heat_and_repair = [&](int frame, Image& image) {
    add_hot_pixels(frame, image);
    stage->repair(image.format(), image.data(), std::array{rig.get_region()}, 64);
  };
  const LookupTables tables = rig.build({}, heat_and_repair);
  const auto tracker = rig.get_tracker(BackendKind::cpu, &tables);
  const Score repaired = rig.score(*tracker, 1000, 1.5, {}, heat_and_repair);
  expect_precise(repaired, 1.15);
  RecordProperty("fit_repaired", testing::PrintToString(repaired.over_bound));
  RecordProperty("fit_hot", testing::PrintToString(rig.score(*tracker, 1000, 1.5, {}, add_hot_pixels).over_bound));

  // The fit discounts outliers by itself, but the profile methods do not.
  const auto qi = rig.get_tracker(BackendKind::cpu, &tables, Method::qi);
  const std::array scores{rig.score(*qi, 300), rig.score(*qi, 300, 1.5, {}, add_hot_pixels),
                          rig.score(*qi, 300, 1.5, {}, heat_and_repair)};
  EXPECT_GT(scores[1].over_bound[0], 1.3 * scores[0].over_bound[0]);
  EXPECT_LT(scores[2].over_bound[0], 1.05 * scores[0].over_bound[0]);
  RecordProperty("qi_clean_hot_repaired",
                 testing::PrintToString(std::array{scores[0].over_bound, scores[1].over_bound, scores[2].over_bound}));
}

TEST(RegionRepair, LeavesCleanRingsAlone) {
  const Rig& rig = get_plain_rig();
  const auto stage = repair_stage(rig.get_simulator().format());
  int changed = 0;
  for (int frame = 0; frame < 500; ++frame) {
    const Image clean =
        rig.get_simulator().render(rig.get_beads_at(0.1 * (frame % 11), 0.1 * (frame % 7), frame / 50.0, 0), frame);
    Image image = clean;
    stage->repair(image.format(), image.data(), std::array{rig.get_region()}, 64);
    changed += to_floats(image.view()) == to_floats(clean.view()) ? 0 : 1;
  }
  // Of two million pixels; a region's estimate of its noise can be a third too low.
  EXPECT_LE(changed, 2);
}

TEST(RegionRepair, TouchesOnlyTheRegionsWhateverTheirOrderAndTheThreads) {
  const BeadSimulator simulator({.width = 300, .height = 200, .sensor = {.bits = 12, .hot_pixel_fraction = 0.003}},
                                get_plain_rig().get_simulator().get_rings());
  const Image hot = simulator.render(std::span<const SimulatedBead>(), 0);
  std::vector<Region> regions{{0, -20, -20}, {0, 290, 190}, {0, 5000, 0}, {0, INT32_MIN, INT32_MAX}, {0, -31, 60}};
  for (int i = 0; i < 100; ++i) {
    regions.push_back({i, 60 + i, 50 + i * 7 % 60});
  }
  Image first = hot;
  repair_stage(hot.format())->repair(first.format(), first.data(), regions, 32);
  Image second = hot;
  std::ranges::reverse(regions);
  repair_stage(hot.format(), 3)->repair(second.format(), second.data(), regions, 32);
  const std::vector<float> before = to_floats(hot.view());
  const std::vector<float> after = to_floats(first.view());
  EXPECT_TRUE(after == to_floats(second.view()));

  int repaired = 0;
  for (int y = 1; y < 199; ++y) {
    for (int x = 1; x < 299; ++x) {
      const bool covered = std::ranges::any_of(
          regions, [&](const Region& r) { return x >= r.left && x - 32 < r.left && y >= r.top && y - 32 < r.top; });
      const bool expected = covered && before[y * 300 + x] == 4095;
      EXPECT_EQ(after[y * 300 + x] != before[y * 300 + x], expected) << x << ", " << y;
      repaired += expected ? 1 : 0;
    }
  }
  EXPECT_GT(repaired, 20);
}

}  // namespace
}  // namespace beadtrack
