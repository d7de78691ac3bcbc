#include "engine/replay.h"

#include <gmock/gmock.h>

#include <limits>
#include <set>
#include <utility>

#include "devices/bead_simulator.h"

namespace beadtrack {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr int roi_px = 40;
constexpr std::uint64_t never = std::numeric_limits<std::uint64_t>::max();

/// Two beads that drift to the right.
class DriftingBeads : public FrameSource {
 public:
  DriftingBeads(std::uint64_t frames, double drift_px_per_frame, int width = 128, int height = 96)
      : FrameSource("drift"), simulator_({.width = width, .height = height}), drift_px_per_frame_(drift_px_per_frame) {
    describe(simulator_.format(), frames);
  }

  [[nodiscard]] std::vector<SimulatedBead> get_truth(std::uint64_t frame) const {
    // The sine makes each frame unlike its neighbours, so that one mistaken for another shows.
    const double x_px = 26 + frame * drift_px_per_frame_ + std::sin(frame) + get_jump_px(frame);
    return {{.x_px = x_px, .y_px = 24.3, .z_um = 3}, {.x_px = x_px + 3, .y_px = 71.6, .z_um = 3}};
  }
  [[nodiscard]] std::optional<double> get_time_s(std::uint64_t index) const override {
    return stamped ? std::optional(0.25 * index) : std::nullopt;
  }

  [[nodiscard]] double get_jump_px(std::uint64_t frame) const { return frame >= jump_frame ? 30 : 0; }

  std::uint64_t jump_frame = never;
  bool stamped = false;
  std::uint64_t unreadable_frame = never;
  std::set<const std::byte*> destinations;

 private:
  void read_frame(std::uint64_t index, std::byte* destination) override {
    if (index == unreadable_frame) {
      throw Error("frame {} is torn", index);
    }
    destinations.insert(destination);
    simulator_.render_into(get_truth(index), index, destination);
  }

  BeadSimulator simulator_;
  double drift_px_per_frame_;
};

class MemorySink : public RecordSink {
 public:
  void append(const Record& record) override {
    if (full) {
      throw Error("the disk is full");
    }
    const auto& frame = std::get<FrameRecord>(record);
    results.insert(results.end(), frame.results.begin(), frame.results.end());
  }

  std::vector<Result> results;
  bool full = false;
};

class Replaying : public testing::Test {
 protected:
  std::vector<Result> run(DriftingBeads& source, int threads = 2) {
    TrackerSettings tracker_settings;
    tracker_settings.roi_px = roi_px;
    tracker_settings.backend = BackendKind::cpu;
    tracker_settings.threads = threads;
    const auto start = source.get_truth(settings_.frames.first);
    setup_.beads = {{5, start[0].x_px, start[0].y_px}, {2, start[1].x_px, start[1].y_px}};
    summary_ = Replay(source, tracker_settings, setup_, settings_).run(sink_);
    return std::exchange(sink_.results, {});
  }

  void expect_truth(const DriftingBeads& source, const std::vector<Result>& results) const {
    ASSERT_EQ(results.size(), 2 * settings_.frames.count_frames_in(source));
    for (std::size_t i = 0; i < results.size(); ++i) {
      const std::uint64_t frame = settings_.frames.first + i / 2;
      ASSERT_EQ(results[i].frame, frame);
      ASSERT_EQ(results[i].bead, i % 2 == 0 ? 5 : 2);
      ASSERT_EQ(results[i].status, Status::ok) << "frame " << frame;
      // Several times the noise, and a tenth of the usual step between frames.
      ASSERT_NEAR(results[i].x_px, source.get_truth(frame)[i % 2].x_px, 0.1) << "frame " << frame;
    }
  }

  TrackingSetup setup_;
  ReplaySettings settings_;
  MemorySink sink_;
  ReplaySummary summary_;
};

TEST_F(Replaying, FollowsBeadsOutOfTheirFirstRegions) {
  DriftingBeads source(400, 0.15);
  expect_truth(source, run(source));
  EXPECT_EQ(summary_.frames, 400);
  EXPECT_EQ(summary_.results_by_status[static_cast<int>(Status::ok)], 800);
}

TEST_F(Replaying, AnAlignmentStageCarriesTheRegionsThroughAJumpWithNoFrameLost) {
  struct Oracle : FrameAlignmentStage {
    explicit Oracle(const DriftingBeads& beads) : source(beads) {}
    FrameShift measure(const ImageView& /*frame*/) override { return {source.get_jump_px(frames++), 0}; }

    const DriftingBeads& source;
    std::uint64_t frames = 0;
  };
  DriftingBeads source(60, 0.15);
  source.jump_frame = 20;
  setup_.stages.alignment = std::make_shared<Oracle>(source);
  expect_truth(source, run(source));
}

TEST_F(Replaying, FixedRegionsLoseThoseBeads) {
  DriftingBeads source(400, 0.15);
  setup_.follow = false;
  const std::vector<Result> results = run(source);
  EXPECT_EQ(results.front().status, Status::ok);
  EXPECT_NE(results.back().status, Status::ok);
}

TEST_F(Replaying, FramesLargerThanABatchKeepTheirOrder) {
  DriftingBeads source(20, 0, 1024, 600);
  expect_truth(source, run(source));
}

TEST_F(Replaying, ReusesItsBuffersWithoutMixingFramesUp) {
  DriftingBeads short_source(500, 0);
  DriftingBeads long_source(5000, 0);
  setup_.follow = false;
  run(short_source);
  expect_truth(long_source, run(long_source));
  EXPECT_EQ(long_source.destinations.size(), short_source.destinations.size());
}

TEST_F(Replaying, ResultsDoNotDependOnTheThreads) {
  DriftingBeads source(200, 0.3);
  const std::vector<Result> one = run(source, 1);
  const std::vector<Result> five = run(source, 5);
  ASSERT_EQ(one.size(), five.size());
  for (std::size_t i = 0; i < one.size(); ++i) {
    ASSERT_EQ(one[i].x_px, five[i].x_px);
    ASSERT_EQ(one[i].y_px, five[i].y_px);
  }
}

TEST_F(Replaying, ARangeKeepsTheFrameNumbers) {
  DriftingBeads source(100, 0.1);
  for (const FrameRange range : {FrameRange{30, 75}, FrameRange{99, {}}}) {
    settings_.frames = range;
    expect_truth(source, run(source));
  }
  settings_.frames = {30, 101};
  EXPECT_THAT([&] { run(source); }, ThrowsMessage<Error>(HasSubstr("only 100 frames")));
}

TEST_F(Replaying, TimeComesFromTheRateOrElseTheRecording) {
  DriftingBeads source(9, 0);
  EXPECT_TRUE(std::isnan(run(source).back().time_s));
  source.stamped = true;
  EXPECT_EQ(run(source).back().time_s, 2);
  settings_.frame_rate_hz = 16;
  EXPECT_EQ(run(source).back().time_s, 0.5);
}

TEST_F(Replaying, AReadErrorReachesTheCaller) {
  DriftingBeads source(300, 0);
  source.unreadable_frame = 170;
  EXPECT_THAT([&] { run(source); }, ThrowsMessage<Error>(HasSubstr("frame 170 is torn")));
}

TEST_F(Replaying, AWriteErrorReachesTheCaller) {
  DriftingBeads source(10, 0);
  sink_.full = true;
  EXPECT_THAT([&] { run(source); }, ThrowsMessage<Error>(HasSubstr("the disk is full")));
}

TEST_F(Replaying, TheProgressCallbackCancels) {
  DriftingBeads source(1'000'000'000, 0);
  settings_.progress = [](std::uint64_t done, std::uint64_t /*total*/) {
    if (done >= 3) {
      throw Error("cancelled");
    }
  };
  EXPECT_THAT([&] { run(source); }, ThrowsMessage<Error>(HasSubstr("cancelled")));
}

}  // namespace
}  // namespace beadtrack
