#include <latch>

#include "acquire/acquisition.h"
#include "core/error.h"
#include "devices/bead_simulator.h"
#include "io/recording_file.h"
#include "tests/acquire/saved_traces.h"
#include "tests/io/file_test.h"

namespace beadtrack {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

/// Shows one bead under the given ids as fast as they are grabbed, and waits for nobody.
class ScriptedCamera : public Camera {
 public:
  explicit ScriptedCamera(std::vector<GrabbedFrame> frames) : frames_(std::move(frames)) {}

  [[nodiscard]] std::string get_description() const override { return "scripted"; }
  [[nodiscard]] CameraState get_state() const override { return {.format = image_.format()}; }
  void configure(const CameraSettings& /*settings*/) override {}
  void start() override {}
  void stop() override {}
  std::optional<GrabbedFrame> grab(std::byte* pixels, std::chrono::microseconds /*timeout*/) override {
    if (timeouts > 0) {
      --timeouts;
      return std::nullopt;
    }
    if (next_ == frames_.size()) {
      throw Error("the cable is out");
    }
    copy_pixels(image_.view(), pixels);
    return frames_[next_++];
  }
  [[nodiscard]] bool is_ended() const override {
    if (next_ < frames_.size() || fails) {
      return false;
    }
    std::call_once(once_, [this] { sent_all.count_down(); });
    return true;
  }
  [[nodiscard]] std::uint64_t get_first_unexposed_id() const override { return 0; }

  int timeouts = 0;  ///< before the first frame
  bool fails = false;
  mutable std::latch sent_all{1};

 private:
  std::vector<GrabbedFrame> frames_;
  std::size_t next_ = 0;
  mutable std::once_flag once_;
  Image image_ = BeadSimulator().render({.x_px = 48, .y_px = 47}, 0);
};

std::vector<GrabbedFrame> make_frames_at_5_khz(std::uint64_t count) {
  std::vector<GrabbedFrame> frames(count);
  for (std::uint64_t id = 0; id < count; ++id) {
    frames[id] = {id, id / 5000.0};
  }
  return frames;
}

class StalledDisk : public RecordSink {
 public:
  StalledDisk(std::unique_ptr<RecordSink> sink, std::latch& released) : sink_(std::move(sink)), released_(released) {}
  void append(const Record& record) override {
    released_.wait();
    sink_->append(record);
  }
  void flush() override { sink_->flush(); }
  void sync() override { sink_->sync(); }

 private:
  std::unique_ptr<RecordSink> sink_;
  std::latch& released_;
};

class AccountingTest : public FileTest {
 protected:
  void open(std::vector<GrabbedFrame> frames) {
    camera = std::make_shared<ScriptedCamera>(std::move(frames));
    AcquisitionSettings settings{.history_frames = 2};
    settings.tracker.backend = BackendKind::cpu;
    acquisition.emplace(Devices{camera}, settings);
    acquisition->add_bead({48, 47});
  }
  [[nodiscard]] std::unique_ptr<RecordSink> make_test_journal() {
    return acquisition->make_journal(get_output("run.h5"));
  }
  void record_to_the_end(RecorderSettings settings) {
    acquisition->start_recording(std::move(settings));
    acquisition->start();
    acquisition->wait_until([](const AcquisitionStatus& now) { return now.ended; });
  }

  std::shared_ptr<ScriptedCamera> camera;
  std::optional<Acquisition> acquisition;
  fs::path run = get_path("run.h5");
};

TEST_F(AccountingTest, AQueueOfFourOfferedTenFramesRefusesSixAndSaysSo) {
  camera = std::make_shared<ScriptedCamera>(make_frames_at_5_khz(10));
  const auto memory = std::make_shared<std::vector<Image>>(4, Image(camera->get_state().format));
  std::vector<std::shared_ptr<std::byte>> buffers;
  for (Image& image : *memory) {
    buffers.emplace_back(memory, image.data());
  }
  CaptureQueue feed({camera}, buffers);
  feed.start();
  camera->sent_all.wait();
  EXPECT_EQ(feed.get_rejected_count(), 6);
  std::vector<std::pair<int, FrameStatus>> taken;
  while (const auto frame = feed.take()) {
    taken.emplace_back(frame->info.number, frame->info.status);
  }
  using enum FrameStatus;
  using std::pair;
  EXPECT_THAT(taken,
              ElementsAre(pair(0, tracked), pair(1, tracked), pair(2, tracked), pair(3, tracked), pair(9, dropped)));
}

TEST_F(AccountingTest, AnIncompleteFrameIsAFlaggedGapAndNeverAPosition) {
  open({{0, 0.0}, {1, 0.1, false}, {2, 0.2}, {5, 0.5}});
  record_to_the_end({make_test_journal()});
  acquisition->stop_recording();
  EXPECT_EQ(acquisition->get_status().counts, (FrameCounts{6, 3, 2, 1}));
  EXPECT_EQ(finish_recording(run).counts, (FrameCounts{6, 3, 2, 1}));
  EXPECT_THAT(read_saved(run, "acquisition/frame_status"), ElementsAre(0, 2, 0, 1, 1, 0));
  const auto bead = testing::DoubleNear(48, 0.2);
  const auto gap = testing::IsNan();
  EXPECT_THAT(read_saved(run, "x_px"), ElementsAre(bead, gap, bead, gap, gap, bead));
  EXPECT_THAT(acquisition->take_notices(), Contains(HasSubstr("part of a frame")));
}

TEST_F(AccountingTest, AFastCameraAndAStalledDiskAndViewerLeaveTheCountsBalanced) {
  open(make_frames_at_5_khz(10'000));
  std::latch released(1);
  record_to_the_end({.traces = std::make_unique<StalledDisk>(make_test_journal(), released), .backlog_bytes = 10'000});
  released.count_down();
  acquisition->stop_recording();

  const AcquisitionStatus status = acquisition->get_status();
  EXPECT_EQ(status.counts.captured, 10'000);
  EXPECT_EQ(status.counts.tracked + status.counts.dropped, 10'000);
  EXPECT_GT(status.counts.tracked, 0);
  EXPECT_GT(status.counts.dropped, 9'000);
  EXPECT_GT(status.frames_unviewed, 0);
  EXPECT_THAT(acquisition->take_notices(), Contains(HasSubstr("the disk is not keeping up")));
  EXPECT_EQ(finish_recording(run).counts, status.counts);
}

TEST_F(AccountingTest, AFullDiskEndsTheRecordingAndKeepsWhatFitted) {
  open(make_frames_at_5_khz(1000));
  {
    const FileSizeLimit limit(20'000);
    record_to_the_end({make_test_journal()});
    EXPECT_THAT(capture_error([&] { acquisition->stop_recording(); }), HasSubstr("run.h5: cannot write"));
  }
  EXPECT_EQ(acquisition->get_status().counts.tracked, 1000);
  EXPECT_GT(finish_recording(run).counts.tracked, 105);  // a frame takes 174 bytes
}

TEST_F(AccountingTest, ASilentCameraIsReportedOnce) {
  open(make_frames_at_5_khz(10));
  camera->timeouts = 100;
  record_to_the_end({make_test_journal()});
  EXPECT_THAT(acquisition->take_notices(), ElementsAre(HasSubstr("stopped sending")));
}

TEST_F(AccountingTest, ACameraThatFailsLeavesItsFramesAndTheCause) {
  open(make_frames_at_5_khz(10));
  camera->fails = true;
  record_to_the_end({make_test_journal()});
  acquisition->stop_recording();
  EXPECT_EQ(acquisition->get_status().failure, "the cable is out");
  EXPECT_EQ(capture_error([&] { acquisition->wait_for_next_frame(10, Pixels::omit); }), "the cable is out");
  EXPECT_EQ(finish_recording(run).counts.tracked, 10);
  EXPECT_THAT(read_saved_texts(run, "acquisition/events/text"), Contains("the cable is out"));
}

}  // namespace
}  // namespace beadtrack
