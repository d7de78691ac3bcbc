#include <gtest/gtest.h>

#include <cmath>

#include "analysis/history/trace_history.h"
#include "devices/simulator/random_stream.h"
#include "tests/analysis/synthetic_traces.h"

namespace beadtrack {
namespace {

constexpr std::size_t small_budget_bytes = 20 << 16;

TEST(TraceHistory, GivesRecentFramesSingly) {
  TraceHistory history;
  for (std::uint64_t number = 0; number < 1000; ++number) {
    history.add(make_ramp_frame(number, 3));
  }
  const std::vector<TraceSpan> spans = history.get_spans(2, 3, 4, 1000, DriftMode::raw);
  ASSERT_EQ(spans.size(), 102U);  // with the one that follows
  for (std::size_t index = 0; index < spans.size(); ++index) {
    EXPECT_FLOAT_EQ(spans[index].low[2], 2.3 + static_cast<double>(index) / 1000);
    EXPECT_EQ(spans[index].high[0], 200);
    EXPECT_FALSE(spans[index].has_gap);
  }
  const TraceSamples samples = history.get_samples(1, 0, 100, 400, DriftMode::raw);
  ASSERT_EQ(samples.values[2].size(), 400U);
  EXPECT_FLOAT_EQ(samples.values[2].front(), 1.6);
  EXPECT_NEAR(samples.interval_s, 0.01, 1e-12);
}

TEST(TraceHistory, StaysWithinItsBudgetAndKeepsEverySpikeAndGap) {
  constexpr std::uint64_t frames = 300'000;
  TraceHistory history(small_budget_bytes);
  for (std::uint64_t number = 0; number < frames; ++number) {
    FrameRecord frame = make_ramp_frame(number, 20);
    frame.results[7].y_px += number == 1234 ? 9 : 0;
    frame.results[8].status = number == 150'000 ? Status::lost : Status::ok;
    history.add(frame);
    ASSERT_LE(history.get_byte_count(), small_budget_bytes);
  }
  EXPECT_EQ(history.get_first_s(), 0);
  const std::vector<TraceSpan> spiked = history.get_spans(7, 0, 3000, 500, DriftMode::raw);
  EXPECT_EQ(spiked.front().high[1], 59);
  EXPECT_EQ(std::ranges::count(spiked, true, &TraceSpan::has_gap), 0);
  const std::vector<TraceSpan> lost = history.get_spans(8, 0, 3000, 500, DriftMode::raw);
  ASSERT_EQ(std::ranges::count(lost, true, &TraceSpan::has_gap), 1);
  const TraceSpan& gap = *std::ranges::find(lost, true, &TraceSpan::has_gap);
  EXPECT_TRUE(gap.start_s <= 1500 && gap.end_s >= 1500);

  // Any range is covered without holes, by spans whose extremes are those of their frames.
  RandomStream random(1);
  for (int trial = 0; trial < 300; ++trial) {
    const double end_s = 2999.99 - std::pow(2900, random.draw_uniform()) + 1;
    const double start_s = std::max(0.0, end_s - std::pow(3000, random.draw_uniform()));
    const std::vector<TraceSpan> spans = history.get_spans(3, start_s, end_s, 200, DriftMode::raw);
    ASSERT_FALSE(spans.empty());
    EXPECT_LE(spans.size(), 204U);
    EXPECT_LE(spans.front().start_s, start_s);
    EXPECT_GE(spans.back().end_s, end_s - 0.01);
    for (std::size_t index = 0; index < spans.size(); ++index) {
      ASSERT_NEAR(spans[index].low[2], 3 + spans[index].start_s / 10, 1e-4);
      ASSERT_NEAR(spans[index].high[2], 3 + spans[index].end_s / 10, 1e-4);
      ASSERT_TRUE(index == 0 || spans[index].start_s < spans[index - 1].end_s + 0.011);
    }
  }
}

TEST(TraceHistory, KeepsMoreOfWatchedBeads) {
  TraceHistory history(small_budget_bytes);
  history.watch(std::array{4});
  for (std::uint64_t number = 0; number < 5000; ++number) {
    history.add(make_ramp_frame(number, 20));
  }
  EXPECT_EQ(history.get_samples(4, 0, 50, 5000, DriftMode::raw).values[0].size(), 5000U);
  EXPECT_LT(history.get_samples(5, 0, 50, 5000, DriftMode::raw).values[0].size(), 1500U);
}

TEST(TraceHistory, ShowsSkippedFramesAsAGapButNotABeadThatCameLater) {
  TraceHistory history;
  for (std::uint64_t number = 0; number < 100; number += number == 70 ? 11 : 1) {
    history.add(make_ramp_frame(number, number < 30 ? 1 : 2));
  }
  std::vector<TraceSpan> spans = history.get_spans(1, 0, 1, 1000, DriftMode::raw);
  EXPECT_TRUE(std::isnan(spans.front().low[0]));
  std::erase_if(spans, [](const TraceSpan& span) { return !span.has_gap; });
  ASSERT_EQ(spans.size(), 1U);
  EXPECT_DOUBLE_EQ(spans[0].start_s, 0.70);
  EXPECT_DOUBLE_EQ(spans[0].end_s, 0.81);
}

TEST(TraceHistory, SubtractsTheDriftOnceThereIsOne) {
  TraceHistory history;
  for (std::uint64_t number = 0; number < 100'000; ++number) {
    FrameRecord frame = make_ramp_frame(number, 2);
    frame.info.drift.z_um = number < 10 || number == 20 ? not_measured : frame.results[0].z_um;
    history.add(frame);
  }
  const std::vector<double> z_um = history.get_samples(1, 0, 1, 1000, DriftMode::subtracted).values[2];
  EXPECT_FLOAT_EQ(z_um[5], 1.005);
  EXPECT_FLOAT_EQ(z_um[15], 1);
  EXPECT_TRUE(std::isnan(z_um[20]));
  EXPECT_NEAR(history.get_spans(1, 0, 1000, 50, DriftMode::subtracted)[40].high[2], 1, 1e-4);
  EXPECT_GT(history.get_spans(1, 0, 1000, 50, DriftMode::raw)[40].high[2], 80);
}

TEST(TraceHistory, CountsFramesIfTheyHaveNoTime) {
  TraceHistory history;
  for (std::uint64_t number = 5; number < 50; ++number) {
    FrameRecord frame = make_ramp_frame(number, 1);
    frame.info.time_s = not_measured;
    history.add(frame);
  }
  EXPECT_FALSE(history.has_times());
  EXPECT_EQ(history.get_first_s(), 5);
  EXPECT_EQ(history.get_last_s(), 49);
}

}  // namespace
}  // namespace beadtrack
