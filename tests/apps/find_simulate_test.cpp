#include <gmock/gmock.h>

#include "tests/apps/program.h"

namespace beadtrack {
namespace {

using testing::HasSubstr;

class FindAndSimulate : public ProgramTest {};

TEST_F(FindAndSimulate, FoundBeadsAreTrackedAtTheBoundThroughAFlow) {
  run("simulate -o . --beads 2 --frames 200 --drift-x 1 --bits 12");
  EXPECT_THAT(run("find stack.tif --roi 64 -o found.csv --picture found.png"), HasSubstr("2 beads"));
  EXPECT_EQ(read("found.png").substr(1, 3), "PNG");
  run("lut stack.tif --z stack_z.csv --beads found.csv --roi 64 -o lut.h5");
  run("track movie.tif --lut lut.h5 -o traces.csv");

  const std::vector<CsvRow> truth = read_csv("truth.csv");
  const std::vector<CsvRow> traces = read_csv("traces.csv");
  ASSERT_EQ(traces.size(), 400);
  // The finder orders the beads by quality, the truth from left to right.
  const std::size_t swapped = traces[0].get_number("x_px") > traces[1].get_number("x_px") ? 1 : 0;
  for (const std::string column : {"x_px", "y_px", "z_um"}) {
    double squares = 0;
    for (std::size_t row = 0; row < traces.size(); ++row) {
      const CsvRow& expected = truth[row ^ swapped];
      const double error =
          (traces[row].get_number(column) - expected.get_number(column)) / expected.get_number("bound_" + column);
      squares += error * error;
    }
    // The table's own noise adds a few percent, and 400 rows scatter by 3.5%.
    EXPECT_NEAR(std::sqrt(squares / 400), 1.05, 0.15) << column;
  }
}

TEST_F(FindAndSimulate, RawFramesAreReadAsTheSummarySays) {
  const std::string options = "simulate --beads 1 --frames 3 --planes 2 --bits 32 --raw --flat-frames 1 -o ";
  EXPECT_THAT(run(options + "first"), HasSubstr("--raw 96x96:f32"));
  run(options + "second");
  EXPECT_TRUE(read("first/movie.raw") == read("second/movie.raw"));
  EXPECT_THAT(run("find first/movie.raw --raw 96x96:f32 --frames 2: --roi 64 -o one.csv"), HasSubstr("1 bead"));
  EXPECT_THAT(run("find first/flat.raw --raw 96x96:f32 --roi 64 -o none.csv"), HasSubstr("0 beads"));
  EXPECT_TRUE(read_csv("none.csv").empty());
}

TEST_F(FindAndSimulate, FailuresNameTheCauseAndChangeNothing) {
  run("simulate -o . --beads 1 --frames 1 --planes 2");
  expect_failure("simulate -o .", {"stack.tif", "--overwrite"});
  expect_failure("simulate -o new --bits 7", {"bits is 7"});
  expect_failure("simulate -o new --width 50", {"width"});
  expect_failure("simulate -o beads.csv/new", {"beads.csv/new", "directory"});
  expect_failure("find movie.tif --roi 64 -o beads.csv", {"beads.csv", "--overwrite"});
  expect_failure("find movie.tif --roi 64 -o new.csv --example 300,2", {"movie.tif", "no bead at (300, 2)"});
  expect_failure("find movie.tif --roi 64 -o new.csv --picture new.jpg", {"--picture", ".png"});
}

}  // namespace
}  // namespace beadtrack
