#include "analysis/force.h"

#include <gmock/gmock.h>

#include "analysis/force_table.h"
#include "core/error.h"
#include "tests/analysis/rig_traces.h"

namespace beadtrack {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

ForceSettings get_rig_settings() {
  return {.pixel = PixelSize{100, 100}, .exposure_s = RigTraces::exposure_s, .references = {0, 1}, .temperature_c = 25};
}

void expect_median_forces(const Forces& forces, std::size_t step, double true_pn) {
  for (const auto method : {&StepForce::spectrum_pn, &StepForce::allan_pn, &StepForce::equipartition_pn}) {
    EXPECT_NEAR(compute_median_force(forces, step, method).value / true_pn, 1, 0.05) << true_pn;
  }
}

TEST(Force, IsWithinFivePercentWhereThePlainVarianceIsNot) {
  // Long enough that each median scatters by under 1.5%.
  const std::vector<std::pair<double, int>> steps{{0.1, 40'000}, {0.5, 15'000}, {2, 8000}, {8, 8000}, {20, 8000}};
  const Forces forces = measure_forces(RigTraces(6, steps).open(), get_rig_settings());
  ASSERT_EQ(forces.steps.size(), 1 + steps.size());
  for (std::size_t step = 0; step < steps.size(); ++step) {
    expect_median_forces(forces, 1 + step, steps[step].first);
  }
  for (const BeadForces& bead : forces.beads) {
    EXPECT_EQ(bead.steps.front().status, ForceStatus::slack);
    EXPECT_NEAR(bead.surface_z_um, 0, 0.01);
    EXPECT_GT(bead.steps.back().uncorrected_pn, 60);
    EXPECT_TRUE(bead.steps.back().drag_given);
    EXPECT_NEAR(bead.chain.contour_length_nm.value, 1500, 20);
    EXPECT_NEAR(bead.chain.persistence_length_nm.value, 50, 5);
  }
  EXPECT_THAT(format_force_csv(forces), HasSubstr(",\"'=pull, slowly\","));
}

TEST(Force, SurvivesLostFramesAndFindsTheFieldAlongY) {
  RigTraces traces(6, {{3, 12'000}});
  RandomStream random(2);
  std::erase_if(traces.frames, [&](const FrameRecord&) { return random.draw_uniform() < 0.02; });
  for (FrameRecord& frame : traces.frames) {
    for (Result& result : frame.results) {
      std::swap(result.x_px, result.y_px);
      if (random.draw_uniform() < 0.005) {
        result = {.x_px = 1e4, .bead = result.bead, .status = Status::poor_fit};
      }
    }
  }
  const Forces forces = measure_forces(traces.open(), get_rig_settings());
  ASSERT_EQ(forces.steps.size(), 2U);
  EXPECT_EQ(forces.steps[1].axis, ForceAxis::y);
  expect_median_forces(forces, 1, 3);
}

TEST(Force, TakesTheNoiseFromTheReferencesIfThereAreNoSigmas) {
  RigTraces traces(6, {{1, 10'000}, {15, 10'000}}, 4);
  for (FrameRecord& frame : traces.frames) {
    for (Result& result : frame.results) {
      result.sigma_x_px = result.sigma_y_px = NAN;
    }
  }
  expect_median_forces(measure_forces(traces.open(), get_rig_settings()), 2, 15);
}

TEST(Force, DoesNotTakeErrorsThatStayForNoise) {
  // As on lopsided rings, sigma is far above the change from frame to frame.
  RigTraces traces(6, {{1, 10'000}, {15, 10'000}});
  for (FrameRecord& frame : traces.frames) {
    for (Result& result : frame.results) {
      result.sigma_x_px = result.sigma_y_px = 0.08F;
    }
  }
  expect_median_forces(measure_forces(traces.open(), get_rig_settings()), 2, 15);
}

TEST(Force, OfABeadTooFastForTheCameraNeedsItsDrag) {
  const RigTraces traces(4, {{20, 8000}});
  ForceSettings settings = get_rig_settings();
  const StepForce unknown = measure_forces(traces.open(), settings).beads[0].steps[1];
  EXPECT_EQ(unknown.status, ForceStatus::too_fast);
  EXPECT_TRUE(std::isnan(unknown.spectrum_pn.value));
  settings.drag_pn_s_per_um = 6 * std::numbers::pi * 0.89e-3 * 0.5;
  expect_median_forces(measure_forces(traces.open(), settings), 1, 20);
}

TEST(Force, DoesNotTakeASlowDisturbanceForAStiffTether) {
  RigTraces traces(1, {{20, 20'000}});
  RandomStream random(4);
  for (double wander_px = 0; FrameRecord& frame : traces.frames) {
    wander_px = 0.99 * wander_px + 0.007 * random.draw_normal();
    frame.results[2].x_px += wander_px;
  }
  const StepForce force = measure_forces(traces.open(), get_rig_settings()).beads[0].steps[1];
  EXPECT_FALSE(force.spectrum_pn.value > 100) << force.spectrum_pn.value;
}

TEST(Force, SaysWhyABeadHasNone) {
  RigTraces traces(4, {{2, 2000}});
  for (FrameRecord& frame : std::span(traces.frames).subspan(3000)) {
    frame.results[2].status = Status::lost;
    frame.results[3].status = frame.info.number % 4 == 0 ? Status::out_of_range : Status::ok;
    frame.results[4].z_um -= 2;
  }
  ForceSettings settings = get_rig_settings();
  settings.references = {0};
  std::vector<ForceStatus> statuses;
  for (const BeadForces& bead : measure_forces(traces.open(), settings).beads) {
    statuses.push_back(bead.steps.at(1).status);
  }
  using enum ForceStatus;
  EXPECT_THAT(statuses, testing::ElementsAre(stuck, few_frames, no_z, below_surface, ok));
}

TEST(Force, AsksForWhatTheTracesDoNotRecord) {
  RigTraces traces(1, {{2, 1000}});
  ForceSettings settings = get_rig_settings();
  settings.exposure_s = 0.04;
  EXPECT_THAT([&] { measure_forces(traces.open(), settings); }, ThrowsMessage<Error>(HasSubstr("longer than")));
  traces.marks.clear();
  for (FrameRecord& frame : traces.frames) {
    frame.info.time_s = not_measured;
  }
  EXPECT_THAT([&] { measure_forces(traces.open(), {}); },
              ThrowsMessage<Error>(AllOf(HasSubstr("--nm-per-px"), HasSubstr("--fps"), HasSubstr("--exposure-s"),
                                         HasSubstr("--surface-z-um"))));
}

TEST(Force, OnASlowCameraTakesTheDragFromTheStepsAndBeadsThatShowIt) {
  const std::vector<std::pair<double, int>> steps{{0.73, 300}, {2, 300}, {5.4, 260}, {20.5, 260}};
  ForceSettings settings = get_rig_settings();
  settings.exposure_s = 8 * RigTraces::exposure_s;
  const Forces forces = measure_forces(RigTraces(60, steps, 0.4, 25).open(), settings);
  for (std::size_t step = 0; step < steps.size(); ++step) {
    // One bead scatters by 15%, and their median by 3%.
    EXPECT_NEAR(compute_median_force(forces, 1 + step, &StepForce::spectrum_pn).value / steps[step].first, 1, 0.1);
    for (const BeadForces& bead : forces.beads) {
      const Estimate& force = bead.steps[1 + step].spectrum_pn;
      EXPECT_NEAR(force.value, steps[step].first, 4 * force.get_error());
    }
  }
  for (const BeadForces& bead : measure_forces(RigTraces(40, {{20.5, 260}}, 0.4, 25).open(), settings).beads) {
    EXPECT_EQ(bead.steps[1].status, ForceStatus::too_fast);
  }
}

TEST(Force, IsNotLoweredByDrift) {
  RigTraces traces(6, {{2, 12'000}});
  for (FrameRecord& frame : traces.frames) {
    for (Result& result : std::span(frame.results).subspan(2)) {
      result.x_px += 2 * frame.info.time_s / 60;
    }
  }
  const Forces forces = measure_forces(traces.open(), get_rig_settings());
  EXPECT_EQ(forces.steps[1].axis, ForceAxis::x);
  expect_median_forces(forces, 1, 2);
}

TEST(Force, IgnoresTheRowsOfALostTracker) {
  RigTraces traces(6, {{3, 12'000}});
  RandomStream random(3);
  for (FrameRecord& frame : std::span(traces.frames).subspan(5000, 120)) {
    for (Result& result : frame.results) {
      result.x_px += 20 * random.draw_normal();
      result.z_um += random.draw_normal();
    }
  }
  const Forces forces = measure_forces(traces.open(), get_rig_settings());
  EXPECT_EQ(forces.steps[1].axis, ForceAxis::x);
  expect_median_forces(forces, 1, 3);
}

TEST(Force, FindsAFieldBetweenXAndY) {
  for (const double angle_deg : {-44.0, 20.0, 46.0, 110.0}) {
    RigTraces traces(6, {{3, 8000}});
    for (FrameRecord& frame : traces.frames) {
      for (Result& result : frame.results) {
        const std::complex<double> turned =
            std::complex(result.x_px, result.y_px) * std::polar(1.0, angle_deg * std::numbers::pi / 180);
        result.x_px = turned.real();
        result.y_px = turned.imag();
      }
    }
    const Forces forces = measure_forces(traces.open(), get_rig_settings());
    const double found_deg = forces.steps[1].axis_offset_deg + (forces.steps[1].axis == ForceAxis::y ? 90 : 0);
    EXPECT_NEAR(std::remainder(found_deg - angle_deg, 180), 0, 5);
    expect_median_forces(forces, 1, 3);
  }
}

TEST(Force, LeavesOutAReferenceThatIsATetherOrComesLoose) {
  RigTraces traces(6, {{3, 10'000}});
  ForceSettings settings = get_rig_settings();
  for (const std::vector<std::int32_t>& references : {std::vector{0, 2}, {0, 1, 2}}) {
    settings.references = references;
    const Forces forces = measure_forces(traces.open(), settings);
    expect_median_forces(forces, 1, 3);
    EXPECT_THAT(get_force_overview(forces), HasSubstr("reference 2 moves"));
  }
  RandomStream random(1);
  for (FrameRecord& frame : std::span(traces.frames).subspan(7000)) {
    frame.results[1].x_px += random.draw_normal();
  }
  expect_median_forces(measure_forces(traces.open(), get_rig_settings()), 1, 3);
}

TEST(Force, IsWithheldIfTheOnlyReferenceIsATether) {
  ForceSettings settings = get_rig_settings();
  settings.references = {2};
  for (const BeadForces& bead : measure_forces(RigTraces(4, {{3, 2000}}).open(), settings).beads) {
    EXPECT_EQ(bead.steps[1].status, ForceStatus::moving_reference);
  }
}

TEST(Force, IsWithheldIfTheTethersWereTautAtTheSurface) {
  for (const double surface_pn : {0.1, 0.5}) {
    const RigTraces traces(6, {{3, 2000}}, 1.5, 200, 1.5 * std::log(40 / surface_pn));
    const Forces forces = measure_forces(traces.open(), get_rig_settings());
    EXPECT_EQ(forces.beads[0].steps[1].status, ForceStatus::no_surface) << surface_pn;
    EXPECT_THAT(get_force_overview(forces), HasSubstr("do not reach the surface"));
  }
}

TEST(Force, IsWithheldForASpectrumThatDoesNotFitAndTheMisfitIsShown) {
  RigTraces traces(1, {{3, 6000}});
  for (FrameRecord& frame : traces.frames) {
    frame.results[2].x_px += 0.25 * std::sin(2 * std::numbers::pi * 50 * frame.info.time_s + 1);
  }
  const Forces forces = measure_forces(traces.open(), get_rig_settings());
  EXPECT_EQ(forces.beads[0].steps[1].status, ForceStatus::no_fit);
  EXPECT_THAT(format_force_summary(forces),
              HasSubstr(fmt::format(" {:.1f}\n", forces.beads[0].steps[1].spectrum_fit.misfit)));
}

TEST(Force, AppliesARecordedZScaleOnce) {
  RigTraces traces(6, {{3, 8000}});
  traces.z_scale = 0.88;
  ForceSettings settings = get_rig_settings();
  for (const double z_scale : {1.0, 0.88}) {
    settings.z_scale = z_scale;
    expect_median_forces(measure_forces(traces.open(), settings), 1, 3);
  }
}

TEST(StepFinder, LeavesOutTravelAndSettling) {
  const std::vector<Mark> marks{{MarkKind::note, 100, 1, "a note"}, {MarkKind::section, 1500, 15, "late"}};
  StepFinder finder(marks, 0.5);
  for (std::uint64_t row = 0; row < 2000; ++row) {
    // It jitters, and travels from frame 500 to 700.
    const double height_mm = std::clamp((static_cast<double>(row) - 500) / 100, 0.0, 2.0) + (row % 2 == 0 ? 1e-3 : 0);
    finder.add(row, {.number = row, .time_s = static_cast<double>(row) / 100, .magnet_height_mm = height_mm});
  }
  const std::vector<MagnetStep> steps = finder.finish();
  ASSERT_EQ(steps.size(), 3U);
  EXPECT_NEAR(steps[0].end_s, 4.9, 0.02);
  EXPECT_NEAR(steps[1].start_s, 7.5, 0.02);
  EXPECT_NEAR(steps[1].height_mm, 2, 0.002);
  EXPECT_EQ(steps[2].section, "late");
  EXPECT_EQ(steps[2].first_row + steps[2].rows, 2000U);
}

}  // namespace
}  // namespace beadtrack
