#include <QtTest/qtestmouse.h>
#include <gmock/gmock.h>
#include <QComboBox>

#include <QApplication>
#include <QDockWidget>
#include <QHeaderView>
#include <QLabel>
#include <QPlainTextEdit>
#include <QTableView>

#include "core/statistics.h"
#include "gui/widgets/theme.h"
#include "io/journal.h"
#include "tests/gui/driver.h"

namespace beadtrack {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class LiveView : public GuiTest {
 protected:
  QPointF on_screen(const BeadTruth& bead) { return get_canvas().to_screen({bead.x_px, bead.y_px}); }

  BeadIds get_bead_ids() {
    BeadIds ids;
    std::ranges::transform(view().beads, std::back_inserter(ids), &Bead::id);
    return ids;
  }

  void poll_for(double seconds) {
    wait_for("time to pass", [&, end_s = view().status.time_s + seconds] { return view().status.time_s > end_s; });
  }

  void wait_until_recording() {
    wait_for("the recording", [&] { return !get_ui().state.recording_path.empty(); });
  }

  void wait_until_saved() {
    wait_for("the traces", [&] {
      return !get_ui().state.last_traces.path.empty() && !get_ui().state.is_running(Activity::recording);
    });
  }
};

TEST_F(LiveView, FourStepsRecordTheSimulatorsZ) {
  launch("");
  const auto simulator = get_rig();
  prepare();
  ASSERT_EQ(view().beads.size(), 15U);
  EXPECT_THAT(view().get_references(), ElementsAre(0, 1, 2, 3));

  std::map<std::uint64_t, RigTruth> truths;
  std::jthread observer([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(2))) {
      const RigTruth truth = simulator->get_truth();
      truths[truth.frame_id] = truth;
    }
  });
  click("step_4");
  wait_until_recording();
  poll_for(0.5);
  enter("note_text", "<b>lower force</b>");
  enter("magnet", "7");
  wait_for("the magnet", [&] { return view().stage_positions[1] > 6.99; });
  poll_for(0.7);
  click("step_4");
  wait_until_saved();
  observer = {};

  const auto traces = open_traces(get_ui().state.last_traces.path);
  const std::vector<FrameRecord> frames = traces->read(0, traces->get_contents().frames);
  EXPECT_EQ(std::ranges::count(traces->get_contents().marks, "<b>lower force</b>", &Mark::text), 1);
  EXPECT_THAT(get_log(), HasSubstr("Note: <b>lower force</b>"));
  for (std::size_t bead = 0; bead < 15; ++bead) {
    std::vector<double> errors_um;
    std::vector<double> heights_um;
    for (const FrameRecord& frame : frames) {
      if (truths.contains(frame.info.number) && frame.results[bead].status == Status::ok) {
        const Result& result = frame.results[bead];
        const BeadTruth truth = std::ranges::min(truths[frame.info.number].beads, {}, [&](const BeadTruth& other) {
          return std::hypot(other.x_px - result.x_px, other.y_px - result.y_px);
        });
        errors_um.push_back(result.z_um - truth.z_um);
        heights_um.push_back(truth.height_um);
      }
    }
    ASSERT_GT(errors_um.size(), 15U) << bead;
    // A table's z is the stage's, so it leaves out the height at which the bead was calibrated.
    const double offset_um = compute_median(errors_um);
    EXPECT_NEAR(offset_um, -heights_um.front(), 0.08) << bead;
    // One frame's precision is about 2 nm, and the tethers shorten by about 300.
    EXPECT_LT(compute_robust_deviation(errors_um, offset_um), 0.006) << bead;
    EXPECT_LT(compute_quantile(errors_um, 0.95) - compute_quantile(errors_um, 0.05), 0.03) << bead;
    EXPECT_EQ(std::ranges::max(heights_um) - std::ranges::min(heights_um) > 0.25, bead >= 4) << bead;
  }

  click("open_last_traces");
  click("export");
  select("export_format", "QTrk text");
  EXPECT_EQ(get_widget<QComboBox>("export_unit").currentText(), "µm");
  select("export_format", "CSV");
  select("export_unit", "nm");
  click("start_export");
  choose_file(get_path("traces.csv"));
  wait_for("the export", [&] { return !get_widget<QLabel>("export_outcome").text().isEmpty(); });
  const std::vector<CsvRow> rows = read_csv("traces.csv");
  ASSERT_EQ(rows.size(), 15 * frames.size());
  const auto first =
      std::ranges::find(frames, FrameStatus::tracked, [](const FrameRecord& f) { return f.info.status; });
  EXPECT_NEAR(rows[15 * (first - frames.begin())].get_number("x_nm"), 100 * first->results[0].x_px, 0.1);
}

TEST_F(LiveView, TheMouseAddsSelectsMovesAndDeletesWithUndo) {
  launch();
  const std::vector<BeadTruth> truth = get_rig()->get_truth().beads;
  for (const int bead : {0, 1, 2}) {
    QTest::mouseClick(&get_canvas(), Qt::LeftButton, {}, (on_screen(truth[bead]) + QPointF(3, -2)).toPoint());
    settle();
  }
  ASSERT_THAT(get_bead_ids(), ElementsAre(0, 1, 2));
  EXPECT_NEAR(view().get_bead(1)->x_px, truth[1].x_px, 1);

  drag(get_canvas(), on_screen(truth[2]), on_screen(truth[5]));
  EXPECT_NEAR(view().get_bead(2)->y_px, truth[5].y_px, 1.5);
  press(Qt::Key_Z, Qt::ControlModifier);
  EXPECT_NEAR(view().get_bead(2)->y_px, truth[2].y_px, 1.5);

  click("step_3");
  settle();
  drag(get_canvas(), get_canvas().to_screen({1, 1}), on_screen(truth[1]) + QPointF(10, 10));
  ASSERT_THAT(get_ui().get_selection(), ElementsAre(0, 1));
  press(Qt::Key_R);
  press(Qt::Key_Delete);
  EXPECT_THAT(get_bead_ids(), ElementsAre(2));
  press(Qt::Key_Z, Qt::ControlModifier);
  ASSERT_THAT(get_bead_ids(), ElementsAre(0, 1, 2));
  EXPECT_THAT(view().get_references(), ElementsAre(0, 1));
  EXPECT_NEAR(view().get_bead(0)->table_z_um, 5, 0.05);
  press(Qt::Key_Z, Qt::ControlModifier | Qt::ShiftModifier);
  EXPECT_THAT(get_bead_ids(), ElementsAre(2));

  click("zoom_in");
  const QPointF before = on_screen(truth[4]);
  drag(get_canvas(), {100, 100}, {130, 110}, Qt::RightButton);
  EXPECT_LT((on_screen(truth[4]) - before - QPointF(30, 10)).manhattanLength(), 1);
}

TEST_F(LiveView, TheTableSortsByNoiseAndGivesTheExtension) {
  launch();
  prepare();
  ASSERT_TRUE(view().inspection);
  // Shot noise alone leaves two or three counts, against rings of over fifty.
  EXPECT_LT(view().inspection->residual_rms, 4);

  enter("magnet", "15");
  wait_for("the magnet", [&] { return view().stage_positions[1] > 14.99; });
  poll_for(1.2);
  auto& table = get_widget<QTableView>("bead_table");
  QHeaderView& header = *table.horizontalHeader();
  QTest::mouseClick(header.viewport(), Qt::LeftButton, {}, {header.sectionViewportPosition(6) + 15, 8});
  for (int row = 0; row < 6; ++row) {
    EXPECT_EQ(table.model()->index(row, 0).data().toInt() < 3, row < 3) << "the stuck beads come first";
  }
  trigger("select_all");
  click("set_surface");
  enter("magnet", "1");
  wait_for("the magnet", [&] { return view().stage_positions[1] < 1.01; });
  poll_for(2.1);
  const RigTruth truth = get_rig()->get_truth();
  for (const BeadRow& bead : view().beads) {
    EXPECT_NEAR(bead.extension_um, truth.beads[bead.id].height_um, 0.1) << bead.id;
  }
}

TEST_F(LiveView, NewSettingsKeepTheBeadsAndInvalidOnesAreExplained) {
  launch();
  prepare();
  const BeadRow before = *view().get_bead(4);
  select("method", "qi");
  settle();
  enter("crop", "80, 0, 176, 176");
  settle();
  EXPECT_THAT(get_bead_ids(), ElementsAre(1, 2, 4, 5));
  EXPECT_THAT(view().get_references(), ElementsAre(1, 2));
  EXPECT_NEAR(view().get_bead(4)->x_px, before.x_px - 80, 1.5);
  EXPECT_NEAR(view().get_bead(4)->table_z_um, before.table_z_um, 0.1);

  enter("camera", "webcam");
  click("connect");
  settle();
  EXPECT_THAT(get_widget<QLabel>("banner_text").text().toStdString(), HasSubstr("\"webcam\" is not sim"));
  EXPECT_THAT(get_bead_ids(), ElementsAre(1, 2, 4, 5));
  EXPECT_EQ(get_ui().state.config.tracker.method, Method::qi);

  enter("gain", "12");
  settle();
  EXPECT_GT(view().histogram.saturated_fraction, 0.1);
}

TEST_F(LiveView, ACancelledSweepKeepsTheTablesAndReturnsTheFocus) {
  launch();
  prepare();
  const auto tables = view().tables;
  enter("frames_per_plane", "500");
  click("sweep");
  wait_for("the sweep", [&] { return view().stage_positions[0] < 4; });
  click("cancel_job");
  settle();
  EXPECT_EQ(view().tables, tables);
  EXPECT_NEAR(view().stage_positions[0], 5, 0.01);
}

TEST_F(LiveView, TheFocusLockAndAProtocolRunTogether) {
  launch("sim:beads=6,references=3,drift_z_um_per_s=0.05");
  prepare();
  click("focus_lock");
  wait_for("the lock to move the focus", [&] { return view().stage_positions[0] < 4.98; });
  get_widget<QPlainTextEdit>("protocol_text").setPlainText("move magnet 2\nmove magnet 99");
  click("run_protocol");
  wait_for("the error", [&] { return get_log().find("line 2") != std::string::npos; });
  EXPECT_NEAR(view().stage_positions[1], 1, 1e-6);

  get_widget<QPlainTextEdit>("protocol_text").setPlainText("section up\nmove rotation 2\nsection held\nwait 0.2");
  settle();
  click("run_protocol");
  wait_until_saved();
  const auto traces = open_traces(get_ui().state.last_traces.path);
  EXPECT_EQ(std::ranges::count(traces->get_contents().marks, MarkKind::section, &Mark::kind), 2);
  EXPECT_NEAR(traces->read(traces->get_contents().frames - 1, 1).front().info.magnet_turns, 2, 0.01);
}

TEST_F(LiveView, ClosingDuringARecordingAsksAndLosesNothing) {
  launch();
  click("step_1");
  settle();
  click("step_4");
  wait_until_recording();
  poll_for(0.2);
  EXPECT_FALSE(window->close());
  const std::filesystem::path file = get_ui().state.recording_path;
  const double shown_s = view().status.time_s;
  click("confirm");
  wait_for("the window to close", [&] { return !window->isVisible(); });

  EXPECT_FALSE(is_journal(file));
  const auto traces = open_traces(file);
  double last_s = 0;
  for (const FrameRecord& frame : traces->read(0, traces->get_contents().frames)) {
    last_s = std::fmax(last_s, frame.info.time_s);
  }
  EXPECT_GE(last_s, shown_s);
}

TEST_F(LiveView, TheLayoutIsRememberedAndFitsASmallScreen) {
  launch();
  EXPECT_LE(window->minimumSizeHint().width(), 1280);
  EXPECT_LE(window->minimumSizeHint().height(), 680);
  trigger("dark_theme");
  EXPECT_EQ(get_theme(QApplication::palette()), Theme::dark);
  trigger("dark_theme");
  window->findChild<QDockWidget*>("stages_dock")->close();
  ASSERT_TRUE(window->close());
  launch();
  EXPECT_FALSE(window->findChild<QDockWidget*>("stages_dock")->isVisible());
  trigger("reset_layout");
  EXPECT_TRUE(window->findChild<QDockWidget*>("stages_dock")->isVisible());
}

}  // namespace
}  // namespace beadtrack
