#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "tests/engine/replay/scripted_movie.h"

namespace beadtrack {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;
using Beads = ScriptedMovie::Beads;

/// Each bead is where it should be, or lost if it cannot be seen. The tolerance is several times the noise.
void expect_right_beads(const ScriptedMovie& movie, std::span<const Result> results) {
  ASSERT_FALSE(results.empty());
  for (const Result& result : results) {
    const SimulatedBead bead = movie.get_truth(result.frame)[result.bead];
    SCOPED_TRACE(testing::Message() << "bead " << result.bead << " in frame " << result.frame);
    ASSERT_EQ(result.status, bead.contrast > 0 ? Status::ok : Status::lost);
    if (bead.contrast > 0) {
      ASSERT_LT(std::hypot(result.x_px - bead.x_px, result.y_px - bead.y_px), 0.2);
    }
  }
}

TEST(WarmUp, RangesOfDriftingBeadsEqualOneRunBitForBit) {
  // They end three regions from where they are listed, and pass through each other's positions on the way.
  ScriptedMovie movie(2000, 1, [](double frame, Beads& beads) { move_all(beads, 0.05 * frame, 0.008 * frame); });
  const std::vector<Result> whole = movie.track({});
  expect_right_beads(movie, whole);
  for (const FrameRange range : {FrameRange{3, 40}, FrameRange{1024, 1100}, FrameRange{1701, {}}}) {
    EXPECT_EQ(count_differences(whole, movie.track(range)), 0) << "from frame " << range.first;
  }
}

TEST(WarmUp, RegionsForgetWhichWayStillBeadsCame) {
  // A region stays put until its bead is well past the half pixel, and a time-lapse sees nothing of this excursion.
  ScriptedMovie movie(1500, 0, [](double frame, Beads& beads) {
    const double bump_px = frame > 400 && frame < 440 ? 1 : 0;
    move_all(beads, 0.6 + bump_px, 0.6 - bump_px);
  });
  for (const Method method : {Method::fit, Method::qi}) {
    const auto track = [&](const FrameRange& range) {
      return movie.track(ScriptedMovie::make_settings_for(range), movie.make_setup(), method);
    };
    EXPECT_EQ(count_differences(track({}), track({1400, {}})), 0) << get_name(method);
  }
}

TEST(WarmUp, FindsTheBeadsAMillionFramesInWithoutReadingThem) {
  ScriptedMovie movie(1'000'100, 1, [](double frame, Beads& beads) {
    move_all(beads, 6e-5 * frame + (frame > 300'001 ? 37 : 0), 8 * std::sin(frame / 1e5));
    // One breaks away and sticks again, one goes for good, and the lamp is off for a while.
    beads[2].y_px += std::clamp(0.5 * (frame - 500'000), 0.0, 15.0);
    beads[2].x_px -= std::clamp(0.5 * (frame - 500'000), 0.0, 45.0);
    beads[1].contrast = frame > 700'000 ? 0 : 1;
    for (SimulatedBead& bead : beads) {
      bead.contrast *= frame > 800'000 && frame < 803'000 ? 0 : 1;
    }
  });
  expect_right_beads(movie, movie.track({1'000'000, {}}));
  EXPECT_LT(movie.reads, 3000);
}

TEST(WarmUp, ABeadThatFlickersDoesNotSlowItDown) {
  ScriptedMovie movie(200'050, 1, [](double frame, Beads& beads) {
    move_all(beads, 4e-4 * frame, 0);
    beads[3].contrast = frame > 20 && frame < 199'900 && std::sin(frame * frame) > 0 ? 0 : 1;
  });
  expect_right_beads(movie, movie.track({200'000, {}}));
  EXPECT_LT(movie.reads, 2000);
}

TEST(WarmUp, RandomHistoriesEqualOneRun) {
  for (unsigned seed = 1; seed <= 4; ++seed) {
    std::mt19937 random(seed);
    const auto up_to = [&](double limit) { return limit * static_cast<double>(random()) / std::mt19937::max(); };
    const double drift_px = up_to(0.03);
    const double sway_px = up_to(8);
    const double jump_frame = 50 + up_to(500);
    const double jump_px = 20 + up_to(20);
    const double gone_frame = 50 + up_to(1300);
    const auto gone = static_cast<std::size_t>(up_to(3.99));
    const auto script = [&](double frame, Beads& beads) {
      move_all(beads, drift_px * frame + (frame > jump_frame ? jump_px : 0), sway_px * (1 - std::cos(frame / 150)));
      beads[gone].contrast = frame > gone_frame ? 0 : 1;
    };
    ScriptedMovie movie(1500, up_to(1.5), script, seed);
    const std::vector<Result> part = movie.track({1280 + static_cast<std::uint64_t>(up_to(100)), {}});
    expect_right_beads(movie, part);
    EXPECT_EQ(count_differences(movie.track({}), part), 0) << "seed " << seed;
  }
}

TEST(WarmUp, TakesAListThatWasMadeFromTheRangesFirstFrame) {
  // By then bead 0 is where bead 1 started.
  ScriptedMovie movie(1100, 0.5, [](double frame, Beads& beads) { move_all(beads, 0.042 * frame, -0.004 * frame); });
  ReplaySettings settings = ScriptedMovie::make_settings_for({1000, {}});
  std::vector<std::string> notices;
  settings.notice = [&](const std::string& text) { notices.push_back(text); };
  expect_right_beads(movie, movie.track(settings, movie.make_setup(1000)));
  EXPECT_THAT(notices, testing::ElementsAre(HasSubstr("frame 1000")));
  expect_right_beads(movie, movie.track(settings, movie.make_setup(0)));
  EXPECT_EQ(notices.size(), 1);
}

TEST(WarmUp, FixedRegionsNeedNone) {
  ScriptedMovie movie(5000, 1, [](double /*frame*/, Beads& /*beads*/) {});
  ReplaySettings settings = ScriptedMovie::make_settings_for({4990, {}});
  TrackingSetup setup = movie.make_setup();
  setup.follow = false;
  expect_right_beads(movie, movie.track(settings, setup));
  EXPECT_EQ(movie.reads, 10);
}

TEST(WarmUp, TheProgressCallbackCancelsIt) {
  ScriptedMovie movie(1'000'000'000'000, 1, [](double /*frame*/, Beads& /*beads*/) {});
  ReplaySettings settings = ScriptedMovie::make_settings_for({999'999'999'999, {}});
  settings.progress = [&](std::uint64_t done, std::uint64_t /*total*/) {
    if (done == 0 && movie.reads > 100) {
      throw Error("cancelled");
    }
  };
  EXPECT_THAT([&] { movie.track(settings, movie.make_setup()); }, ThrowsMessage<Error>(HasSubstr("cancelled")));
}

}  // namespace
}  // namespace beadtrack
