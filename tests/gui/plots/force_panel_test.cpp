#include "gui/plots/force_panel.h"

#include <gtest/gtest.h>

#include <QFileDialog>
#include <QLabel>
#include <QLineEdit>
#include <QPushButton>
#include <QTabBar>
#include <QTableView>
#include <QTemporaryDir>
#include <QTimer>

#include "gui/plots/figure_plot.h"
#include "tests/analysis/rig_traces.h"
#include "tests/gui/plots/driving.h"

namespace beadtrack {
namespace {

class ForcePanelTest : public testing::Test {
 protected:
  static void SetUpTestSuite() { start_application(); }

  ForcePanelTest() {
    panel.resize(750, 225);
    panel.show();
    panel.set_traces(directory.filePath("run.h5").toStdString(), [this] { return traces.open(); });
  }

  void press(const QString& button) {
    panel.findChild<QPushButton*>(button)->click();
    settle(panel);
  }
  void fill_in() {
    panel.set_nm_per_px(100);
    panel.set_references(std::array{0, 1});
    panel.findChild<QLineEdit*>("Exposure (ms)")->setText("4,0");
  }
  [[nodiscard]] QString get_status() const { return panel.findChild<QLabel*>("Status")->text(); }

  const RigTraces traces{3, {{0.2, 8000}, {1, 6000}, {4, 6000}, {16, 6000}}};
  QTemporaryDir directory;
  ForcePanel panel;
};

TEST_F(ForcePanelTest, AsksThenMeasuresSortsAndExports) {
  press("Measure");
  EXPECT_EQ(get_status(), "Give what the traces do not record: the pixel size; the exposure.");
  fill_in();
  press("Measure");
  EXPECT_TRUE(get_status().startsWith("Beads with a force: 3 of 3.")) << get_status().toStdString();

  auto& table = *panel.findChild<QTableView*>();
  ASSERT_EQ(table.model()->rowCount(), 15);
  table.sortByColumn(5, Qt::DescendingOrder);
  EXPECT_NEAR(table.model()->index(1, 5).data().toDouble(), 16, 0.8);

  panel.select_beads(std::array{4});
  auto& tabs = *panel.findChild<QTabBar*>();
  for (int tab = 2; tab < tabs.count(); ++tab) {
    tabs.setCurrentIndex(tab);
    EXPECT_EQ(get_child_of<FigurePlot>(panel).make_figure().title, "Bead 4");
  }

  QTimer::singleShot(0, [&] { static_cast<QDialog*>(panel.findChild<QFileDialog*>())->accept(); });
  press("Export");
  EXPECT_TRUE(QFile::exists(directory.filePath("run_forces.csv")));
  EXPECT_TRUE(QFile::exists(directory.filePath("run_forces_plots/bead_4.svg")));
}

TEST_F(ForcePanelTest, DropsTheResultsOfTracesThatWereReplaced) {
  fill_in();
  panel.findChild<QPushButton*>("Measure")->click();
  panel.set_traces({}, {});
  settle(panel);
  EXPECT_EQ(panel.findChild<QTableView*>()->model()->rowCount(), 0);
  EXPECT_FALSE(panel.findChild<QPushButton*>("Measure")->isEnabled());
}

}  // namespace
}  // namespace beadtrack
