#include <algorithm>
#include <numeric>

#include "io/files/hdf5_object.h"
#include "io/traces/spooled_traces.h"
#include "tests/io/traces/traces_test.h"

namespace beadtrack {
namespace {

using OwnTraces = TracesTest;

auto get_fields_of(const Result& r) {
  return std::tuple(r.frame, r.time_s, r.bead, r.x_px, r.y_px, r.z_um, r.sigma_x_px, r.sigma_y_px, r.sigma_z_um,
                    r.residual, r.status);
}

void expect_any_piece_reads(TraceSource& traces, std::uint64_t frames, int beads, std::uint64_t frame_step = 1) {
  ASSERT_EQ(traces.get_contents().frames, frames);
  ASSERT_EQ(std::ssize(traces.get_contents().description.beads), beads);
  std::mt19937 random(1);
  for (int trial = 0; trial < 30; ++trial) {
    std::vector<int> columns(trial % 4);
    std::ranges::generate(columns, [&] { return random() % beads; });
    const std::uint64_t first = random() % frames;
    const std::size_t count = 1 + random() % frames;
    const std::vector<FrameRecord> read = traces.read(first, count, columns);
    ASSERT_EQ(read.size(), std::min<std::uint64_t>(count, frames - first));
    for (std::uint64_t row = first; const FrameRecord& frame : read) {
      ASSERT_EQ(std::ssize(frame.results), columns.empty() ? beads : std::ssize(columns));
      for (int i = 0; i < std::ssize(frame.results); ++i) {
        Result expected = make_known_result(row * frame_step, 3 * (columns.empty() ? i : columns[i]));
        ASSERT_TRUE(get_fields_of(frame.results[i]) == get_fields_of(expected)) << "row " << row << ", place " << i;
      }
      ++row;
    }
    EXPECT_EQ(find_row_of_frame(traces, first * frame_step), first);
    EXPECT_EQ(find_row_of_frame(traces, first * frame_step + 1), first + 1);
  }
  EXPECT_TRUE(traces.read(frames + 5, 3).empty());
  EXPECT_THAT(capture_error([&] { traces.read(0, 1, std::array{beads}); }), HasSubstr("no column"));
}

TEST_F(OwnTraces, AnyFramesOfAnyBeadsComeBack) {
  constexpr int beads = 140;
  constexpr std::uint64_t frames = 500;
  TraceDescription description;
  description.settings.method = Method::qi;
  description.exposure_s = 0.004;
  description.source = "movie.tif";
  for (int i = 0; i < beads; ++i) {
    description.beads.push_back({3 * i, 1, 2});
  }
  for (const char* name : {"t.h5", "t.csv"}) {
    const auto sink = make_trace_sink(get_output(name), description);
    for (std::uint64_t row = 0; row < frames; ++row) {
      FrameRecord frame;
      for (const Bead& bead : description.beads) {
        frame.results.push_back(make_known_result(row, bead.id));
      }
      frame.info = {frame.results[0].frame, frame.results[0].time_s};
      sink->append(frame);
    }
    sink->close();
    expect_any_piece_reads(*open_traces(get_path(name)), frames, beads);
  }
  const TraceContents contents = open_traces(get_path("t.h5"))->get_contents();
  EXPECT_FALSE(contents.live);
  EXPECT_EQ(contents.description.settings.method, Method::qi);
  EXPECT_EQ(contents.description.exposure_s, 0.004);
  EXPECT_EQ(contents.description.source, "movie.tif");
}

TEST_F(OwnTraces, ResultsInAnyOrderAreSortedThroughTheDisk) {
  constexpr int beads = 5;
  constexpr std::uint64_t frames = 1500;
  std::vector<std::uint64_t> order(frames * beads);
  std::iota(order.begin(), order.end(), 0);
  for (const std::uint64_t step : {1, 7}) {
    SpooledTraces traces("t", 100'000);
    for (const std::uint64_t i : order) {
      const Result result = make_known_result(i / beads * step, static_cast<std::int32_t>(i % beads * 3));
      traces.add_frame({result.frame, result.time_s, FrameStatus::tracked});
      traces.add_result(result);
    }
    traces.finish();
    expect_any_piece_reads(traces, frames, beads, step);
    std::ranges::shuffle(order, std::mt19937(2));
  }
}

TEST_F(OwnTraces, AJournalIsFinishedAndHasItsStagesAndMarks) {
  const auto traces = open_traces(record());
  EXPECT_FALSE(is_journal(get_path("run.h5")));
  const TraceContents& contents = traces->get_contents();
  EXPECT_TRUE(contents.live);
  EXPECT_EQ(contents.description.exposure_s, 0.002);
  EXPECT_THAT(contents.warnings, ElementsAre(HasSubstr("recovered")));
  ASSERT_EQ(contents.marks.size(), 4);
  EXPECT_THAT(contents.marks[1], testing::FieldsAre(MarkKind::note, 17, 2, "protein"));
  const std::vector<FrameRecord> frames = read_whole(*traces);
  ASSERT_EQ(frames.size(), 20);
  EXPECT_EQ(frames[4].info.status, FrameStatus::dropped);
  EXPECT_EQ(frames[4].results.at(2).status, Status::frame_missing);
  EXPECT_EQ(frames[6].info.magnet_height_mm, 4);
  EXPECT_EQ(frames[6].info.magnet_turns, -16);
  EXPECT_THAT(frames[6].info.drift, testing::FieldsAre(1, -0.5, 0.25, 2));
}

TEST_F(OwnTraces, CsvAsPeopleSaveItAgain) {
  for (const char* text : {
           "frame,time_s,bead,x_px,y_px,z_um,status\n0,0,1,1000.5,2,3,ok\n0,0,4,5,6,7,ok\n1,0.5,1,nan,nan,nan,lost\n1,"
           "0.5,4,8,9,1.25,ok\n",
           "\uFEFFRun 3\r\n\r\nFrame;Time (s);Bead;X (px);Y (px);Z "
           "(\u00B5m);Status\r\n0;0;1;1.000,5;2;3;OK\r\n0;0;4;5;6;7;OK\r\n"
           "1;0,5;1;;;;Lost\r\n1;0,5;4;8;9;1,25;OK\r\n;;;;;;\r\n",
           "\tbead\tframe\ttime_ms\tx_px\ty_px\tz_nm\n3\t4\t1\t500\t8\t9\t1250\n1\t4\t0\t0\t5\t6\t7000\n2\t1\t1\t500\t#"
           "N/A\tNA\t\n"
           "0\t1\t0\t0\t1000.5\t2\t3000",
           "\"frame\",\"time_s\",\"bead\",\"x_px\",\"y_px\",\"z_um\",\"status\"\r0.0,0,1,1.0005E+03,2,3,0\r0.0,0,4,5,6,"
           "7,0\r"
           "1.0,.5,1,NaN,NaN,NaN,1\r1.0,.5,4,8,9,1.25,0\r",
       }) {
    SCOPED_TRACE(text);
    const std::vector<FrameRecord> frames = read_whole(*open_traces(save("t.csv", text)));
    ASSERT_EQ(frames.size(), 2);
    EXPECT_EQ(frames[0].results.at(0).x_px, 1000.5);
    EXPECT_EQ(frames[1].results.at(0).status, Status::lost);
    const Result& last = frames[1].results.at(1);
    EXPECT_EQ(std::tuple(last.bead, last.time_s, last.x_px, last.y_px, last.z_um, last.status),
              std::tuple(4, 0.5, 8, 9, 1.25, Status::ok));
  }
}

TEST_F(OwnTraces, RowsThatWereFilteredOutAreNotTracked) {
  const auto frames = read_whole(*open_traces(save("t.csv", "frame,bead,x_px,y_px\n3,0,1,2\n3,1,1,2\n9,1,5,6\n")));
  EXPECT_EQ(frames.at(1).info.number, 9);
  EXPECT_EQ(frames[1].results[0].status, Status::not_tracked);
  EXPECT_TRUE(std::isnan(frames[1].results[0].x_px));
}

TEST_F(OwnTraces, DoubtfulCsvIsRefused) {
  using Refusal = std::pair<const char*, const char*>;
  for (const auto& [text, cause] : {Refusal{"x_px,y_px\n1,2\n", "no header names frame"},
                                    {"frame,bead,x_px,y_px\n", "no positions"},
                                    {"frame,bead,x_px,y_px\n0,0,1,2\n0,0,3,4\n", "bead 0 is in frame 0 twice"},
                                    {"frame,bead,x_px,y_px\n0,0,1,5,2,5\n", "line 2: '0,0,1,5,2,5' has 6 values"},
                                    {"frame;bead;x_px;y_px\n0;0;1,234;20\n", "line 2: the comma in '1,234'"},
                                    {"frame,bead,x_px,y_px\n0.5,0,1,2\n", "line 2: frame is '0.5'"},
                                    {"frame,bead,x_px,y_px\n0,0,1,2\n1,0,3", "line 3"},
                                    {"frame,bead,x_px,y_px,status\n0,0,1,2,fine\n", "line 2: 'fine' is not a status"},
                                    {"frame,bead,x_px,y_nm\n0,0,1,2\n", "differ in their units"},
                                    {"frame,bead,x_nm,y_nm\n0,0,1,2\n", "beadtrack convert"}}) {
    const fs::path file = save("t.csv", text);
    EXPECT_THAT(capture_error([&] { read_whole(*open_traces(file)); }), AllOf(HasSubstr("t.csv: "), HasSubstr(cause)));
  }
}

TEST_F(OwnTraces, AbsurdOrNewerHdf5IsRefused) {
  for (const int version : {1, 99}) {
    OutputFile file = get_output("t.h5");
    hdf5::Object root = hdf5::Object::create_file(file, "beadtrack traces", version);
    root.create_growing("x_px", "", hdf5::get_type_of<double>(), {1000}, {1, 1}).resize({1ULL << 40U, 1000});
    root.close();
    file.commit();
    EXPECT_THAT(capture_error([&] { open_traces(get_path("t.h5")); }),
                HasSubstr(version == 1 ? "impossible shape" : "newer"));
  }
}

using JournalGaps = TracesTest;

TEST_F(JournalGaps, RejectsAnImplausiblyLargeGap) {
  {
    JournalWriter journal(get_output("run.h5"), {.beads = {{0, 1, 1}}});
    for (const std::uint64_t number : {std::uint64_t{0}, std::uint64_t{1} << 50U}) {
      journal.append(FrameRecord{{.number = number}});
    }
    journal.flush();
  }
  EXPECT_THAT(capture_error([&] { open_traces(get_path("run.h5")); }), HasSubstr("comes after frame 0"));
}

}  // namespace
}  // namespace beadtrack
