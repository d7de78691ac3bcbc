#include <gmock/gmock.h>

#include <QLabel>
#include <QLineEdit>
#include <QListWidget>
#include <QPlainTextEdit>
#include <QSlider>

#include "gui/widgets/widgets.h"
#include "io/lists.h"
#include "io/table_file.h"
#include "tests/gui/driver.h"

namespace beadtrack {
namespace {

using GuiFiles = GuiTest;

TEST_F(GuiFiles, ARecordingIsScrubbedPlayedAndTrackedAgain) {
  const std::filesystem::path data = BEADTRACK_DATA "/two_beads";
  run(fmt::format("lut {0}/stack.tif --z {0}/stack_z.csv --beads {0}/beads.csv --roi 64 -o lut.h5", data.string()));
  std::filesystem::copy(data / "truth.csv", get_path("truth.csv"));
  const std::vector<CsvRow> truth = read_csv("truth.csv");
  launch();
  click("step_1");
  settle();

  trigger("open_recording");
  choose_file(data / "movie.tif");
  settle();
  ASSERT_TRUE(get_ui().state.player);
  EXPECT_TRUE(std::isnan(get_ui().state.camera.rate_hz));
  enter("rate", "80");
  settle();
  enter("exposure", "4");
  settle();
  click("step_3");
  choose_file(get_path("lut.h5"));
  settle();
  ASSERT_EQ(view().beads.size(), 2U);

  get_widget<QSlider>("scrub").setValue(20);
  settle();
  EXPECT_NEAR(view().get_bead(1)->table_z_um, truth[2 * 20 + 1].get_number("z_um"), 0.04);
  click("play");
  wait_for("the end", [&] { return get_ui().state.player->get_position().index == truth.size() / 2 - 1; });

  click("step_4");
  settle();
  const auto traces = open_traces(get_ui().state.last_traces.path);
  ASSERT_EQ(2 * traces->get_contents().frames, truth.size());
  EXPECT_EQ(traces->get_contents().description.exposure_s, 0.004);
  run(fmt::format("merge {} -o merged.h5", get_ui().state.last_traces.path.string()));  // which needs /range
  EXPECT_NEAR(traces->read(8, 1).front().info.time_s, 0.1, 1e-9);
  auto expected = truth.begin();
  for (const FrameRecord& frame : traces->read(0, truth.size())) {
    for (const Result& result : frame.results) {
      EXPECT_NEAR(result.z_um, expected++->get_number("z_um"), 0.04);
    }
  }
  click("go_live");
  settle();
  EXPECT_EQ(view().beads.size(), 6U) << "the live beads are back";
  EXPECT_EQ(get_ui().state.camera.rate_hz, 200);
}

TEST_F(GuiFiles, ASavedRigRunsOnTheCommandLine) {
  launch("sim:beads=4,references=2,gain_spread=0.05");
  enter("rate", "125");
  settle();
  select("method", "qi");
  settle();
  enter("roi_px", "56");
  settle();
  click("repair_pixels");
  enter("z_scale", "0.88");
  enter("field_frames", "5");
  for (const char* capture : {"capture_dark", "capture_flat"}) {
    click(capture);
    settle();
  }
  EXPECT_TRUE(view().corrected);
  click("corrected");
  settle();
  EXPECT_FALSE(view().corrected);
  QWidget& weights = get_widget("weights_chart");
  drag(weights, {weights.width() * 0.8, weights.height() * 0.4}, {weights.width() - 2.0, weights.height() - 2.0});

  trigger("save_rig");
  choose_file(get_path("rig.toml"));
  settle();
  const Outcome outcome = finish(start("acquire --config rig.toml --seconds 0.2 -o run.h5"));
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err << read("rig.toml");
  const auto traces = open_traces(get_path("run.h5"));
  const TraceDescription& description = traces->get_contents().description;
  EXPECT_NEAR(traces->get_contents().frames, 25, 5);
  EXPECT_EQ(description.settings.method, Method::qi);
  EXPECT_EQ(description.settings.roi_px, 56);
  EXPECT_THAT(description.calibration, testing::HasSubstr("flat_"));
  EXPECT_EQ(read_lookup_tables(get_path("run.h5")).z_scale, 0.88);

  launch();
  trigger("load_rig");
  choose_file(get_path("rig.toml"));
  settle();
  const RigConfig& config = get_ui().state.config;
  EXPECT_EQ(get_ui().state.camera.rate_hz, 125);
  EXPECT_TRUE(config.tracker.repair_pixels);
  EXPECT_TRUE(view().calibration.calibration);
  ASSERT_FALSE(config.radial_weights.empty());
  EXPECT_EQ(config.radial_weights.front(), 1);
  EXPECT_EQ(config.radial_weights.back(), 0);
}

TEST_F(GuiFiles, ASweepLearnsTheGainMapAndShowsIt) {
  launch("sim:beads=2,references=1,gain_spread=0.02");
  prepare();
  ASSERT_TRUE(view().tables->gain_map);
  trigger("gain_map");
  auto* dialog = window->findChild<QWidget*>("gain_map_window");
  ASSERT_NE(dialog, nullptr);
  EXPECT_TRUE(std::ranges::any_of(dialog->findChildren<QLabel*>(), [](const QLabel* label) {
    return testing::Value(label->text().toStdString(), testing::ContainsRegex("(1\\.[5-9]|2\\.[0-2])% RMS"));
  }));
}

TEST_F(GuiFiles, AFocusStackGivesTablesForALoadedBeadList) {
  const std::filesystem::path data = BEADTRACK_DATA "/two_beads";
  const std::vector<double> z_um = read_z_list(data / "stack_z.csv");
  launch();
  window->get_opener().open_any(data / "stack.tif");
  settle();
  trigger("load_beads");
  choose_file(data / "beads.csv");
  settle();
  enter("sweep_step", QString::number(z_um[1] - z_um[0]));
  click("sweep");
  settle();
  get_widget<QSlider>("scrub").setValue(20);
  settle();
  ASSERT_EQ(view().beads.size(), 2U);
  EXPECT_NEAR(view().get_bead(1)->table_z_um, z_um[20] - z_um[0], 0.02) << get_log();

  for (const auto& [action, file] : {std::pair("save_tables", "tables.h5"), {"save_beads", "beads.csv"}}) {
    trigger(action);
    choose_file(get_path(file));
    settle();
  }
  EXPECT_EQ(read_lookup_tables(get_path("tables.h5")).beads.size(), 2U);
  EXPECT_NEAR(read_bead_list(get_path("beads.csv")).beads.at(1).x_px, view().get_bead(1)->x_px, 0.01);
}

TEST_F(GuiFiles, ATimedRecordingEndsItselfAndItsPixelsTrackTheSame) {
  launch();
  click("step_1");
  settle();
  enter("duration", "0.2");
  click("save_pixels");
  click("step_4");
  wait_for("the traces", [&] { return !get_ui().state.last_traces.path.empty(); });
  const std::filesystem::path live = get_ui().state.last_traces.path;
  window->get_opener().open_any(std::filesystem::path(live).replace_extension(".pixels"));
  settle();
  ASSERT_NE(get_ui().state.last_traces.path, live) << get_log();
  const auto x_px = [](const std::filesystem::path& file) {
    std::vector<double> values;
    for (const FrameRecord& frame : open_traces(file)->read(0, 1000)) {
      if (frame.info.status == FrameStatus::tracked) {
        values.push_back(frame.results.at(5).x_px);
      }
    }
    return values;
  };
  EXPECT_THAT(x_px(live), testing::Not(testing::IsEmpty()));
  EXPECT_EQ(x_px(get_ui().state.last_traces.path), x_px(live));
}

TEST_F(GuiFiles, ForeignTracesAskForTheirUnits) {
  write("qtrk.txt", "0\t0.0\t1\t2\t3\t4\t5\t6\t\n1\t0.1\t1\t2\t3\t4\t5\t6\t\n2\t0.2\t1\t2\t3\t4\t5\t6\t\n");
  launch();
  trigger("open_traces");
  choose_file(get_path("qtrk.txt"));
  select("--xy-unit", "um");
  select("--time-unit", "s");
  click("confirm");
  EXPECT_EQ(get_widget<QListWidget>("trace_beads").count(), 2);
}

TEST_F(GuiFiles, TablesAndBeadsGoOutToBeadTrackerAndComeBack) {
  const std::filesystem::path data = BEADTRACK_DATA "/two_beads";
  run(fmt::format("lut {0}/stack.tif --z {0}/stack_z.csv --beads {0}/beads.csv --roi 64 -o lut.h5", data.string()));
  const auto open = [&](const std::filesystem::path& file) {
    window->get_opener().open_any(file);
    settle();
  };
  launch();
  open(data / "movie.tif");
  open(get_path("lut.h5"));
  wait_for("the tables", [&] { return view().tables != nullptr && std::isfinite(view().get_bead(1)->table_z_um); });
  const double z_um = view().get_bead(1)->table_z_um;
  for (const auto& [action, file] : {std::pair("save_tables", "t.radialzlut"), {"save_beads", "beadlist.txt"}}) {
    trigger(action);
    choose_file(get_path(file));
    settle();
  }
  EXPECT_THAT(get_log(), testing::HasSubstr("--z-start 2 --z-step 0.05"));
  EXPECT_THAT(read("beadlist.txt"), testing::ContainsRegex("^[0-9.]+\t[0-9.]+\r\n"));

  launch();
  open(data / "movie.tif");
  open(get_path("beadlist.txt"));
  wait_for("the beads", [&] { return view().beads.size() == 2; });
  window->get_opener().open_any(get_path("t.radialzlut"));
  for (const auto& [option, value] :
       {std::pair("--roi", "64"), {"--z-step", "0.05"}, {"--z-start", "2"}, {"--min-radius", "4"}}) {
    get_widget<QLineEdit>(option).setText(value);
  }
  click("confirm");
  get_widget<QLineEdit>("--beads").setText(to_qt_path(get_path("beadlist.txt")));
  click("confirm");
  wait_for("the tables", [&] { return view().tables != nullptr && std::isfinite(view().get_bead(1)->table_z_um); });
  EXPECT_NEAR(view().get_bead(1)->z_um, z_um, 0.01);
  EXPECT_GE(view().tables->min_radius_px, 4) << "the core, of which the tables know nothing, must not count";
}

TEST_F(GuiFiles, BeadTrackersSettingsAndScriptsOpen) {
  write("config.xml",
        "<Cluster><Name>config</Name><I32><Name>ROI</Name><Val>56</Val></I32>"
        "<SGL><Name>Framerate (Hz)</Name><Val>80</Val></SGL></Cluster>");
  write("script.txt", "% pull\nmove magpos 3; wait; idle 2;");
  write("ours.txt", "section a\nwait 2\nnote one; two\n");
  launch();
  trigger("load_rig");
  choose_file(get_path("config.xml"));
  settle();
  EXPECT_EQ(get_ui().state.config.tracker.roi_px, 56) << get_log();
  EXPECT_EQ(get_ui().state.camera.rate_hz, 80);
  EXPECT_EQ(get_ui().state.config.devices.camera, "sim:beads=6,references=3");

  for (const auto& [file, ending] : {std::pair("script.txt", "move magnet 3\nwait 2\n"), {"ours.txt", "one; two\n"}}) {
    click("open_protocol");
    choose_file(get_path(file));
    const QString expected = ending;
    wait_for(file, [&] { return get_widget<QPlainTextEdit>("protocol_text").toPlainText().endsWith(expected); });
  }
}

TEST_F(GuiFiles, AFileThatIsNoRecordingLeavesTheCameraRunning) {
  write("<i>broken.tif", "not an image");
  launch();
  trigger("open_recording");
  choose_file(get_path("<i>broken.tif"));
  EXPECT_THAT(get_widget<QLabel>("banner_text").text().toStdString(), testing::HasSubstr("<i>broken.tif"));
  settle();
  EXPECT_TRUE(get_ui().state.simulated);
}

TEST_F(GuiFiles, TheLastSweepIsRestoredAndSaved) {
  launch("sim:beads=1,references=1");
  prepare();
  trigger("restore_stack");
  wait_for("the restoration", [&] { return !get_widget<QLabel>("restoration_remark").text().startsWith("Working"); });
  if (get_widget<QLabel>("restoration_remark").text().contains("FFTW")) {
    GTEST_SKIP() << "built without FFTW";
  }
  click("save_stack");
  choose_file(get_path("restored.tif"));
  wait_for("the file", [&] { return get_widget<QLabel>("restoration_remark").text().startsWith("Saved"); });
  EXPECT_EQ(open_frames(get_path("restored.tif"))->get_frame_count(), 21U);
}

}  // namespace
}  // namespace beadtrack
