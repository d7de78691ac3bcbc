#include "gui/plots/plots_panel.h"

#include <gtest/gtest.h>

#include <cmath>

#include "core/error.h"
#include "gui/plots/figure_plot.h"
#include "gui/plots/time_plot.h"
#include "tests/analysis/synthetic_traces.h"
#include "tests/gui/plots/driving.h"

namespace beadtrack {
namespace {

class PlotsPanelTest : public testing::Test {
 protected:
  static void SetUpTestSuite() { start_application(); }

  PlotsPanelTest() {
    panel.resize(750, 225);
    panel.show();
  }

  void feed_frames(std::uint64_t first, std::uint64_t end) {
    std::deque<FrameRecord> frames;
    for (std::uint64_t number = first; number < end; ++number) {
      frames.push_back(make_ramp_frame(number, 3));
    }
    panel.add_frames(std::move(frames));
    settle(panel);
  }

  void open_ramps(int beads, std::uint64_t frames) {
    panel.show_traces([=] {
      return std::make_unique<MadeTraces>(get_contents_with(beads, frames),
                                          [=](std::uint64_t row) { return make_ramp_frame(row, 3); });
    });
    settle(panel);
  }

  int get_pixels_of(const QColor& colour) {
    const QImage image = plot.grab().toImage();
    int count = 0;
    for (int index = 0; index < image.width() * image.height(); ++index) {
      count += image.pixelColor(index % image.width(), index / image.width()) == colour ? 1 : 0;
    }
    return count;
  }

  PlotsPanel panel;
  TimePlot& plot = get_child_of<TimePlot>(panel);
};

TEST_F(PlotsPanelTest, FollowsLiveFramesUntilItIsDragged) {
  EXPECT_LE(panel.minimumSizeHint().height(), 180);
  feed_frames(0, 5001);
  EXPECT_DOUBLE_EQ(plot.get_times_s().high, 50);
  EXPECT_GT(get_pixels_of(QColor::fromRgb(series_colours[0])), 1000);
  drag(plot, 300, 400);
  const double end_s = plot.get_times_s().high;
  EXPECT_NEAR(end_s, 45.4, 0.5);
  feed_frames(5001, 6001);
  EXPECT_EQ(plot.get_times_s().high, end_s);
  trigger(panel, "Latest");
  settle(panel);
  EXPECT_NEAR(plot.get_times_s().high, 60, 1e-9);
  feed_frames(0, 10);
  EXPECT_DOUBLE_EQ(plot.view().last_s, 0.09);
}

TEST_F(PlotsPanelTest, DrawsGapsAndMarksInThePalette) {
  const QColor red(0xe5, 0x48, 0x4d);
  feed_frames(0, 1000);
  EXPECT_EQ(get_pixels_of(red), 0);
  panel.add_mark({MarkKind::note, 1000, 9.99, "flow"});
  feed_frames(1100, 2000);
  EXPECT_GT(get_pixels_of(red), 100);
  ASSERT_EQ(plot.view().marks.size(), 1U);
  panel.setPalette(make_dark_palette());
  EXPECT_GT(get_pixels_of(make_dark_palette().color(QPalette::Base)), plot.width() * plot.height() / 2);
}

TEST_F(PlotsPanelTest, SubtractsReferencesFromSavedTraces) {
  panel.select_beads(std::array{2});
  open_ramps(3, 4000);
  EXPECT_DOUBLE_EQ(plot.get_times_s().high, 39.99);
  EXPECT_FLOAT_EQ(plot.view().beads.at(0).spans.back().high[2], 5.999);
  panel.set_references(std::array{0, 1});
  settle(panel);
  EXPECT_FLOAT_EQ(plot.view().beads.at(0).spans.back().high[2], 1.5);
  trigger(panel, "Subtract references");
  settle(panel);
  EXPECT_FLOAT_EQ(plot.view().beads.at(0).spans.back().high[2], 5.999);
}

TEST_F(PlotsPanelTest, ReadsOnlyTheSelectedBeadsOfALargeFile) {
  open_ramps(1000, 20'000);  // reading any but the first three throws
  panel.select_beads(std::array{1});
  settle(panel);
  EXPECT_EQ(plot.view().message, "");
  EXPECT_FLOAT_EQ(plot.view().beads.at(0).spans.back().high[2], 20.999);
}

TEST_F(PlotsPanelTest, ShowsTheAllanDeviationInNanometres) {
  feed_frames(0, 1000);
  trigger(panel, "Allan");
  settle(panel);
  const FigureSeries& series = get_child_of<FigurePlot>(panel).make_figure().series.at(0);
  EXPECT_NEAR(series.x.at(0), 0.01, 1e-9);
  EXPECT_NEAR(series.y.at(0), 1 / std::sqrt(2), 1e-3);
}

TEST_F(PlotsPanelTest, SaysWhyTracesCannotBeOpened) {
  panel.show_traces([]() -> std::unique_ptr<TraceSource> { throw Error("no such file"); });
  settle(panel);
  EXPECT_EQ(plot.view().message, "no such file");
  feed_frames(0, 10);
  EXPECT_EQ(plot.view().message, "");
}

}  // namespace
}  // namespace beadtrack
