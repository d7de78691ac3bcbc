#include "io/interop/motor_script.h"
#include "tests/apps/program.h"
#include "tests/io/traces/traces_test.h"

namespace beadtrack {
namespace {

using Convert = ProgramTest;

std::string make_labview_value(std::string_view name, std::string_view value) {
  return fmt::format("<SGL>\r\n<Name>{}</Name>\r\n<Val>{}</Val>\r\n</SGL>\r\n", name, value);
}

std::string make_beadtracker_xml() {
  return "<Cluster><Name>config</Name><Array><Name>Bead "
         "locations</Name><Dimsize>1</Dimsize><Cluster><Name>Cluster</Name>" +
         make_labview_value("X", "40") + make_labview_value("Y", "41") + "</Cluster></Array>" +
         make_labview_value("ROI", "64") + "<Cluster><Name>Tracking Config</Name>" +
         make_labview_value("ZLUT stepsize (um)", "1,00000E-1") + make_labview_value("Start piezo Z (um)", "3") +
         make_labview_value("Number of steps", "41") + make_labview_value("Pixel size (nm)", "124") +
         make_labview_value("ZLUT Building\r\nimages per frame", "5") + make_labview_value("ZLUT MinRadius", "3") +
         make_labview_value("ZLUT Radial sample density", "2") + make_labview_value("QI Iterations", "7") +
         "</Cluster>" + make_labview_value("Exposure time (us)", "1994") + make_labview_value("Framerate (Hz)", "100") +
         make_labview_value("Experiment Script", "idle 2; section;") + "</Cluster>";
}

TEST(MotorScript, BecomesAProtocol) {
  const Translation protocol = to_protocol(
      "\uFEFF% a remark; move px 1\r\nmove magpos 10 speed 2; wait; section;\r\nidle 1,5; MOVE magpos 3; section ramp "
      "#2; wait;\n"
      "move magrot -20; idle 4; event flush now; section; stop; when 5;");
  EXPECT_EQ(protocol.text,
            "# From a BeadTracker script.\nmove magnet 10 speed 2\nsection 0\nwait 1.5\nsection ramp  2\nmove magnet 3 "
            "speed 2\n"
            "move rotation -20\nwait 4\nnote event flush now\nsection 2\n");
  EXPECT_THAT(protocol.warnings, ElementsAre(HasSubstr("line 4"), HasSubstr("events"), HasSubstr("zeros")));
  EXPECT_THAT(capture_error([] { to_protocol("wait;\nmove camx 3;"); }),
              HasSubstr("line 2: there is no stage for 'camx'"));
  EXPECT_THAT(capture_error([] { to_protocol("when time 5;"); }), HasSubstr("line 1: cannot translate 'when time 5'"));
  EXPECT_THAT(capture_error([] { to_protocol("% nothing"); }), HasSubstr("no steps"));
}

TEST_F(Convert, SettingsAndScriptsRunTheRig) {
  write("config.xml", make_beadtracker_xml());
  run("convert config.xml -o rig.toml");
  EXPECT_THAT(
      read("rig.toml"),
      AllOf(HasSubstr("roi = 64\nnm_per_px = 124\n"), HasSubstr("z_step = 0.1\n"), HasSubstr("qi_iterations = 7\n"),
            HasSubstr("exposure_s = 0.001994\nsweep_um = 4\n"), HasSubstr("frames_per_plane = 5\n")));
  run("convert config.xml -o beads.csv");
  EXPECT_EQ(read("beads.csv"), "bead,x_px,y_px\n0,40,41\n");
  run("convert config.xml --as script -o from_xml.txt");
  EXPECT_THAT(read("from_xml.txt"), testing::EndsWith("wait 2\nsection 0\n"));

  write("run_script.txt", "section low; idle 0.1; move magrot 1; wait; section twisted; idle 0.1;");
  EXPECT_EQ(finish(start("convert run_script.txt -o protocol.txt")).exit_code, 0);
  const Outcome recorded =
      finish(start("acquire --config rig.toml --frames-per-plane 1 --camera sim --protocol protocol.txt -o run.h5"));
  ASSERT_EQ(recorded.exit_code, 0) << recorded.err;
  run("convert run.h5 --config rig.toml --section twisted --unit nm -o twisted.csv");
  const CsvRow last = read_csv("twisted.csv").back();
  EXPECT_TRUE(last.contains("x_nm"));
  EXPECT_EQ(last.at("section"), "\"twisted\"");
  run("convert run.h5 --bead 0 -o part.h5");
  run("convert part.h5 --as tables -o tables.h5");
}

TEST_F(Convert, TablesGoToQtrkAndBackAndTrack) {
  write("config.xml", make_beadtracker_xml());
  run("simulate -o sim --beads 2 --frames 20 --roi 64 --z-start 3 --z-end 7");
  run("lut sim/stack.tif --z sim/stack_z.csv --beads sim/beads.csv --roi 64 -o lut.h5");
  EXPECT_THAT(finish(start("convert lut.h5 --settings config.xml -o t.radialzlut")).err, HasSubstr("41 planes"));
  run("convert sim/beads.csv -o beadlist.txt");
  expect_failure("convert t.radialzlut -o back.h5", {"--z-step", "--roi", "--min-radius", "--settings"});
  expect_failure("convert t.radialzlut --settings config.xml --roi 80 -o back.h5",
                 {"58 radii", "tables of 74", "such as 64 and 3"});
  expect_failure("track sim/movie.tif --lut t.radialzlut -o t.csv", {"t.radialzlut", "beadtrack convert"});
  expect_failure("info t.radialzlut", {"holds tables", "beadtrack convert"});
  run("convert t.radialzlut --settings config.xml --beads beadlist.txt -o back.h5");
  run("track sim/movie.tif --lut back.h5 -o traces.csv");
  const std::vector<CsvRow> truth = read_csv("sim/truth.csv");
  const std::vector<CsvRow> traces = read_csv("traces.csv");
  ASSERT_EQ(traces.size(), 40);
  for (std::size_t i = 0; i < traces.size(); ++i) {
    EXPECT_NEAR(traces[i].get_number("z_um"), truth[i].get_number("z_um"), 6 * truth[i].get_number("bound_z_um"));
  }

  run("convert traces.csv -o traces.h5");
  run("convert traces.h5 -o again.csv");
  EXPECT_EQ(read("again.csv"), read("traces.csv"));
  EXPECT_EQ(run("info traces.csv"), "traces.csv: traces of 2 beads in 20 frames\n");
  EXPECT_EQ(run("info traces.h5 --json"), "{\"beads\": 2, \"frames\": 20}\n");
  run("convert sim/movie.tif --frames 3:5 -o movie.raw");
  run("convert sim/movie.tif --frames 3:5 -o movie.tif");
  run("convert movie.tif -o again.raw");
  EXPECT_EQ(read("again.raw"), read("movie.raw"));
}

TEST_F(Convert, UnnamedUnitsStayUnnamed) {
  write("t.txt", "0\t0.000000\t1.5000000\t2.0000000\t3.0000000\t\n1\t17.240000\t4.0000000\t5.0000000\t6.0000000\t\n");
  EXPECT_THAT(finish(start("convert t.txt -o t.csv")).err, AllOf(HasSubstr("--xy-unit"), HasSubstr("17.24 apart")));
  EXPECT_EQ(read_csv("t.csv").at(1).get_number("time"), 17.24);
  EXPECT_EQ(finish(start("convert t.txt -o t.bin")).exit_code, 0);
  EXPECT_EQ(finish(start("convert t.bin -o u.txt")).exit_code, 0);
  EXPECT_EQ(read("u.txt"), read("t.txt"));
  expect_failure("convert t.txt -o t.h5", {"t.txt", "--xy-unit", "--time-unit"});
  expect_failure("convert t.csv --xy-unit um --time-unit ms -o t.h5", {"--nm-per-px"});
  run("convert t.csv --xy-unit um --time-unit ms --time 0.01: -o nm.csv");
  EXPECT_EQ(read_csv("nm.csv").at(0).get_number("x_nm"), 4000);
  expect_failure("convert t.txt -o t.txt --overwrite", {"also an input"});
  expect_failure("convert t.txt -o t.xlsx", {"t.xlsx", ".csv"});
  expect_failure("convert absent.txt -o u.csv", {"absent.txt"});
}

}  // namespace
}  // namespace beadtrack
