#include <cstring>

#include "io/table_file.h"
#include "io/tables/table_group.h"
#include "io/trace_export.h"
#include "tests/core/math/rig.h"
#include "tests/io/traces/traces_test.h"

namespace beadtrack {
namespace {

class Export : public TracesTest {
 protected:
  ExportSummary write(std::string_view name, const TraceExport& settings = {}) {
    return export_traces(*traces_, get_path(name), IfExists::refuse, settings);
  }

  std::vector<std::uint64_t> get_frames_chosen(const TraceExport& settings) {
    fs::remove(get_path("part.csv"));
    write("part.csv", settings);
    std::vector<std::uint64_t> numbers;
    for (const FrameRecord& frame : read_whole(*open_traces(get_path("part.csv")))) {
      numbers.push_back(frame.info.number);
    }
    return numbers;
  }

  std::unique_ptr<TraceSource> traces_ = open_traces(record());
};

template <class Number>
Number read_number_at(const std::string& bytes, std::size_t offset) {
  Number value;
  std::memcpy(&value, &bytes.at(offset + sizeof value - 1) - (sizeof value - 1), sizeof value);
  return value;
}

TEST_F(Export, BySectionTimeAndRow) {
  EXPECT_THAT(get_frames_chosen({.sections = {"low"}}), ElementsAre(12, 13, 14, 15, 16, 17, 18, 19, 26, 27, 28, 29));
  EXPECT_THAT(get_frames_chosen({.sections = {"1"}}), ElementsAre(20, 21, 22, 23, 24, 25));
  EXPECT_THAT(get_frames_chosen({.from_s = 1.625, .to_s = 2.25}), ElementsAre(13, 14, 15, 16, 17));
  EXPECT_THAT(get_frames_chosen({.sections = {"2", "1"}, .from_s = 3, .frames = {0, 18}}), ElementsAre(24, 25, 26, 27));
  EXPECT_THAT(capture_error([&] { get_frames_chosen({.sections = {"mid"}}); }),
              HasSubstr("no section 'mid' among the traces' 3: 0 'low'"));
  EXPECT_THAT(capture_error([&] { get_frames_chosen({.from_s = 100}); }), HasSubstr("the first is at 1.25 s"));
  EXPECT_THAT(capture_error([&] { get_frames_chosen({.beads = {3}}); }), HasSubstr("bead 3 is not in the traces"));
}

TEST_F(Export, InNanometresWithTheReferenceSubtracted) {
  TraceExport settings{.beads = {7}, .frames = {11, 13}, .references = {5}, .unit = LengthUnit::nm};
  EXPECT_THROW(write("t.csv", settings), MissingOptionsError);
  settings.nm_per_px = {100, 50};
  EXPECT_THAT(write("t.csv", settings).warnings, ElementsAre(HasSubstr("in 1 frames no reference")));
  const std::string section = ",\"'=high, \"\"up\"\" here\",\n";
  EXPECT_THAT(
      load("t.csv"),
      AllOf(testing::StartsWith(
                "frame,time_s,bead,x_nm,y_nm,z_nm,sigma_x_nm,sigma_y_nm,sigma_z_nm,status,residual,focus_um,"
                "magnet_height_mm,magnet_turns,section,note\n21,2.6250000,7,20000.0000,5000.0000,2000.0000,35.355"),
            testing::EndsWith("\n22,2.7500000,7,nan,nan,nan,nan,nan,nan,lost,1.5000,40.00000,5.50000,-22.00000" +
                              section)));
  const auto again = open_any_traces(get_path("t.csv"), {.nm_per_px = settings.nm_per_px});
  EXPECT_DOUBLE_EQ(again->read(0, 1)[0].results[0].y_px, 100);
  EXPECT_EQ(again->get_contents().marks.at(0).text, "=high, \"up\" here");
}

TEST_F(Export, AReferenceThatIsLostMakesNoStep) {
  write("t.h5", {.beads = {7}, .references = {2, 5}});
  write("drift.h5", {.beads = {7}, .subtract_drift = true});
  for (const auto& [name, x_px] : {std::pair{"t.h5", 350}, {"drift.h5", 700}}) {
    for (const FrameRecord& frame : read_whole(*open_traces(get_path(name)))) {
      if (frame.info.status == FrameStatus::tracked) {
        EXPECT_NEAR(frame.results[0].x_px, x_px, 1e-9) << name << ", frame " << frame.info.number;
        EXPECT_EQ(frame.info.drift.x_px, 0);
      }
    }
  }
}

TEST_F(Export, Hdf5KeepsTheStagesThePixelAndTheMarksThatApply) {
  write("t.h5", {.from_s = 2, .to_s = 3, .nm_per_px = PixelSize{64, 65}});
  const auto part = open_traces(get_path("t.h5"));
  EXPECT_EQ(part->get_contents().description.pixel->y_nm, 65);
  EXPECT_EQ(part->get_contents().description.exposure_s, 0.002);
  EXPECT_EQ(part->read(2, 1)[0].info.magnet_turns, -18);
  const auto at = [](std::uint64_t frame) { return testing::Field(&Mark::frame, frame); };
  EXPECT_THAT(part->get_contents().marks, ElementsAre(at(12), at(17), at(20)));
}

TEST_F(Export, TheCallersColumnsAndAllTablesComeAlong) {
  const std::vector<Bead> beads{{0, 47.5, 47.5}};
  {
    JournalWriter journal(get_output("mine.h5"),
                          {.started_utc = "2026-05-02T14:00:00Z", .beads = beads, .column_names = {"force_pN", "=T"}});
    journal.append(BeadListRecord{beads});
    for (const std::uint64_t number : {0, 1}) {
      auto tables = std::make_shared<LookupTables>(get_plain_tables());
      tables->z_scale = 1 + static_cast<double>(number);
      journal.append(TablesRecord{tables});
      journal.append(FrameRecord{
          {number, 0, FrameStatus::tracked}, {make_known_result(number, 0)}, {2.5, 1e-9 * tables->z_scale}});
    }
    journal.flush();
  }
  traces_ = open_traces(get_path("mine.h5"));
  write("part.h5", {.frames = {1, 2}});
  EXPECT_EQ(read_lookup_tables(get_path("part.h5")).z_scale, 2);
  const hdf5::Object earlier = hdf5::Object::open_file(get_path("part.h5")).get_child("acquisition/earlier_tables_0");
  EXPECT_EQ(earlier.get_number<int>("end_frame"), 1);
  EXPECT_EQ(read_table_group(earlier, {}).z_scale, 1);

  traces_ = open_traces(get_path("part.h5"));
  EXPECT_EQ(traces_->get_contents().started_utc, "2026-05-02T14:00:00Z");
  write("part.csv");
  EXPECT_THAT(load("part.csv"),
              AllOf(HasSubstr("magnet_turns,\"column_=T\",\"column_force_pN\"\n"), testing::EndsWith(",2e-09,2.5\n")));
  EXPECT_EQ(open_traces(get_path("part.csv"))->get_contents().frames, 1);
}

TEST_F(Export, BinaryIsVersion2GapFilledAndSplit) {
  std::string csv = "frame,time_s,bead,x_px,y_px,z_um,magnet_height_mm\n";
  for (const int frame : {100, 101, 104, 105, 106}) {
    csv += fmt::format("{0},{1},8,{0},2,3,{0}\n{0},{1},9,4,5,6,{0}\n", frame, frame / 8.0);
  }
  traces_ = open_traces(save("gaps.csv", csv));
  constexpr std::size_t header = 76;
  constexpr std::size_t record = 12 + 7 * 4 + 2 * 16;
  const ExportSummary summary =
      write("t.bin", {.nm_per_px = PixelSize{500, 500}, .max_part_bytes = header + 5 * record});
  EXPECT_EQ(summary.frames, 7);
  const std::string first = load("t.bin");
  const std::string second = load("t_2.bin");
  ASSERT_EQ(first.size(), header + 4 * record);
  ASSERT_EQ(second.size(), header + 3 * record);
  EXPECT_THAT((read_number_at<std::array<int, 4>>(second, 0)), ElementsAre(2, 2, 7, header));
  for (std::uint32_t row = 0; row < 7; ++row) {
    const std::string bytes = (row < 4 ? first : second).substr(header + row % 4 * record, record);
    const bool gap = row == 2 || row == 3;
    EXPECT_EQ(read_number_at<std::uint32_t>(bytes, 0), row % 4);
    EXPECT_THAT(read_number_at<double>(bytes, 4), testing::NanSensitiveDoubleEq(gap ? NAN : 125.0 * (100 + row)));
    EXPECT_EQ(read_number_at<float>(bytes, 12), gap ? 101 : 100 + row);
    EXPECT_THAT(read_number_at<float>(bytes, 40), testing::NanSensitiveFloatEq(gap ? NAN : (100.0F + row) / 2));
    EXPECT_EQ(read_number_at<int>(bytes, 68) != 0, gap);
  }
  traces_ = open_traces(save("gaps.csv", csv + "900000000000,0,8,1,2,3,4\n"));
  EXPECT_THAT(capture_error([&] { write("long.bin", {.unit = LengthUnit::px}); }), HasSubstr("too long a gap"));
}

TEST_F(Export, QtrksFormatsComeBack) {
  constexpr PixelSize pixel{125, 250};
  for (const char* name : {"t.txt", "t.bin"}) {
    write(name, {.nm_per_px = pixel});
    const auto again =
        open_any_traces(get_path(name), {.xy_unit = LengthUnit::um, .time_unit = TimeUnit::ms, .nm_per_px = pixel});
    const std::vector<FrameRecord> frames = read_whole(*again);
    ASSERT_EQ(frames.size(), 20);
    EXPECT_NEAR(frames[19].results.at(2).y_px, make_known_result(29, 7).y_px, 1e-5);
    EXPECT_NEAR(frames[19].info.time_s, 29 / 8.0, 1e-9);
    EXPECT_EQ(std::pair(frames[19].info.focus_um, frames[19].info.magnet_turns), std::pair(40.0, -29.0));
    EXPECT_EQ(frames[12].results[1].status, Status::lost);
  }
  EXPECT_THAT(load("t.txt"), testing::StartsWith("0\t1250.000000\t25.0781250\t24.9218750\t2.1562500\t62.5781250\t"));
  EXPECT_EQ(load("t_sections.txt"), "0\t0\n1\t2\tlow\n2\t10\t=high, \"up\" here\n3\t16\tlow\n");
}

TEST_F(Export, NothingIsLostOrLeftBehind) {
  write("t.txt", {.unit = LengthUnit::px});
  const auto before = get_file_count();
  const auto text = open_any_traces(get_path("t.txt"), {.allow_unknown_units = true});
  EXPECT_THAT(capture_error([&] { export_traces(*text, get_path("t.bin"), IfExists::overwrite, {.sections = {"1"}}); }),
              HasSubstr("t_sections.txt: the output is also an input"));
  EXPECT_THROW(export_traces(*text, get_path("u.txt"), IfExists::refuse, {}, [](auto...) { throw Error("cancelled"); }),
               Error);
  {
    const FileSizeLimit limit(500);
    EXPECT_THROW(export_traces(*text, get_path("u.txt"), IfExists::refuse), Error);
  }
  EXPECT_EQ(get_file_count(), before);
}

}  // namespace
}  // namespace beadtrack
