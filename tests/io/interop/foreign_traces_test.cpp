#include "io/files/hdf5_object.h"
#include "io/trace_import.h"
#include "tests/io/traces/traces_test.h"

namespace beadtrack {
namespace {

using ForeignTraces = TracesTest;

TraceImport make_um_and_ms_import() {
  return {.xy_unit = LengthUnit::um, .time_unit = TimeUnit::ms, .nm_per_px = PixelSize{100, 125}};
}

template <class... Numbers>
std::string get_packed(Numbers... values) {
  return (std::string(reinterpret_cast<const char*>(&values), sizeof values) + ...);
}

/// Six frames, 20 ms apart. Frame 2 was lost, and bead 1 is flagged in frame 3, or else all are throughout.
std::string make_qtrk_binary(QtrkLayout layout, int beads, int motors, bool all_flagged = false) {
  std::string names;
  for (int i = 0; i < motors; ++i) {
    names += (i == 0 ? "Magnet Z" : i == 1 ? "Magnet R" : fmt::format("Other {}", i)) + '\0';
  }
  const int offset = static_cast<int>(names.size()) + (layout == QtrkLayout::unversioned ? 12 : 16);
  std::string file = layout == QtrkLayout::unversioned ? get_packed(beads, motors, offset)
                     : layout == QtrkLayout::damaged_v2
                         ? get_packed(2, beads, offset, 1234)
                         : get_packed(layout == QtrkLayout::v3 ? 3 : 2, beads, motors, offset);
  file += names;
  for (int frame = 0; frame < 6; ++frame) {
    file += get_packed(frame, 20.0 * frame);
    for (int i = 0; i < motors; ++i) {
      file += get_packed(static_cast<float>(10 * i + frame));
    }
    for (int bead = 0; bead < beads; ++bead) {
      file += frame == 2 ? get_packed(0.0F, 0.0F, 0.0F) : get_packed(1.0F + bead, -0.5F * frame, 3.25F);
    }
    for (int bead = 0; bead < beads && layout != QtrkLayout::unversioned; ++bead) {
      file += get_packed(all_flagged || (frame == 3 && bead == 1) ? 1 : 0);
    }
    for (int bead = 0; bead < beads && layout == QtrkLayout::v3; ++bead) {
      file += get_packed(99.0F);
    }
  }
  return file;
}

/// Of what make_qtrk_binary writes.
void expect_qtrk_frames(TraceSource& traces, int beads, bool has_motors) {
  const std::vector<FrameRecord> frames = read_whole(traces);
  ASSERT_GE(frames.size(), 5);
  ASSERT_EQ(std::ssize(frames[4].results), beads);
  const Result& result = frames[4].results.back();
  EXPECT_THAT((std::array{result.time_s, result.x_px, result.y_px, result.z_um}),
              testing::Pointwise(DoubleNear(1e-9), std::array{0.08, 10.0 * beads, -16.0, 3.25}));
  EXPECT_EQ(result.status, Status::ok);
  EXPECT_EQ(frames[2].results[0].status, Status::frame_missing);
  EXPECT_TRUE(std::isnan(frames[2].results[0].x_px));
  ASSERT_EQ(traces.get_contents().live, has_motors);
  if (has_motors) {
    EXPECT_EQ(std::pair(frames[4].info.magnet_height_mm, frames[4].info.magnet_turns), std::pair(4.0, 14.0));
  }
}

// QTrk once wrote the data's offset over the count of motors, leaving 1234 there instead. And an unversioned file of
// 2 or 3 beads begins as a versioned one does.
TEST_F(ForeignTraces, EveryBinaryLayoutIsRecognisedWholeOrTornAnywhere) {
  for (const QtrkLayout layout : {QtrkLayout::unversioned, QtrkLayout::v2, QtrkLayout::v3, QtrkLayout::damaged_v2}) {
    for (const int beads : {1, 2, 3, 16, 60}) {
      for (const int motors : {0, 2, 7, 9}) {
        const std::string whole = make_qtrk_binary(layout, beads, motors);
        for (const int cut : {0, 1, 12, 12 * beads + 11}) {
          SCOPED_TRACE(
              fmt::format("layout {}, {} beads, {} motors, cut {}", static_cast<int>(layout), beads, motors, cut));
          const auto traces =
              open_any_traces(save("t.bin", whole.substr(0, whole.size() - cut)), make_um_and_ms_import());
          EXPECT_EQ(traces->get_contents().frames, cut == 0 ? 6 : 5);
          EXPECT_EQ(traces->get_contents().warnings.size(), cut == 0 ? 0 : 1);
          expect_qtrk_frames(*traces, beads, motors > 0);
          if (beads > 1) {
            EXPECT_EQ(traces->read(3, 1, std::array{1})[0].results[0].status,
                      layout == QtrkLayout::unversioned ? Status::ok : Status::edge);
          }
        }
      }
    }
  }
}

TEST_F(ForeignTraces, AnOffsetThatWasNeverFilledInAndATailOfZeros) {
  std::string file = make_qtrk_binary(QtrkLayout::v3, 20, 7) + std::string(5000, '\0');
  const auto traces = open_any_traces(save("t.bin", file.replace(12, 4, get_packed(1234))), make_um_and_ms_import());
  EXPECT_EQ(traces->get_contents().frames, 6);
  expect_qtrk_frames(*traces, 20, true);
}

TEST_F(ForeignTraces, FlagsOnEveryResultAreIgnored) {
  const auto traces =
      open_any_traces(save("t.bin", make_qtrk_binary(QtrkLayout::v2, 2, 7, true)), make_um_and_ms_import());
  expect_qtrk_frames(*traces, 2, true);
  EXPECT_THAT(traces->get_contents().warnings, ElementsAre(HasSubstr("flags are ignored")));
}

TEST_F(ForeignTraces, AbsurdHeadersAreRefused) {
  constexpr int huge = std::numeric_limits<int>::max();
  for (const std::string& header :
       {get_packed(3, huge, 0, 16), get_packed(2, 1, huge, 16), get_packed(2, 1, 0, huge), get_packed(2, -1, 0, 16),
        get_packed(huge, huge, huge), get_packed(2, 1, huge, 1234), get_packed(3, 100'000, 0, 16)}) {
    const fs::path file = save("t.bin", header + std::string(100, 'a'));
    EXPECT_THAT(capture_error([&] { open_any_traces(file, make_um_and_ms_import()); }), HasSubstr("t.bin: "));
  }
}

TEST_F(ForeignTraces, UnitsAreAskedForAndNotGuessed) {
  const fs::path file = save("t.bin", make_qtrk_binary(QtrkLayout::v2, 2, 7));
  const auto needed = [&](const TraceImport& import) {
    try {
      open_any_traces(file, import);
    } catch (const MissingOptionsError& error) {
      return error.get_options();
    }
    return std::vector<std::string>();
  };
  EXPECT_THAT(needed({}), ElementsAre("--xy-unit", "--time-unit"));
  EXPECT_THAT(needed({.xy_unit = LengthUnit::px, .fps = 50}), ElementsAre("--z-unit"));
  const auto traces = open_any_traces(file, {.xy_unit = LengthUnit::nm, .fps = 10});
  EXPECT_TRUE(traces->get_contents().units.nominal_pixels);
  const Result result = traces->read(5, 1)[0].results[1];
  EXPECT_DOUBLE_EQ(result.x_px * traces->get_contents().description.pixel->x_nm, 2);
  EXPECT_DOUBLE_EQ(result.z_um, 0.00325);
  EXPECT_DOUBLE_EQ(result.time_s, 0.5);
}

TEST_F(ForeignTraces, QtrkTextWithMotorsAndSections) {
  std::string text;
  std::string motors;
  for (int frame = 0; frame < 200; ++frame) {
    text += fmt::format("{}\t{:.6f}\t", frame, 20.0 * frame);
    for (int bead = 0; bead < 2; ++bead) {
      text += frame == 2   ? "0.0000000\t0.0000000\t0.0000000\t"
              : frame == 3 ? "-1.#IND000\t1.#QNAN00\t-nan(ind)\t"
                           : fmt::format("{:.7f}\t{:.7f}\t3.2500000\t", 1.0 + bead, -0.5 * frame);
    }
    text += "\r\n";
    motors += fmt::format("{0}\t0.0\t{0}.0\t{1}.0\t0\t0\t41.5\t0\t0\t\r\n", frame, frame + 10);
  }
  save("t_motors.txt", motors);
  save("t_sections.txt", "0\t0\t\r\n1\t130\thigh force\r\n");
  std::string commas = text;
  std::ranges::replace(commas, '.', ',');
  for (const auto& [content, frames] : {std::pair{text, 200},
                                        {text.substr(0, text.size() - 3), 200},
                                        {text.substr(0, text.size() - 6), 199},
                                        {text.substr(0, text.size() - 30), 199},
                                        {"\uFEFF3 beads on Monday\n\n" + text, 200},
                                        {commas, 200}}) {
    const auto traces = open_any_traces(save("t.txt", content), make_um_and_ms_import());
    EXPECT_EQ(traces->get_contents().frames, frames);
    expect_qtrk_frames(*traces, 2, true);
    EXPECT_EQ(traces->read(3, 1)[0].results[0].status, Status::lost);
    for (const std::uint64_t row : {190, 63, 64, 130, 7}) {
      const FrameRecord frame = traces->read(row, 1, std::array{1})[0];
      EXPECT_EQ(std::tuple(frame.info.number, frame.info.magnet_height_mm, frame.info.focus_um),
                std::tuple(row, row, 41.5));
    }
    EXPECT_THAT(traces->get_contents().marks,
                ElementsAre(testing::FieldsAre(MarkKind::section, 0, 0, "0"),
                            testing::FieldsAre(MarkKind::section, 130, DoubleNear(2.58, 1e-9), "high force")));
  }
  save("t_motors.txt", motors.substr(motors.find('\n') + 1));
  EXPECT_THAT(capture_error([&] { open_any_traces(get_path("t.txt"), make_um_and_ms_import()); }),
              HasSubstr("t_motors.txt: line 1: this is frame 1"));
}

TEST_F(ForeignTraces, APlainTableNeedsItsColumnsNamed) {
  const fs::path file = save("t.txt", "Inf\t30.5\t2\t1\t2\t3\t4\t5\t6\nInf\t31.5\t2\t7\t8\t9\t10\t11\t12\n");
  TraceImport import{.xy_unit = LengthUnit::px, .z_unit = LengthUnit::um, .fps = 400};
  EXPECT_THAT(capture_error([&] { open_any_traces(file, import); }),
              AllOf(HasSubstr("9 columns"), HasSubstr("--columns")));
  import.columns = "skip,magnet,x,y,z";
  EXPECT_THAT(capture_error([&] { open_any_traces(file, import); }), HasSubstr("asks for 2 and then 3"));
  import.columns = "skip,magnet,rotation,x,y,z";
  const FrameRecord frame = open_any_traces(file, import)->read(1, 1).at(0);
  const Result& result = frame.results.at(1);
  EXPECT_EQ(std::tuple(frame.info.magnet_height_mm, result.time_s, result.x_px, result.y_px, result.z_um),
            std::tuple(31.5, 0.0025, 10, 11, 12));
}

void expect_magscope_frames(TraceSource& traces) {
  const std::vector<FrameRecord> frames = read_whole(traces);
  ASSERT_EQ(frames.size(), 3);
  EXPECT_EQ(frames[2].info.time_s, 0.5);
  EXPECT_EQ(frames[0].results.at(1).status, Status::not_tracked);
  EXPECT_EQ(frames[1].results[0].status, Status::out_of_range);
  const Result& result = frames[2].results[1];
  EXPECT_EQ(std::tuple(result.bead, result.x_px, result.y_px, result.z_um), std::tuple(9, 40, 50, 6));
}

TEST_F(ForeignTraces, MagScopeFramesAreSortedByTime) {
  constexpr std::uint64_t start_ns = 1'750'000'000'000'000'000;
  const auto write = [&](std::uint64_t last_offset) {
    OutputFile file = get_output("Tracking Data 1.h5");
    hdf5::Object root = hdf5::Object::create_file(file, "", 1);
    hdf5::Object group = root.create_group("tracking");
    group.set_number("schema_version", 1);
    group.write<std::uint64_t>("frame_timestamps_ns", "", {3},
                               {start_ns + 500'000'000, start_ns, start_ns + 250'000'000});
    group.write<std::uint64_t>("frame_offsets", "", {4}, {0, 2, 3, last_offset});
    group.write<std::int32_t>("bead_ids", "", {4}, {4, 9, 4, 4});
    group.write<double>("positions_nm", "", {4, 3}, {1, 2, 3, 4000, 5000, 6000, 7, 8, 9, 10, 11, not_measured});
    group.close();
    root.close();
    file.commit();
    return file.get_path();
  };
  const TraceImport import{.nm_per_px = PixelSize{100, 100}};
  expect_magscope_frames(*open_any_traces(write(4), import));
  EXPECT_THAT(capture_error([&] { open_any_traces(write(1ULL << 50U)); }), HasSubstr("frame_offsets"));

  fs::create_directory(get_path("old"));
  save("old/Bead Positions a.txt",
       "# Time(sec) X(nm) Y(nm) Z(nm) Bead-ID ROI-X(px) ROI-Y(px)\n1.7500000005e+09 1 2 3 4.0e+00 0 "
       "0\n1.7500000005e+09 4000 5000 6000 9 0 0\n");
  save("old/Bead Positions b.txt", "1750000000 7 8 9 4 0 0\n1750000000.25 10 11 nan 4 0 0\n");
  expect_magscope_frames(*open_any_traces(get_path("old"), import));
}

}  // namespace
}  // namespace beadtrack
