// Damage is an error, and no export loses text or vouches for a doubtful number.

#include "io/trace_export.h"
#include "tests/io/traces/traces_test.h"

namespace beadtrack {
namespace {

class TraceIntegrity : public TracesTest {
 protected:
  fs::path write_traces(std::string_view name, int frame_count, const std::function<void(FrameRecord&)>& change = {},
                        const std::vector<Mark>& marks = {}) {
    const std::vector<Bead> beads{{2, 200, 100}, {5, 500, 250}};
    JournalWriter journal(get_output(name), {.source = "a camera", .beads = beads, .nm_per_px = 100});
    journal.append(BeadListRecord{beads});
    for (const Mark& mark : marks) {
      journal.append(mark);
    }
    for (std::uint64_t number = 1; std::cmp_less_equal(number, frame_count); ++number) {
      FrameRecord frame{{number, static_cast<double>(number) / 8, FrameStatus::tracked},
                        {make_known_result(number, 2), make_known_result(number, 5)}};
      if (change) {
        change(frame);
      }
      journal.append(frame);
    }
    journal.flush();
    return get_path(name);
  }

  static std::string describe_all(TraceSource& traces) {
    std::string text = traces.get_contents().description.source;
    for (const FrameRecord& frame : read_whole(traces)) {
      for (const Result& result : frame.results) {
        text += fmt::format(" {} {} {} {} {} {}", result.frame, result.time_s, result.bead, result.x_px, result.z_um,
                            result.sigma_z_um);
      }
    }
    return text;
  }
};

TEST_F(TraceIntegrity, ZeroedOrOverwrittenBytesAnywhereAreAnErrorOrHarmless) {
  const std::string expected = describe_all(*open_traces(write_traces("run.h5", 40)));
  const std::string whole = load("run.h5");
  int error_count = 0;
  for (const auto& [length, fill] : {std::pair{4096U, '\0'}, {96U, '\0'}, {24U, '\xFF'}}) {
    for (std::size_t start = 0; start + length <= whole.size(); start += length / 2 + 300) {
      const fs::path path = save("damaged.h5", std::string(whole).replace(start, length, length, fill));
      try {
        const std::string found = describe_all(*open_traces(path));
        // An attribute's text has no checksum.
        ASSERT_EQ(found.substr(8), expected.substr(8)) << length << " bytes from " << start;
      } catch (const Error&) {
        ++error_count;
      }
    }
  }
  EXPECT_GT(error_count, 50);
}

TEST_F(TraceIntegrity, AnyDamageToTheHeapOfTextsIsSurvived) {
  open_traces(write_traces("run.h5", 2));
  const std::string whole = load("run.h5");
  const std::size_t heap = whole.find("GCOL");
  int error_count = 0;
  for (std::size_t offset = 0; offset < 200; ++offset) {
    std::string bytes = whole;
    bytes[heap + offset] = bytes[heap + offset] == 0 ? '\xFF' : '\0';
    error_count += capture_error([&] { open_traces(save("damaged.h5", bytes)); }).contains("damaged.h5") ? 1 : 0;
  }
  EXPECT_GT(error_count, 50);
}

TEST_F(TraceIntegrity, NotesAndSectionsSurviveCsvAsTheyWereWritten) {
  const std::vector<Mark> marks{{MarkKind::section, 1, 0, "10 µM, −5 \"turns\""},
                                {MarkKind::note, 2, 0, "=5'"},
                                {MarkKind::note, 2, 0, "ATP; 1 µl"},
                                {MarkKind::note, 4, 0, "after the end"}};
  export_traces(*open_traces(write_traces("run.h5", 3, {}, marks)), get_path("t.csv"), IfExists::refuse);
  EXPECT_THAT(load("t.csv"), HasSubstr("\"'=5' | ATP"));
  EXPECT_TRUE(
      std::ranges::equal(open_traces(get_path("t.csv"))->get_contents().marks, marks, {}, &Mark::text, &Mark::text));
}

TEST_F(TraceIntegrity, QtrkTextHasNanForWhatIsNotOk) {
  const auto traces = open_traces(write_traces("run.h5", 3, [](FrameRecord& frame) {
    frame.results[1].status = std::array{Status::ok, Status::edge, Status::saturated}.at(frame.info.number - 1);
  }));
  EXPECT_THAT(export_traces(*traces, get_path("t.txt"), IfExists::refuse).warnings,
              ElementsAre(HasSubstr("2 results")));
  std::vector<Status> statuses;
  for (const FrameRecord& frame :
       read_whole(*open_any_traces(get_path("t.txt"), {.xy_unit = LengthUnit::um, .fps = 8}))) {
    statuses.push_back(frame.results[1].status);
  }
  EXPECT_THAT(statuses, ElementsAre(Status::ok, Status::lost, Status::lost));
}

TEST_F(TraceIntegrity, ANewBeadIdInEachRowIsRejected) {
  std::string text = "frame,bead,x_px,y_px\n";
  for (int row = 0; row < 3000; ++row) {
    text += fmt::format("{0},{0},1.5,2.5\n", row);
  }
  EXPECT_THAT(capture_error([&] { open_traces(save("t.csv", text)); }), HasSubstr("ids that repeat"));
}

TEST_F(TraceIntegrity, MagScopesDroppedFramesAreGapsAndItsLateStampsAreNot) {
  std::string text;
  for (const int time_ms : {0, 10, 20, 37, 40, 50, 80, 90, 100, 120, 130}) {
    text += fmt::format("1750000000.{:03} 1.5 2.5 3.5 0 10 10\n", time_ms);
  }
  std::vector<std::uint64_t> numbers;
  for (const FrameRecord& frame : read_whole(*open_any_traces(save("Bead Positions 1.txt", text), {}))) {
    numbers.push_back(frame.info.number);
  }
  EXPECT_THAT(numbers, ElementsAre(0, 1, 2, 3, 4, 5, 8, 9, 10, 12, 13));
}

}  // namespace
}  // namespace beadtrack
