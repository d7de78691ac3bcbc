#include "engine/follow/region_follower.h"

#include <gmock/gmock.h>

#include <functional>
#include <numbers>

#include "core/error.h"
#include "devices/bead_simulator.h"
#include "engine/follow/identity_check.h"
#include "engine/table_builder.h"
#include "engine/tracking_pipeline.h"

namespace beadtrack {
namespace {

constexpr int roi_px = 48;
constexpr int lag = RegionFollower::lag_frames;
using Beads = std::vector<SimulatedBead>;

const RingPattern& get_rings() {
  static const RingPattern pattern({.z_min_um = 3, .z_max_um = 6});
  return pattern;
}

/// One bead's table, lent to all, so that a neighbour fits as well as the bead itself.
const LookupTables& get_tables() {
  static const LookupTables built = [] {
    const BeadSimulator simulator({.seed = 9}, get_rings());
    TableBuilder builder({{0, 48, 48}}, {.roi_px = roi_px, .calibration = nullptr});
    for (int plane = 0; plane <= 120; ++plane) {
      const SimulatedBead bead{.x_px = 47.7, .y_px = 47.4, .z_um = 3 + plane * 0.025};
      builder.add_frame(simulator.render(bead, plane).view(), bead.z_um);
    }
    LookupTables result = builder.finish();
    result.lender = 0;
    return result;
  }();
  return built;
}

struct Movie {
  int width = 320;
  int height = 240;
  int frames = 100;
  std::vector<PointPx> starts;
  int tracked = 1;  ///< the first of the beads
  /// Changes the beads from their starts. Removing them all stands for a frame that never arrived.
  std::function<void(int frame, Beads& beads)> script;
  int threads = 1;
  bool skips_missing_frames = false;                         ///< so that they show only as a gap in the frame numbers
  std::function<void(int frame, TrackingPipeline&)> edit{};  ///< called before each frame
};

/// A movie, tracked with the regions following.
class FollowedMovie : RecordSink {
 public:
  explicit FollowedMovie(const Movie& movie) : simulator_({.width = movie.width, .height = movie.height}, get_rings()) {
    TrackerSettings settings;
    settings.roi_px = roi_px;
    settings.backend = BackendKind::cpu;
    settings.threads = movie.threads;

    std::vector<Bead> beads(movie.tracked);
    for (int id = 0; id < movie.tracked; ++id) {
      beads[id] = {id, movie.starts[id].x, movie.starts[id].y};
    }
    TrackingPipeline pipeline(settings, {.beads = beads, .tables = std::make_shared<LookupTables>(get_tables())},
                              *this);
    for (int frame = 0; frame < movie.frames; ++frame) {
      if (movie.edit) {
        movie.edit(frame, pipeline);
      }
      const Image image = render(movie, frame);
      if (truth.back().empty() && movie.skips_missing_frames) {
        pipeline.flush_frames();
        results.emplace_back();
      } else {
        pipeline.submit_frame({.info = {.number = static_cast<std::uint64_t>(frame)},
                               .image = truth.back().empty() ? ImageView() : image.view()});
      }
      regions.emplace_back(pipeline.get_regions().begin(), pipeline.get_regions().end());
    }
    pipeline.flush_frames();
  }

  void append(const Record& record) override {
    if (const auto* frame = std::get_if<FrameRecord>(&record)) {
      results.push_back(frame->results);
    }
  }

  [[nodiscard]] PointPx get_error(int frame, int bead) const {
    return {results[frame][bead].x_px - truth[frame][bead].x_px, results[frame][bead].y_px - truth[frame][bead].y_px};
  }
  [[nodiscard]] double get_off_centre_px(int frame, int bead) const {
    constexpr double half = (roi_px - 1) / 2.0;
    return std::hypot(regions[frame][bead].left + half - truth[frame][bead].x_px,
                      regions[frame][bead].top + half - truth[frame][bead].y_px);
  }

  void expect_tracked(int bead, int first, int end) const {
    for (int frame = first; frame < end; ++frame) {
      ASSERT_EQ(get_name(results[frame][bead].status), "ok") << "bead " << bead << ", frame " << frame;
      ASSERT_LT(get_error(frame, bead).length(), 0.1) << "bead " << bead << ", frame " << frame;
    }
  }

  void expect_no_false_ok() const {
    for (int frame = 0; frame < std::ssize(results); ++frame) {
      for (int bead = 0; bead < std::ssize(results[frame]); ++bead) {
        if (results[frame][bead].status == Status::ok) {
          ASSERT_LT(get_error(frame, bead).length(), 0.5) << "bead " << bead << ", frame " << frame;
        }
      }
    }
  }

  [[nodiscard]] int moves(int bead, int first, int end) const {
    int count = 0;
    for (int frame = first + 1; frame < end; ++frame) {
      const Region& before = regions[frame - 1][bead];
      count += before.left != regions[frame][bead].left || before.top != regions[frame][bead].top ? 1 : 0;
    }
    return count;
  }

  std::vector<Beads> truth;
  std::vector<std::vector<Region>> regions;
  std::vector<std::vector<Result>> results;

 private:
  Image render(const Movie& movie, int frame) {
    Beads& beads = truth.emplace_back();
    for (const PointPx start : movie.starts) {
      beads.push_back({.x_px = start.x, .y_px = start.y, .z_um = 4.5});
    }
    movie.script(frame, beads);
    return simulator_.render(beads, frame);
  }

  BeadSimulator simulator_;
};

void shift(std::span<SimulatedBead> beads, double dx_px, double dy_px) {
  for (SimulatedBead& bead : beads) {
    bead.x_px += dx_px;
    bead.y_px += dy_px;
  }
}

double get_visibility(int frame, int first, int end = 1'000'000) { return frame >= first && frame < end ? 0 : 1; }

class FollowsFlow : public testing::TestWithParam<double> {};

TEST_P(FollowsFlow, WithNoStepInTheTrace) {
  const double speed = GetParam();
  const FollowedMovie run({.width = 400, .frames = 160, .starts = {{50, 60}}, .script = [&](int frame, Beads& beads) {
                             shift(beads, speed * std::max(frame - 10, 0), 0.37 * speed * std::max(frame - 10, 0));
                           }});
  run.expect_tracked(0, 0, 160);
  double squares = 0;
  for (int frame = 60; frame < 160; ++frame) {
    EXPECT_LT(run.get_off_centre_px(frame, 0), 2) << frame;
    squares += run.get_error(frame, 0).get_squared_length();
  }
  // The bound is 0.0033 px along each axis, so a step of a hundredth of a pixel at each move would show.
  EXPECT_LT(std::sqrt(squares / 200), 0.0045);
}

INSTANTIATE_TEST_SUITE_P(RegionFollower, FollowsFlow, testing::Values(0.05, 1.0, 2.0));

TEST(RegionFollower, DoesNotChaseJitter) {
  RandomStream random(3);
  const FollowedMovie run({.frames = 300, .starts = {{100, 100}}, .script = [&](int, Beads& beads) {
                             const double dx = 1.5 * random.draw_normal();
                             shift(beads, dx, 1.5 * random.draw_normal());
                           }});
  run.expect_tracked(0, 0, 300);
  EXPECT_LT(run.moves(0, 0, 300), 15);
}

TEST(RegionFollower, RecoversOnTheNextGoodFrame) {
  const FollowedMovie run({.starts = {{100, 100}, {160, 110}}, .script = [](int frame, Beads& beads) {
                             beads[0].contrast = get_visibility(frame, 20, 70) * get_visibility(frame, 80, 81);
                           }});
  run.expect_no_false_ok();
  run.expect_tracked(0, 70, 80);
  run.expect_tracked(0, 81, 100);
  EXPECT_EQ(run.moves(0, 0, 100), 0);
}

TEST(RegionFollower, CarriesOnThroughMissingFramesInAFlow) {
  for (const bool skipped : {false, true}) {
    const FollowedMovie run({.starts = {{50, 100}},
                             .script =
                                 [](int frame, Beads& beads) {
                                   shift(beads, frame, 0);
                                   beads.resize(frame >= 40 && frame < 70 ? 0 : 1);
                                 },
                             .skips_missing_frames = skipped});
    run.expect_tracked(0, 70, 100);
    EXPECT_LT(run.get_off_centre_px(70, 0), 2);
  }
}

TEST(RegionFollower, FollowsAFlowInWhichMostFramesAreDroppedAtRandom) {
  RandomStream random(3);
  const FollowedMovie run(
      {.frames = 400, .starts = {{40, 60}, {40, 170}}, .tracked = 2, .script = [&](int frame, Beads& beads) {
         shift(beads, 0.6 * frame, 0);
         // No gap exceeds the 32 frames over which a flow is extrapolated.
         beads.resize(frame > 20 && frame % 32 != 0 && random.draw_uniform(0, 1) < 0.9 ? 0 : 2);
       }});
  for (int frame = 20; frame < 400; ++frame) {
    if (!run.truth[frame].empty()) {
      run.expect_tracked(0, frame, frame + 1);
      EXPECT_LT(run.get_off_centre_px(frame, 1), 3) << frame;
    }
  }
}

TEST(RegionFollower, EditingOneBeadLeavesTheOthersFollowed) {
  // Bead 0 is hidden while the sample drifts, and the flow carries bead 1 to where bead 0 was last measured.
  const FollowedMovie run({.frames = 160,
                           .starts = {{110, 60}, {40, 60}, {50, 170}, {130, 170}},
                           .tracked = 4,
                           .script =
                               [](int frame, Beads& beads) {
                                 shift(beads, std::max(frame - 20, 0), 0);
                                 beads[0].contrast = get_visibility(frame, 20, 120);
                               },
                           .edit =
                               [](int frame, TrackingPipeline& pipeline) {
                                 if (frame == 90) {
                                   std::vector<Bead> beads = pipeline.get_setup().beads;
                                   beads.pop_back();
                                   pipeline.set_beads(beads);
                                 }
                               }});
  run.expect_no_false_ok();
  run.expect_tracked(0, 120, 160);
  run.expect_tracked(1, 0, 160);
}

TEST(RegionFollower, ALostBeadDriftsWithTheOthers) {
  const FollowedMovie run({.frames = 200,
                           .starts = {{110, 60}, {50, 170}, {130, 170}, {50, 60}},
                           .tracked = 3,
                           .script = [](int frame, Beads& beads) {
                             shift(beads, 0.5 * std::max(frame - 30, 0), 0);
                             beads[0].contrast = get_visibility(frame, 20, 180);
                           }});
  run.expect_no_false_ok();
  run.expect_tracked(0, 180, 200);
}

Movie get_jump_among_neighbours(int threads) {
  return {.starts = {{120, 120}, {60, 110}, {130, 55}},
          .tracked = 2,
          .script = [](int frame, Beads& beads) { shift({beads.data(), 1}, frame < 30 ? 0 : 45, frame < 30 ? 0 : 30); },
          .threads = threads};
}

TEST(RegionFollower, FindsABeadThatJumped) {
  const FollowedMovie run(get_jump_among_neighbours(1));
  run.expect_no_false_ok();
  run.expect_tracked(0, 30 + 2 * lag, 100);
  run.expect_tracked(1, 0, 100);
}

TEST(RegionFollower, IsTheSameOnEveryRun) {
  const FollowedMovie first(get_jump_among_neighbours(1));
  const FollowedMovie second(get_jump_among_neighbours(3));
  for (int frame = 0; frame < 100; ++frame) {
    EXPECT_EQ(first.regions[frame][0].left, second.regions[frame][0].left);
    EXPECT_EQ(first.regions[frame][0].top, second.regions[frame][0].top);
  }
}

TEST(RegionFollower, FindsEveryBeadAfterTheStageJumps) {
  const FollowedMovie run(
      {.starts = {{60, 60}, {135, 50}, {200, 100}, {90, 150}, {230, 170}},
       .tracked = 4,
       .script = [](int frame, Beads& beads) { shift(beads, frame < 30 ? 0 : 42, frame < 30 ? 0 : 35); }});
  run.expect_no_false_ok();
  for (int bead = 0; bead < 4; ++bead) {
    run.expect_tracked(bead, 50, 100);
  }
}

TEST(RegionFollower, FindsEveryBeadWhenTheLightComesBackAfterAJump) {
  const FollowedMovie run({.frames = 160,
                           .starts = {{60, 60}, {135, 50}, {200, 100}, {90, 150}, {230, 170}},
                           .tracked = 5,
                           .script = [](int frame, Beads& beads) {
                             shift(beads, frame < 30 ? 0 : 42, frame < 30 ? 0 : 35);
                             for (SimulatedBead& bead : beads) {
                               bead.contrast = get_visibility(frame, 30, 110);
                             }
                           }});
  run.expect_no_false_ok();
  for (int bead = 0; bead < 5; ++bead) {
    run.expect_tracked(bead, 145, 160);
  }
}

TEST(RegionFollower, PutsRightANeighbourThatTheStageMovedIntoABeadsPosition) {
  const FollowedMovie run({.starts = {{60, 60}, {115, 60}, {200, 100}, {90, 150}, {180, 170}},
                           .tracked = 5,
                           .script = [](int frame, Beads& beads) { shift(beads, frame < 30 ? 0 : 55, 0); }});
  run.expect_no_false_ok();
  for (int bead = 0; bead < 5; ++bead) {
    run.expect_tracked(bead, 30 + 2 * lag, 100);
  }
}

TEST(RegionFollower, TrustsTheBeadsThatRemainSomeTimeAfterMostAreGone) {
  const FollowedMovie run({.starts = {{60, 60}, {135, 50}, {200, 100}, {90, 150}},
                           .tracked = 4,
                           .script = [](int frame, Beads& beads) { beads.resize(frame < 30 ? 4 : 1); }});
  EXPECT_EQ(run.results[30][0].status, Status::lost);
  run.expect_tracked(0, 30 + IdentityCheck::hold_frames, 100);
}

TEST(RegionFollower, KeepsIdsWhenARegularArrayJumpsByMoreThanHalfItsPitch) {
  Movie movie{.width = 480, .height = 420, .frames = 160, .starts = {}, .tracked = 25, .script = {}};
  for (const SimulatedBead& bead : make_bead_grid(25, 5, 80)) {
    movie.starts.push_back({bead.x_px, bead.y_px});
  }
  movie.script = [](int frame, Beads& beads) { shift(beads, frame < 20 ? 0 : 47, 0); };
  const FollowedMovie run(movie);
  run.expect_no_false_ok();
  for (int bead = 0; bead < 25; ++bead) {
    run.expect_tracked(bead, 140, 160);
  }
}

TEST(RegionFollower, NeverTakesANeighbourThatWasThereAllAlong) {
  for (const int tracked : {1, 2}) {
    const FollowedMovie run(
        {.frames = 200, .starts = {{120, 120}, {165, 125}}, .tracked = tracked, .script = [](int frame, Beads& beads) {
           beads[0].contrast = get_visibility(frame, 20);
           beads[1].contrast = get_visibility(frame, 15, 60);
         }});
    run.expect_no_false_ok();
    EXPECT_EQ(run.moves(0, 0, 200), 0);
  }
}

TEST(RegionFollower, NeverTakesANeighbourThatWandersIntoItsPosition) {
  for (const int tracked : {1, 2}) {
    const FollowedMovie run(
        {.frames = 400, .starts = {{120, 120}, {180, 122}}, .tracked = tracked, .script = [](int frame, Beads& beads) {
           beads[0].contrast = get_visibility(frame, 20, 320);
           beads[1].x_px -= 0.5 * std::clamp(frame - 30, 0, 250);
         }});
    run.expect_no_false_ok();
    run.expect_tracked(0, 390, 400);
  }
}

TEST(RegionFollower, ABeadThatLeavesTheFrameIsNotReplacedByTheNextInTheFlow) {
  const FollowedMovie run({.frames = 260,
                           .starts = {{240, 120}, {170, 122}, {100, 118}},
                           .script = [](int frame, Beads& beads) { shift(beads, frame, 0); }});
  run.expect_tracked(0, 0, 50);
  run.expect_no_false_ok();
  EXPECT_TRUE(std::isnan(run.results[150][0].x_px));
}

TEST(RegionFollower, TakesBackABeadThatReturnsToTheFrame) {
  const FollowedMovie run({.frames = 300, .starts = {{280, 120}}, .script = [](int frame, Beads& beads) {
                             shift(beads, std::max(0.5 * (110 - std::abs(frame - 110)), 0.0), 0);
                           }});
  run.expect_no_false_ok();
  run.expect_tracked(0, 280, 300);
}

TEST(RegionFollower, RefusesResultsForOtherBeads) {
  const auto follower = make_region_follower(roi_px, {64, 64});
  follower->set_beads({{{0, 30, 30}}}, {{std::nullopt}});
  EXPECT_THROW(follower->observe({std::vector<PointPx>(2)}), Error);
}

TEST(BeadIdentity, SurvivesACloseApproach) {
  for (const double closest_px : {4.0, 7.0, 10.0, 12.0, 14.0, 18.0}) {
    RandomStream random(5);
    const FollowedMovie run({.width = 200,
                             .height = 100,
                             .frames = 220,
                             .starts = {{50, 50}, {125, 51}},
                             .tracked = 2,
                             .script = [&](int frame, Beads& beads) {
                               beads[1].x_px -= (75 - closest_px) *
                                                std::pow(std::sin(std::numbers::pi * std::min(frame / 160.0, 1.0)), 2);
                               for (SimulatedBead& bead : beads) {
                                 bead.y_px += 0.4 * random.draw_normal();
                               }
                             }});
    run.expect_no_false_ok();
    run.expect_tracked(0, 180, 220);
    run.expect_tracked(1, 180, 220);
  }
}

TEST(BeadIdentity, SurvivesAStageJumpByTheVectorBetweenTwoBeads) {
  for (int seed = 0; seed < 3; ++seed) {
    RandomStream random(seed);
    Movie movie{.width = 400, .height = 300, .frames = 70, .starts = {}, .tracked = 12, .script = {}};
    for (int index = 0; index < 12; ++index) {
      const std::div_t cell = std::div(index, 4);
      // The first seed gives an almost regular array.
      const double jitter_px = seed == 0 ? 1 : 12;
      movie.starts.push_back({50 + 85 * cell.rem + random.draw_uniform(-jitter_px, jitter_px),
                              60 + 90 * cell.quot + random.draw_uniform(-jitter_px, jitter_px)});
    }
    const PointPx step = movie.starts[1] - movie.starts[0];
    movie.script = [&](int frame, Beads& beads) { shift(beads, frame < 20 ? 0 : step.x, frame < 20 ? 0 : step.y); };
    const FollowedMovie run(movie);
    run.expect_no_false_ok();
    for (const int bead : {0, 1, 2, 4, 5, 6}) {
      run.expect_tracked(bead, 60, 70);
    }
  }
}

TEST(BeadIdentity, AFreeBeadThatSinksNearARupturedTetherIsNotTakenForIt) {
  const FollowedMovie run({.height = 100,
                           .frames = 160,
                           .starts = {{50, 50}, {150, 52}, {250, 48}, {56, 55}},
                           .tracked = 3,
                           .script = [](int frame, Beads& beads) {
                             beads[0].contrast = get_visibility(frame, 20);
                             beads[3].contrast = get_visibility(frame, 0, 60);
                           }});
  for (int frame = 20; frame < 160; ++frame) {
    ASSERT_TRUE(std::isnan(run.results[frame][0].x_px)) << frame;
  }
  run.expect_tracked(1, 0, 160);
}

TEST(BeadIdentity, OnlyOneOfTwoIdsOnABeadGetsIt) {
  const FollowedMovie run(
      {.frames = 30, .starts = {{100, 100}, {106, 101}}, .tracked = 2, .script = [](int, Beads& beads) {
         beads[1].contrast = 0;
       }});
  run.expect_tracked(0, 0, 30);
  for (const std::vector<Result>& results : run.results) {
    ASSERT_EQ(results[1].status, Status::lost);
  }
}

TEST(BeadIdentity, ARuptureCostsTheOtherBeadsNoFrame) {
  RandomStream random(2);
  const FollowedMovie run({.frames = 80,
                           .starts = {{60, 60}, {135, 50}, {200, 100}, {90, 150}},
                           .tracked = 4,
                           .script = [&](int frame, Beads& beads) {
                             beads[0].contrast = get_visibility(frame, 40);
                             for (SimulatedBead& bead : beads) {
                               bead.x_px += random.draw_normal();
                             }
                           }});
  for (int bead = 1; bead < 4; ++bead) {
    run.expect_tracked(bead, 0, 80);
  }
}

}  // namespace
}  // namespace beadtrack
