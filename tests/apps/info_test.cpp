#include <gmock/gmock.h>

#include <limits>

#include "io/frame_writer.h"
#include "tests/apps/experiment.h"

namespace beadtrack {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

using Info = ProgramTest;
using InfoOnExperiment = Experiment;

template <class Pixel>
std::string get_bytes_of(const std::vector<Pixel>& pixels) {
  return {reinterpret_cast<const char*>(pixels.data()), pixels.size() * sizeof(Pixel)};
}

TEST_F(Info, SumsTheChosenFramesExactly) {
  write("f.raw", "head" + get_bytes_of<std::uint16_t>({1, 2, 3, 4}) + "head" +
                     get_bytes_of<std::uint16_t>({65535, 65535, 0, 6}));
  EXPECT_EQ(run("info f.raw --raw 2x2:u16:4 --json"), R"({"frames": 2, "width": 2, "height": 2, "dtype": "uint16"})"
                                                      "\n");
  EXPECT_THAT(run("info f.raw --raw 2x2:u16:4 --json --stats"),
              AllOf(HasSubstr(R"("sum": 131086,)"), HasSubstr(R"("min": 0, "max": 65535})")));
  EXPECT_THAT(run("info f.raw --raw 2x2:u16:4 --stats --frames :1"),
              AllOf(HasSubstr("1 frame of 2x2 px"), HasSubstr("mean 2.5, sum 10")));
}

TEST_F(Info, LeavesPixelsThatAreNotFiniteOut) {
  const float nan = std::numeric_limits<float>::quiet_NaN();
  write("f.raw", get_bytes_of<float>({-1.5, nan, nan, nan}));
  EXPECT_THAT(run("info f.raw --raw 2x1:f32 --json --stats"), HasSubstr(R"("sum": -1.5, "mean": -1.5)"));
  EXPECT_THAT(run("info f.raw --raw 2x1:f32 --json --stats --frames 1:"), HasSubstr(R"("mean": null, "min": null)"));
}

TEST_F(Info, SumsColourOverItsChannelsButGreyOnce) {
  write_rgb_png({get_path("colour.png"), IfExists::refuse}, 2, 1, std::vector<std::uint8_t>{7, 7, 7, 10, 20, 62});
  write_rgb_png({get_path("grey.png"), IfExists::refuse}, 2, 1, std::vector<std::uint8_t>{7, 7, 7, 10, 10, 10});
  EXPECT_THAT(run("info colour.png --json --stats"), HasSubstr(R"("uint8", "channels": 3, "sum": 113,)"));
  EXPECT_THAT(run("info grey.png --json --stats"), HasSubstr(R"("uint8", "sum": 17, "mean": 8.5,)"));
  expect_failure("info grey.png --channel 1", {"grey.png", "no channel 1"});
}

TEST_F(InfoOnExperiment, ACutRecordingIsReadAndReported) {
  write("cut.tif", read("movie.tif").substr(0, 192 * 64 * 21 / 2));
  const Outcome outcome = finish(start("info cut.tif --json"));
  EXPECT_EQ(outcome.exit_code, 0);
  EXPECT_THAT(outcome.out, AllOf(HasSubstr(R"("frames": 10,)"), HasSubstr(R"("truncated": true)")));
  EXPECT_EQ(outcome.err, "beadtrack: cut.tif: the recording is truncated; it has 10 whole frames\n");
}

TEST_F(InfoOnExperiment, AStackWithItsOwnZNeedsNoList) {
  const auto writer =
      make_frame_writer({get_path("own.tif"), IfExists::refuse}, simulator_.format(), 51, {0.1, 0.1, 0.1, true});
  for (int plane = 0; plane <= 50; ++plane) {
    writer->write(simulator_.render(get_beads_at(std::max(0.1 * plane, 1.0)), 1000 + plane).view());
  }
  writer->close();
  EXPECT_THAT(run("info own.tif"), HasSubstr("a pixel is 0.1 x 0.1 um\nz from 0 to 5 um\n"));
  EXPECT_THAT(run("lut own.tif --frames 20: --beads beads.csv --roi 48 -o lut.h5"), HasSubstr("own, from 2 to 5 um"));
  run("track movie.tif --lut lut.h5 -o traces.csv");
  EXPECT_LT(get_errors("traces.csv").z_um, 0.05);  // half a plane
}

TEST_F(Info, HelpListsTheCommandsAndTheirOptions) {
  EXPECT_THAT(run("--help"), AllOf(HasSubstr("info"), HasSubstr("lut"), HasSubstr("track")));
  EXPECT_THAT(run("track --help"), AllOf(HasSubstr("--lut FILE"), HasSubstr("qi-align"), HasSubstr("[fit]")));
  EXPECT_THAT(run("--version"), ContainsRegex("^beadtrack [0-9]+\\.[0-9]+\\.[0-9]+"));
}

TEST_F(InfoOnExperiment, DescribesFramesAndTables) {
  EXPECT_EQ(run("info stack.tif"), "stack.tif: 60 frames of 192x64 px, uint8\n");
  run(std::string(lut_command) + " -o lut.h5");
  EXPECT_THAT(run("info lut.h5"), AllOf(HasSubstr("48 px"), ContainsRegex("2 +160.0 +33.0 +[12]\\.[0-9]+ to [45]\\.")));
  EXPECT_THAT(run("info lut.h5 --bead 1"), AllOf(ContainsRegex("\n +z \\(um\\)"), Not(HasSubstr("160.0"))));
  EXPECT_THAT(run("info lut.h5 --json"), AllOf(HasSubstr(R"("roi_px": 48)"), HasSubstr(R"("along_z": [{"z_um": )")));
  expect_failure("info lut.h5 --bead 8", {"--bead", "no bead 8"});
}

}  // namespace
}  // namespace beadtrack
