#include "engine/merge.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "engine/track_to_file.h"
#include "io/table_file.h"
#include "io/trace_source.h"
#include "tests/engine/replay/scripted_movie.h"

namespace beadtrack {
namespace {

namespace fs = std::filesystem;

class Merge : public testing::Test {
 protected:
  Merge() { fs::create_directory(directory_); }
  ~Merge() override { fs::remove_all(directory_); }

  fs::path track(ScriptedMovie& movie, const ReplaySettings& settings, std::string_view extension = ".h5") {
    fs::path path = directory_ / fmt::format("part{}{}", parts_made_++, extension);
    track_to_file(movie, tracker_, setup_, settings, {path, IfExists::refuse}, {});
    return path;
  }
  fs::path track(std::uint64_t first, std::uint64_t end) {
    return track(movie_, ScriptedMovie::make_settings_for({first, end}));
  }

  MergeSummary merge(const std::vector<fs::path>& parts, const MergeSettings& settings = {}) const {
    return merge_traces(parts, {output_, IfExists::overwrite}, settings);
  }
  void expect_refusal(const std::vector<fs::path>& parts, const std::string& words) const {
    EXPECT_THAT([&] { merge(parts); }, testing::ThrowsMessage<Error>(testing::HasSubstr(words)));
    EXPECT_FALSE(fs::exists(output_));
  }
  [[nodiscard]] std::vector<Result> read_merged() const {
    std::vector<Result> results;
    for (const FrameRecord& record : open_traces(output_)->read(0, 10'000)) {
      results.insert(results.end(), record.results.begin(), record.results.end());
    }
    return results;
  }

  fs::path directory_ = fs::temp_directory_path() / fmt::format("beadtrack-merge-{:08x}", std::random_device{}());
  fs::path output_ = directory_ / "merged.h5";
  ScriptedMovie movie_{60, 1, [](double frame, ScriptedMovie::Beads& beads) { move_all(beads, frame, 0); }};
  TrackerSettings tracker_ = ScriptedMovie::get_tracker_settings();
  TrackingSetup setup_ = movie_.make_setup();
  int parts_made_ = 0;
};

TEST_F(Merge, PartsInAnyOrderGiveOneRun) {
  const MergeSummary summary = merge({track(41, 60), track(0, 1), track(1, 41)});
  EXPECT_EQ(summary.end, 60);
  EXPECT_EQ(summary.inexact_regions, 0);
  const std::vector<Result> whole = movie_.track({});
  ASSERT_EQ(read_merged().size(), whole.size());
  EXPECT_EQ(count_differences(whole, read_merged()), 0);
  EXPECT_EQ(read_lookup_tables(output_).beads[0].coefficients, ScriptedMovie::get_tables().beads[0].coefficients);
}

TEST_F(Merge, MergedFilesMergeAgain) {
  merge({track(20, 30), track(30, 50)}, {.partial = true});
  fs::rename(output_, directory_ / "middle.h5");
  merge({track(0, 20), directory_ / "middle.h5", track(50, 60)});
  EXPECT_EQ(read_merged().size(), 4 * 60);
  EXPECT_EQ(count_differences(movie_.track({}), read_merged()), 0);
}

TEST_F(Merge, RefusesGapsAndOverlaps) {
  const fs::path start = track(0, 20);
  const fs::path finish = track(30, 60);
  expect_refusal({start, finish}, "frames 20:30 are missing");
  expect_refusal({start}, "frames 20:60 are missing");
  expect_refusal({finish}, "frames 0:30 are missing");
  expect_refusal({start, track(19, 30), finish}, "overlap");
  expect_refusal({start, start, track(20, 30), finish}, "overlap");
  expect_refusal({}, "no parts");
}

TEST_F(Merge, RefusesPartsThatWereMadeOtherwise) {
  const fs::path start = track(0, 20);
  const auto expect_other = [&](const std::string& words) {
    expect_refusal({start, track(20, 60)}, words);
    tracker_ = ScriptedMovie::get_tracker_settings();
    setup_ = movie_.make_setup();
  };
  tracker_.method = Method::qi;
  expect_other("'method: qi'");
  setup_.beads[3].x_px += 0.25;
  expect_other("'beads: 4, checksum");
  setup_.radial_weights = {1, 0.5F};
  expect_other("'radial weights: checksum");
  LookupTables tables = ScriptedMovie::get_tables();
  tables.beads[0].coefficients[40] += 1;
  setup_.tables = std::make_shared<LookupTables>(tables);
  expect_other("'lookup tables: checksum");

  ReplaySettings settings = ScriptedMovie::make_settings_for({20, 60});
  ScriptedMovie other(60, 1, [](double /*frame*/, ScriptedMovie::Beads& /*beads*/) {}, 2);
  expect_refusal({start, track(other, settings)}, "'first frame: checksum");
  expect_refusal({start, track(movie_, settings, ".csv")}, "track the parts to .h5");
  settings.frame_rate_hz = 50;
  expect_refusal({start, track(movie_, settings)}, "'fps: 50'");
  const ImageFormat format = movie_.format();
  setup_.calibration.calibration = std::make_shared<PixelCalibration>(
      format.width, format.height, std::vector<float>(format.pixel_count(), 1), std::vector<float>());
  expect_other("'calibration: checksum");
}

TEST_F(Merge, RefusesAFileOfAnotherKind) {
  write_lookup_tables({directory_ / "lut.h5", IfExists::refuse}, ScriptedMovie::get_tables());
  expect_refusal({directory_ / "lut.h5"}, "holds no range");
  expect_refusal({directory_ / "absent.h5"}, "absent.h5");
}

TEST_F(Merge, NoticesAPartThatFollowedTheWrongBead) {
  // Two beads swap positions between two frames of the time-lapse.
  ScriptedMovie movie(1600, 0.5, [](double frame, ScriptedMovie::Beads& beads) {
    const double angle = std::numbers::pi * std::clamp((frame - 650) / 100, 0.0, 1.0);
    const double half_x_px = (beads[3].x_px - beads[2].x_px) / 2;
    const double half_y_px = (beads[3].y_px - beads[2].y_px) / 2;
    const double step_x_px = half_x_px * (std::cos(angle) - 1) - half_y_px * std::sin(angle);
    const double step_y_px = half_y_px * (std::cos(angle) - 1) + half_x_px * std::sin(angle);
    beads[3].x_px += step_x_px;
    beads[3].y_px += step_y_px;
    beads[2].x_px -= step_x_px;
    beads[2].y_px -= step_y_px;
    beads[0].contrast = beads[1].contrast = frame > 600 && frame < 800 ? 0 : 1;
  });
  setup_.beads = movie.get_listed_beads();
  const fs::path start = track(movie, ScriptedMovie::make_settings_for({0, 1550}));
  ReplaySettings settings = ScriptedMovie::make_settings_for({1550, {}});
  const fs::path diverged = track(movie, settings);
  expect_refusal({start, diverged}, "bead 2 is near (9");

  EXPECT_THAT(merge({start, diverged}, {.drop_disputed = true}).dropped_beads, testing::ElementsAre(2, 3));
  for (const Result& result : read_merged()) {
    if (result.frame > 1500) {
      ASSERT_EQ(std::isnan(result.x_px), result.bead >= 2 && result.frame >= 1550);
    }
  }

  settings.run_up_frames = 1550;
  merge({start, track(movie, settings)});
  EXPECT_EQ(count_differences(movie.track({}), read_merged()), 0);
}

TEST_F(Merge, ShiftsHaveNoStepAtTheSeams) {
  struct Meter : FrameAlignmentStage {
    explicit Meter(double error_px) : shift{error_px, -error_px} {}
    FrameShift measure(const ImageView& /*frame*/) override { return shift = {shift.x_px + 1, shift.y_px}; }

    FrameShift shift;
  };
  std::vector<fs::path> parts;
  for (const std::uint64_t first : {0, 20, 40}) {
    const ReplaySettings settings = ScriptedMovie::make_settings_for({first, first + 20});
    setup_.stages.alignment = std::make_shared<Meter>(first / 64.0);
    parts.push_back(track(movie_, settings));
  }
  merge(parts);
  const std::vector<FrameRecord> records = open_traces(output_)->read(0, 60);
  ASSERT_EQ(records.size(), 60);
  for (const FrameRecord& record : records) {
    EXPECT_EQ(record.info.shift.x_px, record.info.number + 1);
    EXPECT_EQ(record.info.shift.y_px, 0);
  }
}

TEST_F(Merge, PartsCoverTheRangeEvenly) {
  for (const std::int64_t parts : {1, 7, 50}) {
    std::uint64_t next = 10;
    for (std::int64_t index = 0; index < parts; ++index) {
      const FrameRange part = get_part_range(movie_, {10, {}}, index, parts);
      EXPECT_EQ(part.first, next);
      EXPECT_NEAR(part.count_frames_in(movie_), 50.0 / parts, 0.99);
      next = *part.end;
    }
    EXPECT_EQ(next, 60);
  }
  EXPECT_THROW(get_part_range(movie_, {}, 7, 7), Error);
  EXPECT_THROW(get_part_range(movie_, {}, 0, 61), Error);
}

}  // namespace
}  // namespace beadtrack
