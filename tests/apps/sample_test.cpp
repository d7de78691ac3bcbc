#include "tests/apps/program.h"

namespace beadtrack {
namespace {

using Sample = ProgramTest;

TEST_F(Sample, IsTrackedToWithinTheBoundInItsTruthFile) {
  std::filesystem::copy(BEADTRACK_DATA "/two_beads", get_path(""));
  run("lut stack.tif --z stack_z.csv --beads beads.csv --roi 48 -o lut.h5");
  run("track movie.tif --lut lut.h5 -o traces.csv");
  const std::vector<CsvRow> found = read_csv("traces.csv");
  const std::vector<CsvRow> truth = read_csv("truth.csv");
  ASSERT_EQ(found.size(), truth.size());
  for (std::size_t i = 0; i < found.size(); ++i) {
    EXPECT_EQ(found[i].at("status"), "ok");
    for (const std::string axis : {"x_px", "y_px", "z_um"}) {
      // The largest of 180 normal errors is near 3 sigma, and the short stack adds its own noise.
      EXPECT_NEAR(found[i].get_number(axis), truth[i].get_number(axis), 5 * truth[i].get_number("bound_" + axis))
          << axis;
    }
  }
}

}  // namespace
}  // namespace beadtrack
