#include <gmock/gmock.h>
#include <sys/resource.h>

#include <chrono>
#include <csignal>
#include <thread>

#include "tests/apps/experiment.h"

namespace beadtrack {
namespace {

using Usage = ProgramTest;

TEST_F(Usage, MistakesOnTheCommandLineAreNamed) {
  expect_failure("", {"command is required"});
  expect_failure("trak movie.tif", {"'trak'", "track"});
  expect_failure("track", {"FRAMES", "required"});
  expect_failure("track m.tif", {"--output", "required"});
  expect_failure("track m.tif n.tif -o t.csv", {"'n.tif'"});
  expect_failure("track m.tif -o t.csv --colour", {"--colour"});
  expect_failure("track m.tif -o t.csv --lut", {"--lut"});
  expect_failure("track m.tif -o t.csv --method best", {"--method", "'best'", "qi-align"});
  expect_failure("track m.tif -o t.csv --roi 6x4", {"--roi", "'6x4'"});
  expect_failure("track m.tif -o t.csv --roi 300", {"--roi", "16 to 256"});
  expect_failure("track m.tif -o t.csv --threads -1", {"--threads"});
  expect_failure("track m.tif -o t.csv --threads 99999999999999999999", {"--threads", "out of range"});
  expect_failure("track m.tif -o t.csv --devices 0,x", {"--devices", "'x'"});
  expect_failure("track m.tif -o t.csv --fps 0", {"--fps"});
  expect_failure("track m.tif -o t.csv --fps nan", {"--fps"});
  expect_failure("track m.tif -o t.csv --frames 5", {"--frames", "A:B"});
  expect_failure("track m.tif -o t.csv --raw 10x10", {"--raw"});
  expect_failure("info m.tif", {"m.tif"});
}

TEST_F(Usage, MistakesInASettingsFileAreNamed) {
  const auto expect_refused = [&](const std::string& text, const std::vector<std::string>& words) {
    write("rig.toml", text);
    expect_failure("track m.tif -o t.csv --config rig.toml", words);
  };
  expect_failure("track m.tif -o t.csv --config none.toml", {"none.toml"});
  expect_refused("roi = 64\nmetod = 'qi'\n", {"rig.toml, line 2", "metod"});
  expect_refused("[lut]\nmethod = 'qi'\n", {"rig.toml, line 2", "method", "'lut'"});
  expect_refused("[tracking]\nroi = 64\n", {"rig.toml, line 1", "tracking"});
  expect_refused("qi_iterations = 50\n", {"rig.toml, line 1", "qi_iterations", "1 to 20"});
  expect_refused("roi = 64.5\n", {"rig.toml, line 1", "roi", "64.5"});
  expect_refused("flat = ''\n", {"rig.toml, line 1", "flat", "empty"});
  expect_refused("quiet = 'yes'\n", {"rig.toml, line 1", "quiet", "true"});
  expect_refused("\nroi = = 3\n", {"rig.toml, line 2"});
}

/// Both outputs exist already, so that any damage to them shows.
class Failure : public Experiment {
 protected:
  Failure() {
    run(std::string(lut_command) + " -o lut.h5");
    write("t.csv", "yesterday's traces");
  }
  void expect_lut_failure(const std::string& arguments, const std::vector<std::string>& words) {
    expect_failure("lut " + arguments + " --roi 48 -o lut.h5 --overwrite", words);
  }
  void expect_track_failure(const std::string& arguments, const std::vector<std::string>& words) {
    expect_failure("track " + arguments + " -o t.csv --overwrite", words);
  }
};

TEST_F(Failure, TruncatedFiles) {
  for (const std::string name : {"stack.tif", "movie.tif", "lut.h5"}) {
    const std::string whole = read(name);
    write("cut_" + name, whole.substr(0, name == "lut.h5" ? whole.size() * 2 / 3 : 5000));  // within the first frame
  }
  expect_failure("info cut_movie.tif --stats", {"cut_movie.tif"});
  expect_lut_failure("cut_stack.tif --z-step 0.05 --beads beads.csv", {"cut_stack.tif"});
  expect_track_failure("cut_movie.tif --lut lut.h5", {"cut_movie.tif"});
  expect_track_failure("movie.tif --lut cut_lut.h5", {"cut_lut.h5"});
}

TEST_F(Failure, FocusThatDoesNotFitTheStack) {
  write("long.csv", read("z.csv") + "5\n");
  expect_lut_failure("stack.tif --beads beads.csv --z long.csv", {"long.csv", "61", "60 frames"});
  expect_lut_failure("stack.tif --beads beads.csv", {"--z"});
  expect_lut_failure("stack.tif --beads beads.csv --z z.csv --z-step 1", {"--z-step"});
  expect_lut_failure("stack.tif --beads beads.csv --z-step 0", {"--z-step", "zero"});
  expect_lut_failure("stack.tif --beads beads.csv --z-step 1 --frames-per-plane 7", {"--frames-per-plane", "60"});
}

TEST_F(Failure, AStackWithoutBeads) {
  record("empty.tif", stack_frames, [](int) { return std::vector<SimulatedBead>(); });
  expect_lut_failure("empty.tif --beads beads.csv --z z.csv", {"empty.tif", "no bead has a table"});
}

TEST_F(Failure, BeadsThatDoNotFit) {
  write("outside.csv", "x_px,y_px\n32,32\n96,31\n192,33\n");
  write("stranger.csv", "x_px,y_px\n64,5\n");
  record("small.raw", 1, [](int) { return std::vector<SimulatedBead>(); });
  expect_lut_failure("stack.tif --z z.csv --beads outside.csv", {"outside.csv", "(192, 33)", "outside the 192x64"});
  expect_track_failure("movie.tif --roi 48 --beads outside.csv", {"outside.csv", "(192, 33)"});
  expect_track_failure("small.raw --raw 64x64:u8 --lut lut.h5", {"lut.h5", "outside the 64x64"});
  expect_track_failure("movie.tif --lut lut.h5 --beads stranger.csv", {"stranger.csv", "lut.h5", "--table-of"});
}

TEST_F(Failure, OptionsThatDoNotFit) {
  write("weights.txt", "0\n0\n");
  write("tiny.raw", std::string(16, 'a'));
  record("flat.tif", 1, [](int) { return std::vector<SimulatedBead>(); });
  expect_track_failure("movie.tif --lut lut.h5 --roi 64", {"lut.h5", "48", "--roi", "64"});
  expect_track_failure("movie.tif --beads beads.csv", {"--lut", "--roi"});
  expect_track_failure("movie.tif --lut movie.tif", {"movie.tif"});
  expect_track_failure("movie.tif --lut lut.h5 --frames 30:41", {"--frames", "only 40"});
  expect_track_failure("movie.tif --lut lut.h5 --frames 7:7", {"--frames", "no frames"});
  expect_track_failure("movie.tif --lut lut.h5 --radial-weights weights.txt", {"weights.txt"});
  expect_track_failure("movie.tif --lut lut.h5 --flat flat.tif --gain flat.tif", {"flat", "gain"});
  expect_track_failure("movie.tif --lut lut.h5 --gain-factor 2", {"gain factor"});
  expect_track_failure("movie.tif --lut lut.h5 --backend cuda --devices 63", {"CUDA"});
  write("corner.csv", "x_px,y_px\n2,2\n");
  expect_track_failure("tiny.raw --raw 4x4:u8 --beads corner.csv --roi 16 --flat flat.tif",
                       {"flat.tif", "192x64", "4x4"});
}

TEST_F(Failure, OutputsThatCannotBeWritten) {
  const std::string track = "track movie.tif --lut lut.h5 -o ";
  std::filesystem::create_directory(get_path("folder.csv"));
  expect_failure(track + "t.csv", {"t.csv", "--overwrite"});
  expect_failure(track + "missing/t.csv", {"missing/t.csv"});
  expect_failure(track + "folder.csv --overwrite", {"folder.csv"});
  expect_failure(track + "t.xlsx", {"t.xlsx", ".csv"});
  expect_failure(track + "./lut.h5 --overwrite", {"lut.h5", "also an input"});
  expect_failure(track + "beads.csv --beads beads.csv --overwrite", {"beads.csv", "also an input"});
  expect_failure(std::string(lut_command) + " -o lut.h5", {"lut.h5", "--overwrite"});
  expect_failure(std::string(lut_command) + " -o movie.tif --overwrite", {"movie.tif", ".h5"});
}

TEST_F(Failure, OutputsThatRunOutOfCapacity) {
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{4096, usual.rlim_max};
  for (const std::string arguments : {"track movie.tif --lut lut.h5 -o t.csv", "track movie.tif --lut lut.h5 -o t.h5",
                                      "lut stack.tif --z z.csv --beads beads.csv --roi 48 -o lut.h5"}) {
    const auto before = get_snapshot();
    setrlimit(RLIMIT_FSIZE, &small);
    const pid_t process = start(arguments + " --overwrite");
    setrlimit(RLIMIT_FSIZE, &usual);
    const Outcome outcome = finish(process);
    EXPECT_EQ(outcome.exit_code, 1) << arguments;
    EXPECT_THAT(outcome.err, testing::MatchesRegex("beadtrack: (t.csv|t.h5|lut.h5): [^\n]+\n"));
    EXPECT_EQ(get_snapshot(), before);
  }
}

TEST_F(Failure, CtrlCLeavesTheOldFileAndNoLitter) {
  // A sparse file, too long to finish before the signal arrives.
  write("long.raw", "");
  std::filesystem::resize_file(get_path("long.raw"), simulator_.format().bytes() * 100'000);
  for (const std::string arguments : {"track long.raw --lut lut.h5 --backend reference -o t.csv",
                                      "lut long.raw --z-step 0.001 --beads beads.csv --roi 48 -o lut.h5"}) {
    const auto before = get_snapshot();
    const auto entries = [&] { return std::distance(std::filesystem::directory_iterator(get_path("")), {}); };
    const pid_t process = start(arguments + " --raw 192x64:u8 --overwrite");
    while (entries() == std::ssize(before) && read("../err").empty()) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    kill(process, SIGINT);
    const Outcome outcome = finish(process);
    EXPECT_EQ(outcome.exit_code, -SIGINT);
    EXPECT_THAT(outcome.err, testing::MatchesRegex("beadtrack: [^\n]*interrupted[^\n]*\n"));
    EXPECT_EQ(get_snapshot(), before);
  }
}

}  // namespace
}  // namespace beadtrack
