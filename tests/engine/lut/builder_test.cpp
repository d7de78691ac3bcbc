#include <Eigen/Cholesky>
#include <numeric>

#include "core/error.h"
#include "core/packed_tables.h"
#include "core/region_job.h"
#include "cputrack/region_kernel.h"
#include "engine/lut/band_matrix.h"
#include "engine/lut/stack_spool.h"
#include "tests/core/math/rig.h"

namespace beadtrack {
namespace {

Score score_with(const Rig& rig, const LookupTables& tables) {
  EXPECT_EQ(tables.beads[0].failure, "");
  return rig.score(*rig.get_tracker(BackendKind::cpu, &tables), 500);
}

TEST(TableBuilder, ChecksPredictThePrecision) {
  const BeadTable& table = get_plain_tables().beads[0];
  EXPECT_THAT(table.get_usable_range_um(), testing::Pointwise(testing::DoubleNear(1e-9), {3, 8}));
  EXPECT_EQ(table.frames_rejected, 0);
  EXPECT_TRUE(table.neighbour_weights.empty());
  for (int i = 0; i < table.get_z_intervals(); ++i) {
    const auto bound =
        get_plain_rig().get_simulator().compute_bound(table.z_first_um + (i + 0.5) * table.z_step_um, 64);
    EXPECT_NEAR(table.checks[i].sigma_z_um / bound.z_um, 1.05, 0.15) << i;
    EXPECT_NEAR(table.checks[i].sigma_xy_px / bound.x_px, 1.02, 0.12) << i;
  }
  // From 40 frames, so uncertain by 11%.
  EXPECT_NEAR(
      table.compute_rms_check(&IntervalCheck::held_out_error_um) / table.compute_rms_check(&IntervalCheck::sigma_z_um),
      1, 0.35);
}

TEST(TableBuilder, TakesZUnevenRepeatedAndInAnyOrderAndScalesItOnce) {
  const Rig& rig = get_plain_rig();
  BuildSettings settings;
  settings.z_scale = -0.88;
  TableBuilder builder({{0, rig.get_middle_px(), rig.get_middle_px()}}, settings);
  RandomStream random(4);
  for (int frame = 0; frame < 150; ++frame) {
    const double z_um = 3 + std::round(random.draw_uniform(0, 100)) / 20;
    builder.add_frame(rig.get_simulator().render(rig.get_beads_at(0.2, 0, z_um, frame), frame).view(), z_um);
  }
  const LookupTables tables = builder.finish();
  const Result result = rig.track_one(*rig.get_tracker(BackendKind::cpu, &tables), rig.get_beads_at(0, 0, 6.02, 0), 0);
  EXPECT_NEAR(result.z_um, -0.88 * 6.02, 4 * result.sigma_z_um);
  EXPECT_GT(result.sigma_z_um, 0);
}

TEST(TableBuilder, ASweepThroughFocus) {
  const Rig rig({.sensor = {.bits = 12}, .light = {.level = 0.3}, .z_first_um = -2, .z_last_um = 6, .planes = 160});
  expect_precise(score_with(rig, rig.build()), 1.3);
}

TEST(TableBuilder, ABeadThatJiggles) {
  const Rig rig({.frames_per_plane = 5});
  const Score score = score_with(rig, rig.build([](int frame, auto& beads) {
    RandomStream random = RandomStream(6).fork(frame);
    beads[0].x_px += 1.5 * random.draw_normal();
    beads[0].y_px += 1.5 * random.draw_normal();
    beads[0].z_um += 0.02 * random.draw_normal();
  }));
  EXPECT_GE(score.ok_fraction, 0.99);
  EXPECT_LT(score.over_bound[0], 1.15);
  // 20 nm of jiggle over about 25 frames per degree of freedom leaves 4 nm in the table.
  EXPECT_LT(score.over_bound[2] * rig.get_simulator().compute_bound(5.5, 64).z_um, 0.006);
}

TEST(TableBuilder, RuinedFramesAreLeftOut) {
  const Rig& rig = get_plain_rig();
  const LookupTables tables = rig.build(
      [](int frame, auto& beads) {
        if (frame == 0 || frame == 70) {
          beads[0].z_um += 1;
        } else if (frame == 30) {
          beads.clear();
        } else if (frame >= 100 && frame < 103) {
          beads.push_back({.x_px = 45, .y_px = 33, .z_um = 2});
        }
      },
      [](int frame, Image& image) {
        if (frame == 50 || frame == 131) {
          std::fill_n(image.data(), image.format().bytes() / (frame == 50 ? 1 : 2), std::byte{0});
        }
      });
  EXPECT_THAT(tables.beads[0].frames_rejected, testing::AllOf(testing::Ge(8), testing::Le(10)));
  expect_precise(score_with(rig, tables), 1.2);
}

TEST(TableBuilder, AStretchWithoutTheBeadIsNotUsed) {
  const Rig& rig = get_plain_rig();
  const LookupTables tables =
      rig.build([](int, auto& beads) { beads[0].contrast = std::abs(beads[0].z_um - 6.5) < 0.6 ? 0 : 1; });
  EXPECT_NEAR(tables.beads[0].get_usable_range_um()[1], 5.9, 0.3);
  const auto tracker = rig.get_tracker(BackendKind::cpu, &tables);
  EXPECT_EQ(rig.track_one(*tracker, rig.get_beads_at(0, 0, 6.5, 0), 0).status, Status::out_of_range);
  EXPECT_NEAR(rig.track_one(*tracker, rig.get_beads_at(0, 0, 7.6, 0), 0).z_um, 7.6, 0.01);
}

TEST(TableBuilder, SaysWhyThereIsNoTable) {
  using testing::HasSubstr;
  const Rig& rig = get_plain_rig();
  EXPECT_THAT(rig.build([](int, auto& beads) { beads.clear(); }).beads[0].failure, HasSubstr("seen there in only 0"));
  EXPECT_THAT(rig.build([](int, auto& beads) { beads[0].z_um = 5; }).beads[0].failure, HasSubstr("z list"));
  const auto shuffle = [](int frame, auto& beads) { beads[0].z_um = RandomStream(1).fork(frame).draw_uniform(3, 8); };
  EXPECT_THAT(rig.build(shuffle).beads[0].failure, HasSubstr("z list"));
  EXPECT_THAT(Rig({.z_first_um = 1, .z_last_um = 11, .planes = 6}).build().beads[0].failure,
              HasSubstr("closer together"));
}

TEST(TableBuilder, OneBadBeadDoesNotFailTheRestAndThreadsDoNotMatter) {
  const BeadSimulator simulator({.width = 260, .height = 64, .threads = 1});
  const auto build = [&](int threads) {
    BuildSettings settings;
    settings.roi_px = 48;
    settings.threads = threads;
    TableBuilder builder({{4, 230, 32}, {2, 20, 32}}, settings);
    for (int frame = 0; frame < 40; ++frame) {
      builder.add_frame(simulator.render({.x_px = 20, .y_px = 32, .z_um = 3 + 0.1 * frame}, frame).view(), 0.1 * frame);
    }
    return builder.finish();
  };
  const LookupTables tables = build(1);
  EXPECT_FALSE(tables.beads[0].is_usable());
  EXPECT_EQ(tables.beads[1].failure, "");
  EXPECT_EQ(tables.beads[1].coefficients, build(2).beads[1].coefficients);
}

TEST(TableBuilder, RefusesBadInput) {
  const Image frame({80, 80, PixelType::u8});
  expect_error([] { TableBuilder({}, {}); }, "no beads");
  expect_error([] { TableBuilder({{1, 5, 5}, {1, 9, 9}}, {}); }, "used twice");
  expect_error([&] { TableBuilder({{1, 90, 5}}, {}).add_frame(frame.view(), 0); }, "outside the 80x80");
  TableBuilder builder({{1, 40, 40}}, {});
  builder.add_frame(frame.view(), 0);
  expect_error([&] { builder.add_frame(frame.view(), NAN); }, "z of frame 1");
  expect_error([&] { builder.add_frame(frame.view().crop(0, 0, 70, 80), 1); }, "differs from the first");
  expect_error([&] { builder.finish(); }, "at least 5");
}

TEST(StackSpool, ReturnsWhatWentToItsFile) {
  const ImageFormat format{140, 30, PixelType::u16};
  const std::vector<Bead> beads{{0, 20, 15}, {1, 2, 28}};
  StackSpool spool(beads, 17, format, 15'000);
  for (int frame = 0; frame < 11; ++frame) {
    Image image(format);
    std::iota(image.pixels<std::uint16_t>(), image.pixels<std::uint16_t>() + format.pixel_count(), 2000 * frame);
    spool.add(image.view());
  }
  EXPECT_FALSE(spool.contains({100, 0, 17}));
  for (const SquarePx square : {SquarePx{12, 7, 17}, {-6, 20, 17}, {-5, -5, 51}}) {
    ASSERT_TRUE(spool.contains(square));
    int frames = 0;
    spool.replay(square, [&](int frame, const StackSpool::Part& part) {
      EXPECT_EQ(frame, frames++);
      for (int i = 0; i < part.image.width * part.image.height; ++i) {
        const std::div_t pixel = std::div(i, part.image.width);
        ASSERT_EQ(read_pixel<std::uint16_t>(part.image.address(0, pixel.quot), pixel.rem),
                  2000 * frame + (part.top + pixel.quot) * 140 + part.left + pixel.rem);
      }
    });
    EXPECT_EQ(frames, 11);
  }
}

TEST(BandMatrix, AgreesWithADenseSolver) {
  RandomStream random(3);
  for (const auto& [size, width] : {std::pair{1, 1}, {7, 9}, {40, 3}, {61, 17}}) {
    BandMatrix band(size, width);
    Eigen::MatrixXd dense = Eigen::MatrixXd::Zero(size, size);
    Eigen::VectorXd right(size);
    for (int row = 0; row < size; ++row) {
      right(row) = random.draw_normal();
      for (int column = std::max(row - width, 0); column <= row; ++column) {
        dense(row, column) = band.at(row, column) = random.draw_uniform(-1, 1) + (row == column ? 2 * width + 2 : 0);
      }
    }
    const Eigen::VectorXd expected = dense.llt().solve(right);
    band.solve({right.data(), static_cast<std::size_t>(size)});
    EXPECT_LT((right - expected).norm(), 1e-12);
  }
}

TEST(RegionKernel, EveryInstructionSetAgreesWithTheReference) {
  const Rig& rig = get_plain_rig();
  const PackedTables tables(get_plain_tables());
  KernelSetup setup{.settings = {}, .tables = tables.get_headers().data(), .table_data = tables.data().data()};
  const auto reference = get_reference_kernel().make(64);
  for (const KernelChoice& choice : get_simd_kernels()) {
    const auto kernel = choice.make(64);
    for (int frame = 0; frame < 60; ++frame) {
      setup.settings.method = static_cast<Method>(frame % method_names.size());
      const Image image =
          rig.get_simulator().render(rig.get_beads_at(0.03 * frame, -0.5, 3.5 + frame / 15.0, frame), frame);
      RegionJob job = make_region_job(image.view(), 0, 0, 8, 8, 64);
      job.table = 0;
      const Measurement expected = reference->measure(setup, job, nullptr);
      const Measurement actual = kernel->measure(setup, job, nullptr);
      for (int axis = 0; axis < 3; ++axis) {
        EXPECT_NEAR(actual.position[axis], expected.position[axis], expected.sigma[axis] / 20)
            << choice.name << " " << frame;
      }
    }
  }
}

/// The log runs from 3 to 8 um, while the stage is at `get_true_z_um` of it.
BeadTable build_with_stage(const std::function<double(double)>& get_true_z_um, double log_scale = 1) {
  const Rig& rig = get_plain_rig();
  TableBuilder builder({{0, rig.get_middle_px(), rig.get_middle_px()}}, {});
  for (int frame = 0; frame <= 100; ++frame) {
    const double z_um = 3 + 0.05 * frame;
    builder.add_frame(rig.get_simulator().render(rig.get_beads_at(0, 0, get_true_z_um(z_um), frame), frame).view(),
                      z_um * log_scale);
  }
  return builder.finish().beads[0];
}

TEST(TableBuilder, EndsWhereTheStageReachedItsLimit) {
  EXPECT_THAT(build_with_stage([](double z_um) { return std::clamp(z_um, 3.8, 6.5); }).get_usable_range_um(),
              testing::Pointwise(testing::DoubleNear(0.3), {4.0, 6.3}));
}

TEST(TableBuilder, RejectsAStageThatStalledOrThatScatters) {
  EXPECT_THAT(build_with_stage([](double z_um) { return z_um < 5 ? z_um : std::max(z_um - 0.4, 5.0); }).failure,
              testing::HasSubstr("stalled"));
  RandomStream random(1);
  EXPECT_THAT(build_with_stage([&](double z_um) { return z_um + 0.25 * random.draw_normal(); }).failure,
              testing::HasSubstr("scatter by"));
}

TEST(TableBuilder, RejectsZInAnotherUnit) {
  for (const double scale : {1e3, 1e-3}) {
    EXPECT_THAT([&] { build_with_stage(std::identity{}, scale); },
                testing::ThrowsMessage<Error>(testing::HasSubstr("give z in micrometres")));
  }
}

}  // namespace
}  // namespace beadtrack
