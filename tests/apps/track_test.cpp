#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cmath>

#include "io/frame_writer.h"
#include "tests/apps/experiment.h"

namespace beadtrack {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class Track : public Experiment {
 protected:
  using Experiment::Experiment;
  std::string make_tables(const std::string& more = "") { return run(lut_command + more + " -o lut.h5 --overwrite"); }
  /// Returns the traces' text.
  std::string track(const std::string& more = "") {
    run("track movie.tif --lut lut.h5 -o t.csv --overwrite" + more);
    return read("t.csv");
  }
};

TEST_F(Track, RecoversTheTruthAndSaysWhatItDid) {
  EXPECT_THAT(make_tables(), AllOf(HasSubstr("usable z"), HasSubstr("3 of 3 beads"), HasSubstr("60 frames")));
  EXPECT_THAT(run("track movie.tif --lut lut.h5 -o t.csv"),
              AllOf(HasSubstr("3 beads in 40 frames"), testing::ContainsRegex("ok +120 +100.00%")));
  const std::vector<CsvRow> rows = read_csv("t.csv");
  ASSERT_EQ(rows.size(), 3 * movie_frames);
  for (int i = 0; i < std::ssize(rows); ++i) {
    EXPECT_EQ(rows[i].at("frame"), std::to_string(i / 3));
    EXPECT_EQ(rows[i].at("bead"), std::to_string(i % 3));
    EXPECT_TRUE(std::isnan(rows[i].get_number("time_s")));
    EXPECT_GT(rows[i].get_number("sigma_z_um"), 0);
  }
  expect_precise("t.csv");
}

TEST_F(Track, BackendsAndThreadsAgree) {
  make_tables();
  EXPECT_EQ(track(" --backend cpu --threads 1"), track(" --backend cpu --threads 3"));
  track(" --backend reference");
  expect_precise("t.csv");
}

TEST_F(Track, EveryRingMethodFindsTheBeads) {
  make_tables();
  const std::string fit = track();
  for (const std::string method : {"qi", "qi-align", "xcor"}) {
    EXPECT_NE(track(" --method " + method), fit);
    // Loose: tests/tracking holds each method to its own limit.
    const Errors errors = get_errors("t.csv");
    EXPECT_LT(errors.xy_px, 0.1) << method;
    EXPECT_LT(errors.z_um, 0.05) << method;
  }
}

TEST_F(Track, EachMethodOptionTakesEffect) {
  make_tables();
  write("weights.txt", "0\n1\n1\n0.2\n0\n");
  const std::vector<std::array<std::string, 2>> cases{{"qi", "--qi-iterations 1"},
                                                      {"qi", "--no-z-bias-correction"},
                                                      {"xcor", "--xcor-band-px 8"},
                                                      {"com", "--com-threshold 2"},
                                                      {"gauss", "--gauss-sigma-px 3"},
                                                      {"fit", "--saturation-level 120"},
                                                      {"fit", "--radial-weights weights.txt"},
                                                      {"qi", "--radial-weights weights.txt"}};
  for (const auto& [method, option] : cases) {
    EXPECT_NE(track(" --method " + method), track(fmt::format(" --method {} {}", method, option))) << option;
  }
}

TEST_F(Track, ZStepsMatchAZListAndTheScaleIsAppliedOnce) {
  run("lut stack.tif --z-start 2 --z-step 0.1 --frames-per-plane 2 --z-scale 0.88 --beads beads.csv --roi 48 -o "
      "lut.h5");
  track();
  expect_precise("t.csv", 0.88);
}

TEST_F(Track, AZListIsCutToTheChosenFrames) {
  EXPECT_THAT(make_tables(" --frames 4:58"), HasSubstr("54 frames"));
  track();
  expect_precise("t.csv");
}

TEST_F(Track, AFrameRangeKeepsNumbersAndTimes) {
  make_tables();
  track(" --frames 10:20 --fps 50");
  const std::vector<CsvRow> rows = read_csv("t.csv");
  ASSERT_EQ(rows.size(), 30);
  EXPECT_EQ(rows.front().get_number("frame"), 10);
  EXPECT_DOUBLE_EQ(rows.back().get_number("time_s"), 0.38);
  expect_precise("t.csv");
}

TEST_F(Track, ReadsRawFrames) {
  make_tables();
  record("movie.raw", movie_frames, [&](int frame) { return get_movie_truth(frame); });
  run("track movie.raw --raw 192x64:u8 --lut lut.h5 -o t.csv");
  expect_precise("t.csv");
}

TEST_F(Track, WithoutTablesGivesXAndY) {
  EXPECT_EQ(run("track movie.tif --beads beads.csv --roi 48 -o t.csv --quiet"), "");
  const Errors errors = get_errors("t.csv");
  EXPECT_LT(errors.xy_px, 0.1);
  EXPECT_TRUE(std::isnan(errors.z_um));
}

TEST_F(Track, BeadsKeepTheirTablesAndIdsWhenOneIsDeleted) {
  make_tables();
  write("two.csv", "x_px,y_px\n161,32\n97,30\n");
  track(" --beads two.csv");
  const std::vector<CsvRow> rows = read_csv("t.csv");
  EXPECT_EQ(rows.at(0).at("bead"), "2");
  EXPECT_EQ(rows.at(1).at("bead"), "1");
  expect_precise("t.csv");
}

TEST_F(Track, OneBeadsTableServesAnother) {
  write("first.csv", "x_px,y_px\n32,32\n");
  write("alike.csv", "bead,x_px,y_px\n0,32,32\n2,160,33\n");
  run("lut stack.tif --z z.csv --beads first.csv --roi 48 -o lut.h5");
  track(" --beads alike.csv");
  expect_precise("t.csv");
}

TEST_F(Track, ABeadWithoutATableDoesNotFailTheRest) {
  record("stack.tif", stack_frames, [&](int frame) {
    const int plane = frame / 2;
    std::vector<SimulatedBead> beads = get_beads_at(2 + 0.1 * plane);
    beads.pop_back();
    return beads;
  });
  EXPECT_THAT(make_tables(), AllOf(HasSubstr("no table: "), HasSubstr("2 of 3 beads")));
  track();
  EXPECT_EQ(read_csv("t.csv").at(2).at("status"), "no_table");
  expect_failure("track movie.tif --lut lut.h5 --table-of 2 -o u.csv", {"--table-of", "bead 2 has no table"});
  track(" --table-of 0");
  expect_precise("t.csv");
}

TEST_F(Track, Hdf5TracesCarryTheirTables) {
  make_tables();
  run("track movie.tif --lut lut.h5 -o t.h5");
  run("track movie.tif --lut t.h5 -o again.csv");
  EXPECT_EQ(read("again.csv"), track());
}

TEST_F(Track, ASettingsFileServesAllCommandsAndTheCommandLineWins) {
  write("rig.toml",
        "roi = 48\noverwrite = true\nbeads = 'beads.csv'\nfps = 10\n"
        "[lut]\nz = 'z.csv'\noutput = 'lut.h5'\n"
        "[track]\nlut = 'lut.h5'\nmethod = 'qi'\nqi_iterations = 1\nfps = 25.5\n");
  run("lut stack.tif --config rig.toml");
  run("track movie.tif --config rig.toml -o configured.csv");
  EXPECT_EQ(read("configured.csv"), track(" --method qi --qi-iterations 1 --fps 25.5"));
  run("track movie.tif --method fit --config rig.toml -o configured.csv");
  EXPECT_EQ(read("configured.csv"), track(" --fps 25.5"));
  expect_failure("lut stack.tif --config rig.toml --overwrite=false", {"lut.h5", "exists"});
}

class TrackUnevenPixels : public Track {
 protected:
  TrackUnevenPixels() : Track({.bits = 12, .gain_spread = 0.05}) {
    record("flat.tif", 50, [](int) { return std::vector<SimulatedBead>(); });
  }

  void write_image(const std::string& name, const std::vector<float>& pixels) {
    const ImageFormat format{simulator_.format().width, simulator_.format().height, PixelType::f32};
    const auto writer = make_frame_writer({get_path(name), IfExists::refuse}, format, 1);
    writer->write({format, pixels.data()});
    writer->close();
  }
};

TEST_F(TrackUnevenPixels, AFlatFieldRestoresThePrecision) {
  make_tables(" --flat flat.tif");
  track(" --flat flat.tif");
  expect_precise("t.csv");
}

TEST_F(TrackUnevenPixels, OffsetAndGainImagesAreScaledByTheirFactors) {
  SimulatorSettings noiseless = simulator_.get_settings();
  noiseless.sensor.noise = false;
  std::vector<float> gain =
      to_floats(BeadSimulator(noiseless, simulator_.get_rings()).render(std::vector<SimulatedBead>(), 0).view());
  std::vector<float> offset(gain.size());
  for (std::size_t i = 0; i < gain.size(); ++i) {
    gain[i] = 800 / gain[i];
    offset[i] = static_cast<float>(i * i % 401);
  }
  write_image("gain.tif", gain);
  write_image("offset.tif", offset);
  const std::string calibration = " --gain gain.tif --gain-factor 2 --offset offset.tif --offset-factor 0";
  make_tables(calibration);
  const std::string without_offset = track(calibration);
  expect_precise("t.csv");
  const std::string darkened = track(" --gain gain.tif --dark offset.tif");
  EXPECT_NE(darkened, without_offset);
  EXPECT_EQ(darkened, track(" --gain gain.tif --offset offset.tif --offset-factor -1"));
}

TEST_F(TrackUnevenPixels, TheTablesBringTheirCalibration) {
  make_tables(" --flat flat.tif");
  const std::string with_option = track(" --flat flat.tif");
  std::filesystem::remove(get_path("flat.tif"));
  EXPECT_EQ(track(), with_option);
}

TEST_F(Track, TablesOfAnotherPixelSizeOrCropAreRejected) {
  make_tables(" --nm-per-px 110");
  expect_failure("track movie.tif --lut lut.h5 --nm-per-px 104.8 -o t.csv", {"pixel size of 110 nm", "104.8 nm"});
  track(" --nm-per-px 110");
  run("capture --camera file:movie.tif,paced=0 --crop 0,0,190,64 --count 1 -o narrower.tif");
  EXPECT_THAT(run("track narrower.tif --lut lut.h5 -o n.csv"), HasSubstr("100.00%"));
  run("capture --camera file:movie.tif,paced=0 --crop 25,0,167,64 --count 1 -o shifted.tif");
  expect_failure("track shifted.tif --lut lut.h5 -o s.csv", {"192 x 64", "167 x 64", "--beads"});
}

TEST_F(Track, CaptureAveragesTheFirstFramesOfAFile) {
  make_tables();
  run("convert movie.tif --frames 0:2 -o pair.tif");
  run("capture --camera file:pair.tif,paced=0 --count 2 -o of_pair.tif");
  run("capture --camera file:movie.tif,paced=0 --count 2 -o of_movie.tif");
  EXPECT_EQ(read("of_pair.tif"), read("of_movie.tif"));
  expect_failure("capture --camera file:pair.tif,paced=0 --count 3 -o mean.tif", {"only 2 of 3 frames"});
}

TEST_F(Track, AFileMissingFromASeriesIsAMissingFrame) {
  make_tables();
  for (const int frame : {0, 1, 3}) {
    run(fmt::format("convert movie.tif --frames {}:{} -o f{}.png", frame, frame + 1, frame));
  }
  EXPECT_THAT(finish(start("track f*.png --lut lut.h5 --fps 10 -o t.csv")).err, HasSubstr("before f3.png"));
  const std::vector<CsvRow> rows = read_csv("t.csv");
  ASSERT_EQ(rows.size(), 12);
  EXPECT_EQ(rows[6].at("status"), "frame_missing");
  EXPECT_EQ(rows[9].at("status"), "ok");
  EXPECT_EQ(rows[9].get_number("time_s"), 0.3);
}

TEST_F(Track, NoInputIsReplacedHoweverItWasNamed) {
  write("job.toml", "roi = 48\n");
  std::filesystem::rename(get_path("job.toml"), get_path("job.csv"));
  expect_failure("convert mov*.tif -o movie.tif --overwrite", {"also an input"});
  expect_failure("capture --camera file:movie.tif --count 2 -o movie.tif --overwrite", {"also an input"});
  expect_failure("find movie.tif --config job.csv -o job.csv --overwrite", {"also an input"});
}

TEST_F(Track, ConvertRejectsAnOptionForTablesOnTraces) {
  make_tables();
  track();
  expect_failure("convert t.csv --beads 1 -o part.csv", {"--beads is for lookup tables", "--bead ID"});
}

}  // namespace
}  // namespace beadtrack
