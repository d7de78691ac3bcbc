#include "io/journal.h"
#include "io/journal/record_codec.h"
#include "io/recording_file.h"
#include "tests/acquire/saved_traces.h"
#include "tests/io/file_test.h"

namespace beadtrack {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;

FrameRecord make_tracked_frame(std::uint64_t number, const std::vector<std::int32_t>& beads) {
  FrameRecord frame{{.number = number, .time_s = 0.5 * number, .status = FrameStatus::tracked, .focus_um = 5}};
  for (const std::int32_t bead : beads) {
    frame.results.push_back({.x_px = 100.0 * number + bead, .bead = bead, .status = Status::ok});
  }
  return frame;
}

class RecordingTest : public FileTest {
 protected:
  /// Returns the file's size after each frame.
  std::vector<std::size_t> write_frames(int count) {
    JournalWriter journal(get_output("run.h5"), {});
    journal.append(BeadListRecord{{{7, 1, 1}}});
    std::vector<std::size_t> sizes;
    for (int number = 0; number < count; ++number) {
      journal.append(make_tracked_frame(number, {7}));
      journal.flush();
      sizes.push_back(fs::file_size(run));
    }
    return sizes;
  }

  fs::path run = get_path("run.h5");
};

TEST_F(RecordingTest, GapsAndChangesOfBeadsKeepEveryRowAndId) {
  {
    JournalWriter journal(get_output("run.h5"), {});
    for (const Record& record : std::vector<Record>{
             BeadListRecord{{{0, 1, 1}, {4, 2, 2}}}, make_tracked_frame(10, {0, 4}),
             Mark{MarkKind::note, 11, 5, "protein in"}, FrameRecord{{.number = 12, .status = FrameStatus::incomplete}},
             BeadListRecord{{{4, 2, 2}, {5, 3, 3}}}, make_tracked_frame(13, {4, 5})}) {
      journal.append(record);
    }
    journal.flush();
  }
  EXPECT_EQ(finish_recording(run).counts, (FrameCounts{4, 2, 1, 1}));
  EXPECT_EQ(read_recording_summary(run).counts, (FrameCounts{4, 2, 1, 1}));
  EXPECT_EQ(get_file_count(), 1);
  EXPECT_THAT(read_saved(run, "frame"), ElementsAre(10, 11, 12, 13));
  EXPECT_THAT(read_saved(run, "bead"), ElementsAre(0, 4, 5));
  const auto nan = IsNan();
  EXPECT_THAT(read_saved(run, "x_px"), ElementsAre(1000, 1004, nan, nan, nan, nan, nan, nan, nan, nan, 1304, 1305));
  EXPECT_THAT(read_saved(run, "status"), ElementsAre(0, 0, 8, 6, 6, 8, 6, 6, 8, 8, 0, 0));
  EXPECT_THAT(read_saved(run, "acquisition/frame_status"), ElementsAre(0, 1, 2, 0));
  EXPECT_THAT(read_saved(run, "acquisition/focus_um"), ElementsAre(5, nan, nan, 5));
  EXPECT_THAT(read_saved_texts(run, "acquisition/notes/text"), ElementsAre("protein in"));
}

TEST_F(RecordingTest, LongRecordingsSpanChunks) {
  write_frames(5000);
  finish_recording(run);
  EXPECT_EQ(read_saved(run, "acquisition/focus_um"), std::vector<double>(5000, 5));
  EXPECT_EQ(read_saved(run, "x_px").back(), 499'907);
}

TEST_F(RecordingTest, AJournalCutAtAnyByteGivesItsWholeFrames) {
  const std::vector<std::size_t> sizes = write_frames(3);
  const std::string whole = load("run.h5");
  for (std::size_t size = sizes[0] - 1; size <= sizes[1] + 1; ++size) {
    const RecordingSummary summary = convert_journal(save("cut", whole.substr(0, size)), get_output("cut.csv"));
    EXPECT_EQ(summary.counts.tracked, (size >= sizes[0]) + (size >= sizes[1]));
    EXPECT_FALSE(summary.damaged);
  }
}

TEST_F(RecordingTest, AJournalCutAfterItsHeaderGivesNoFrames) {
  {
    const JournalWriter journal(get_output("run.h5"), {.beads = {{7, 1, 1}}});
  }
  EXPECT_EQ(finish_recording(run).counts, FrameCounts{});
  EXPECT_THAT(read_saved(run, "bead"), ElementsAre(7));
}

TEST_F(RecordingTest, ADamagedFrameBecomesAGapAndTheJournalIsKept) {
  const std::vector<std::size_t> sizes = write_frames(3);
  std::string bytes = load("run.h5");
  bytes[sizes[1] - 5] ^= 1;
  EXPECT_TRUE(finish_recording(save("run.h5", bytes)).damaged);
  EXPECT_THAT(read_saved(run, "x_px"), ElementsAre(7, IsNan(), 207));
  EXPECT_EQ(load("run.h5.damaged"), bytes);
}

TEST_F(RecordingTest, FinishingOnAFullDiskLeavesTheJournal) {
  write_frames(100);
  const std::string before = load("run.h5");
  {
    const FileSizeLimit limit(4000);
    EXPECT_THAT(capture_error([&] { finish_recording(run); }), HasSubstr("beadtrack recover"));
  }
  EXPECT_EQ(load("run.h5"), before);
  EXPECT_EQ(get_file_count(), 1);
  EXPECT_EQ(finish_recording(run).counts.tracked, 100);
}

TEST_F(RecordingTest, ARecordingUnderWayIsNeitherFinishedNorReplaced) {
  const JournalWriter journal(get_output("run.h5"), {});
  EXPECT_THAT(capture_error([&] { finish_recording(run); }), HasSubstr("still being recorded"));
  EXPECT_THAT(capture_error([&] { const JournalWriter second(get_output("run.h5"), {}); }),
              HasSubstr("still being recorded"));
}

TEST_F(RecordingTest, ACodeOutsideItsRangeIsRefused) {
  // The last byte of the first is a bool, and the first byte of the second an enumeration.
  for (const Record& record : {Record(CalibrationRecord{}), Record(Mark{})}) {
    std::vector<std::byte> bytes;
    encode(record, bytes);
    (std::holds_alternative<Mark>(record) ? bytes.front() : bytes.back()) = std::byte{8};
    EXPECT_THAT(capture_error([&] { decode(record.index(), bytes); }), HasSubstr("unknown code 8"));
  }
}

TEST_F(RecordingTest, ANewerJournalIsRefused) {
  write_frames(1);
  std::string bytes = load("run.h5");
  bytes[bytes.find('\n') + 1] = 3;
  EXPECT_THAT(capture_error([&] { finish_recording(save("run.h5", bytes)); }), HasSubstr("version 3"));
}

TEST_F(RecordingTest, AZeroedBlockCostsOnlyItsFramesAndTheyAreNamed) {
  const std::vector<std::size_t> sizes = write_frames(500);
  std::string bytes = load("run.h5");
  bytes.replace(sizes[49], sizes[79] - sizes[49] - 1, sizes[79] - sizes[49] - 1, '\0');
  save("run.h5.damaged", "earlier");
  const RecordingSummary summary = finish_recording(save("run.h5", bytes));
  EXPECT_EQ(summary.counts, (FrameCounts{500, 470, 30, 0}));
  EXPECT_THAT(summary.warnings, ElementsAre(HasSubstr("frames 50 to 79 are lost"), HasSubstr("run.h5.damaged.2")));
  EXPECT_EQ(read_saved(run, "x_px").back(), 49'907);
  EXPECT_EQ(load("run.h5.damaged"), "earlier");
}

TEST_F(RecordingTest, ADamagedBeadListLeavesEachResultWithItsBead) {
  std::size_t list_end = 0;
  {
    JournalWriter journal(get_output("run.h5"), {});
    journal.append(BeadListRecord{{{0, 1, 1}, {4, 2, 2}}});
    journal.append(make_tracked_frame(1, {0, 4}));
    journal.append(BeadListRecord{{{4, 2, 2}, {5, 3, 3}}});
    journal.flush();
    list_end = fs::file_size(run);
    journal.append(make_tracked_frame(2, {4, 5}));
    journal.flush();
  }
  std::string bytes = load("run.h5");
  bytes[list_end - 1] ^= 1;
  finish_recording(save("run.h5", bytes));
  EXPECT_THAT(read_saved(run, "x_px"), ElementsAre(100, 104, IsNan(), IsNan(), 204, 205));
}

TEST_F(RecordingTest, NoOutputReplacesARecordingThatStartedMeanwhile) {
  OutputFile late = get_output("run.h5");
  const JournalWriter journal(get_output("run.h5"), {});
  EXPECT_THAT(capture_error([&] { late.commit(); }), HasSubstr("still being recorded"));
  EXPECT_TRUE(is_journal(run));
}

TEST_F(RecordingTest, AFileThatIsDeletedOrReplacedWhileRecordingIsSaved) {
  for (const bool replaced : {false, true}) {
    {
      JournalWriter journal(get_output("run.h5"), {});
      journal.append(BeadListRecord{{{7, 1, 1}}});
      journal.append(make_tracked_frame(0, {7}));
      journal.flush();
      fs::remove(run);
      if (replaced) {
        save("run.h5", "another file");
      }
      journal.append(make_tracked_frame(1, {7}));
      EXPECT_THAT(capture_error([&] { journal.flush(); }), HasSubstr(replaced ? "run.h5.rescued" : "no error"));
    }
    const RecordingSummary summary = finish_recording(replaced ? get_path("run.h5.rescued") : run);
    EXPECT_EQ(summary.counts.tracked, 2);
    EXPECT_EQ(summary.warnings.size(), replaced ? 0 : 1);
  }
  EXPECT_EQ(load("run.h5"), "another file");
}

}  // namespace
}  // namespace beadtrack
