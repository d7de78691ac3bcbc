#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/analysis/rig_traces.h"
#include "tests/apps/program.h"

namespace beadtrack {
namespace {

using ForceCommandTest = ProgramTest;

TEST_F(ForceCommandTest, MeasuresAProtocolOnTheSimulatedRig) {
  write("pull.txt", "section surface\nmove magnet 15\nwait 4\nsection pull\nmove magnet 3.5\nwait 20\n");
  run("acquire --camera sim:beads=4,references=1,paced=0,spacing_px=64 --roi 48 --references 0 --protocol pull.txt "
      "-o run.h5 -q");
  run("force run.h5 -o forces.csv");
  const std::vector<CsvRow> rows = read_csv("forces.csv");
  ASSERT_EQ(rows.size(), 8U);
  EXPECT_EQ(rows[1].at("status"), "stuck");
  const double true_pn = 40 * std::exp(-3.5 / 1.5);
  for (const int row : {3, 5, 7}) {
    EXPECT_NEAR(rows[row].get_number("spectrum_pn"), true_pn, 3.5 * rows[row].get_number("spectrum_error_pn"));
    EXPECT_LT(rows[row].get_number("spectrum_error_pn"), 0.05 * true_pn);
    EXPECT_GT(rows[row].get_number("uncorrected_pn"), 1.3 * true_pn);
  }
}

TEST_F(ForceCommandTest, MeasuresAPlainTableAndDrawsIt) {
  std::string table;
  for (const FrameRecord& frame : RigTraces(1, {{2, 8000}}).frames) {
    table += fmt::format("{}", frame.info.magnet_height_mm);
    for (const Result& result : frame.results) {
      table += fmt::format("\t{:.4f}\t{:.4f}\t{:.4f}", result.x_px, result.y_px, result.z_um);
    }
    table += '\n';
  }
  write("traces.txt", table);
  const std::string command =
      "force traces.txt --columns magnet,x,y,z --xy-unit px --z-unit um --fps 200 -o forces.csv";
  expect_failure(command, {"traces.txt", "--nm-per-px", "--exposure-s", "--surface-magnet-mm"});
  const std::string known = command + " --nm-per-px 100 --exposure-s 0.004 --references 0,1 --plots plots";
  expect_failure(known + " --surface-magnet-mm 14", {"14 mm"});
  expect_failure(known + " --surface-z-um 0 --beads 9", {"no bead 9"});
  EXPECT_THAT(run(known + " --surface-magnet-mm 15"), testing::HasSubstr("Beads with a force: 1 of 1."));
  EXPECT_NEAR(read_csv("forces.csv").at(1).get_number("allan_pn"), 2, 0.2);
  EXPECT_THAT(read("plots/bead_2.svg"), testing::HasSubstr("Allan deviation (nm)"));
  expect_failure(known + " --surface-magnet-mm 15", {"forces.csv", "--overwrite"});
}

}  // namespace
}  // namespace beadtrack
