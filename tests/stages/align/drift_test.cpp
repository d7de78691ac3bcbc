#include "stages/align/frame_stages.h"
#include "tests/core/math/rig.h"
#include "tests/stages/align/patterns.h"

namespace beadtrack {
namespace {

/// A sample under a camera, and the stage that watches it.
class DriftingSample {
 public:
  DriftingSample(SimulatorSettings settings, std::vector<SimulatedBead> all_beads)
      : beads(std::move(all_beads)),
        simulator_(make_single_threaded(settings), get_plain_rig().get_simulator().get_rings()) {
    stage_ = make_frame_stages({.align_frames = true}, simulator_.format(), {}).alignment;
  }

  FrameShift measure(double x_px, double y_px, double dz_um = 0) {
    std::vector<SimulatedBead> moved = beads;
    for (SimulatedBead& bead : moved) {
      bead.x_px += x_px;
      bead.y_px += y_px;
      bead.z_um += dz_um;
    }
    Image frame = simulator_.render(moved, frame_++);
    if (corrupt) {
      corrupt(frame);
    }
    return stage_->measure(frame.view());
  }

  /// NaN if it could not tell.
  double compute_error_px(double x_px, double y_px, double dz_um = 0) {
    const FrameShift found = measure(x_px, y_px, dz_um);
    return std::hypot(found.x_px - x_px, found.y_px - y_px);
  }

  std::vector<SimulatedBead> beads;
  std::function<void(Image&)> corrupt;

 private:
  static SimulatorSettings make_single_threaded(SimulatorSettings settings) {
    settings.threads = 1;
    return settings;
  }

  BeadSimulator simulator_;
  std::shared_ptr<FrameAlignmentStage> stage_;
  int frame_ = 0;
};

std::vector<SimulatedBead> make_scattered_beads(int count, double low_px, double high_px) {
  RandomStream random(count);
  std::vector<SimulatedBead> beads(count);
  for (SimulatedBead& bead : beads) {
    bead = {random.draw_uniform(low_px, high_px), random.draw_uniform(low_px, high_px), random.draw_uniform(4, 6)};
  }
  return beads;
}

class FrameAlignment : public testing::Test {};

TEST_F(FrameAlignment, FollowsASlowDriftOfHundredsOfPixels) {
  DriftingSample sample({.width = 256, .height = 192}, make_scattered_beads(150, -450, 500));
  for (int frame = 0; frame < 220; ++frame) {
    ASSERT_LT(sample.compute_error_px(1.83 * frame, -1.07 * frame), 0.1) << frame;
  }
}

TEST_F(FrameAlignment, FollowsJumpsEachWay) {
  for (const int bits : {8, 12, 32}) {
    DriftingSample sample({.width = 300, .height = 260, .sensor = {.bits = bits}}, make_scattered_beads(9, 0, 280));
    for (const auto& [x, y] :
         {std::pair{0.0, 0.0}, {30.3, 0.4}, {30.5, 0.2}, {0.6, 30.1}, {-20.7, 8.5}, {25.0, -36.0}}) {
      EXPECT_LT(sample.compute_error_px(x, y), 0.03) << bits << " bits: " << x << ", " << y;
    }
  }
}

TEST_F(FrameAlignment, FollowsOneBeadInASmallOrALargeFrame) {
  for (const int side : {80, 128, 1100}) {
    DriftingSample sample({.width = side, .height = side, .sensor = {.gain_spread = 0.01}},
                          {{side / 2.0 - 10, side / 2.0}});
    for (const auto& [x, y] : {std::pair{0.0, 0.0}, {0.4, -0.3}, {30.2, 1.1}, {30.6, 1.5}, {3.3, -4.2}}) {
      EXPECT_LT(sample.compute_error_px(x, y), 0.06) << side << " px: " << x << ", " << y;
    }
  }
}

TEST_F(FrameAlignment, TellsAJumpFromTheNextBeadOfAGrid) {
  for (const double pitch : {40.0, 48.0, 60.0, 64.0, 80.0}) {
    const int side = static_cast<int>(6 * pitch);
    DriftingSample sample({.width = side, .height = side}, make_bead_grid(36, 6, pitch));
    for (const auto& [x, y] : {std::pair{0.0, 0.0}, {0.3, 0.1}, {30.3, 0.2}, {30.1, 0.4}, {30.4, -29.8}}) {
      // At the closest pitches the rings of adjacent beads overlap, and bias each centre by up to 0.03 px.
      EXPECT_LT(sample.compute_error_px(x, y), 0.04) << "pitch " << pitch << ": " << x << ", " << y;
    }
  }
}

TEST_F(FrameAlignment, TakesTheOnlyOrdinaryJumpThatFitsAGrid) {
  // From the first frame, and half the pitch, where the midpoints between beads look like beads.
  for (const double jump_px : {20.0, -30.0}) {
    DriftingSample sample({.width = 256, .height = 256}, make_bead_grid(16, 4, 64));
    sample.measure(0, 0);
    EXPECT_LT(sample.compute_error_px(jump_px, 0), 0.03);
  }
}

TEST_F(FrameAlignment, FollowsATextureWithoutBeads) {
  const Blobs blobs(1, 2500, 330, 1.5);
  const auto stage = make_frame_stages({.align_frames = true}, {240, 200, PixelType::f32}, {}).alignment;
  RandomStream random(1);
  double mean_square_px2 = 0;
  for (int frame = 0; frame < 100; ++frame) {
    const Pose pose{1.37 * frame + (frame > 50 ? 30 : 0), -0.41 * frame};
    const FrameShift found = stage->measure(with_noise(blobs.render(240, 200, pose), 30, random).view());
    const double error_px = std::hypot(found.x_px - pose.dx_px, found.y_px - pose.dy_px);
    ASSERT_LT(error_px, 0.1) << frame;
    mean_square_px2 += error_px * error_px / 100;
  }
  // In this noise, 0.05 px holds as an RMS, but the worst of 100 frames reaches 0.09.
  EXPECT_LT(std::sqrt(mean_square_px2), 0.05);
}

TEST_F(FrameAlignment, CannotTellAJumpOfAnEndlessGrid) {
  std::vector<SimulatedBead> beads = make_bead_grid(144, 12, 50);
  for (SimulatedBead& bead : beads) {
    bead.x_px -= 170;
    bead.y_px -= 170;
  }
  DriftingSample sample({.width = 256, .height = 256}, beads);
  for (int frame = 0; frame < 20; ++frame) {
    EXPECT_LT(sample.compute_error_px(1.5 * frame, 0), 0.03);
  }
  // Not even when the grid comes to look as it did.
  for (int frame = 0; frame < 15; ++frame) {
    EXPECT_TRUE(std::isnan(sample.measure(58.5 + 1.5 * frame, 0).x_px)) << frame;
  }
}

TEST_F(FrameAlignment, HoldsThroughChangesOfFocus) {
  DriftingSample sample({.width = 320, .height = 320}, make_scattered_beads(12, 0, 320));
  for (int frame = 0; frame < 80; ++frame) {
    ASSERT_LT(sample.compute_error_px(0.05 * frame, 0, 4 * std::sin(frame * std::numbers::pi / 40)), 0.15) << frame;
  }
  for (const double dz_um : {1.0, -1.0, 2.0, 0.0, 3.0}) {
    EXPECT_LT(sample.compute_error_px(4, 0, dz_um), 0.2) << dz_um;
  }
  EXPECT_LT(sample.compute_error_px(34, 5, 1.5), 0.2);
}

TEST_F(FrameAlignment, IsNotHeldByTheSensorsPattern) {
  const Sensor defective{.gain_spread = 0.03, .hot_pixel_fraction = 0.001};
  DriftingSample sample(
      {.width = 320, .height = 320, .light = {.gradient_x = 0.2, .vignetting = 0.3}, .sensor = defective},
      make_scattered_beads(12, 0, 320));
  sample.corrupt = [](Image& frame) {
    for (int i = 0; i < 320 * 320; ++i) {
      std::uint8_t& pixel = frame.pixels<std::uint8_t>()[i];
      pixel -= RandomStream(i % 320).get_bits() % 6 + RandomStream(1000 + i / 320).get_bits() % 4;
    }
  };
  for (int frame = 0; frame < 30; ++frame) {
    EXPECT_LT(sample.compute_error_px(0.13 * frame, -0.07 * frame), 0.08) << frame;
  }
  EXPECT_LT(sample.compute_error_px(33, -2), 0.08);
}

TEST_F(FrameAlignment, WorksInDimLight) {
  DriftingSample sample({.width = 256, .height = 256, .light = {.level = 0.25}, .sensor = {.full_well_e = 1000}},
                        make_scattered_beads(9, 20, 236));
  for (int frame = 0; frame < 30; ++frame) {
    EXPECT_LT(sample.compute_error_px(0.2 * frame + (frame > 20 ? 30 : 0), 0.1 * frame), 0.2) << frame;
  }
}

TEST_F(FrameAlignment, AveragesTetheredBeadsAndFindsStuckOnes) {
  const std::vector<SimulatedBead> anchors = make_bead_grid(16, 4, 80);
  for (const int stuck : {0, 2}) {
    DriftingSample sample({.width = 320, .height = 320}, anchors);
    sample.measure(0, 0);
    RandomStream random(5);
    for (int frame = 0; frame < 120; ++frame) {
      for (int i = stuck; i < 16; ++i) {
        sample.beads[i] = {anchors[i].x_px + 1.5 * random.draw_normal(), anchors[i].y_px + 1.5 * random.draw_normal(),
                           5 + 0.2 * random.draw_normal()};
      }
      // The mean of sixteen scatters by 0.4 px each way.
      const double error_px = sample.compute_error_px(0.1 * frame + (frame > 20 ? 30 : 0), 0);
      EXPECT_LT(error_px, stuck > 0 && frame > 90 ? 0.05 : 2) << stuck << " stuck, frame " << frame;
    }
  }
}

TEST_F(FrameAlignment, GivesNaNWhileThereIsNothingToSee) {
  const std::vector<SimulatedBead> beads = make_scattered_beads(9, 20, 236);
  DriftingSample sample({.width = 256,
                         .height = 256,
                         .light = {.vignetting = 0.3},
                         .sensor = {.gain_spread = 0.03, .hot_pixel_fraction = 0.001}},
                        {});
  const auto blind = [&] { return std::isnan(sample.measure(0, 0).x_px); };
  EXPECT_TRUE(blind() && blind());
  sample.beads = beads;
  EXPECT_EQ(sample.compute_error_px(0, 0), 0);
  sample.beads = {};
  EXPECT_TRUE(blind() && blind());
  sample.beads = make_scattered_beads(10, 20, 236);
  EXPECT_TRUE(blind());
  sample.beads = beads;
  sample.corrupt = [](Image& frame) { std::fill_n(frame.data(), frame.format().bytes(), std::byte{0}); };
  EXPECT_TRUE(blind());
  sample.corrupt = {};
  EXPECT_TRUE(std::isnan(sample.measure(90, 0).x_px));
  EXPECT_LT(sample.compute_error_px(12.5, -7.25), 0.08);
}

TEST_F(FrameAlignment, SkipsPixelsThatAreNotNumbers) {
  DriftingSample sample({.width = 200, .height = 200, .sensor = {.bits = 32}}, make_scattered_beads(6, 20, 180));
  sample.corrupt = [](Image& frame) {
    for (int i = 0; i < 200 * 200; i += 1777) {
      get_floats_of(frame)[i] = i % 2 == 0 ? NAN : INFINITY;
    }
  };
  for (const double x : {0.0, 0.4, 30.7}) {
    EXPECT_LT(sample.compute_error_px(x, 0), 0.03);
  }
}

TEST_F(FrameAlignment, NamesWhatIsWrong) {
  expect_error([] { make_frame_stages({.align_frames = true}, {500, 32}, {}); }, "at least 40 x 40");
  const FrameStages stages = make_frame_stages({.align_frames = true}, {64, 64}, {});
  EXPECT_EQ(stages.repair, nullptr);
  expect_error([&] { stages.alignment->measure(Image({64, 39}).view()); }, "at least 40 x 40");
}

}  // namespace
}  // namespace beadtrack
