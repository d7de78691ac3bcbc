// Devices that fail, played by CPU lanes that throw.

#include "core/queue/tracker_queue.h"
#include "cputrack/cpu_backend.h"
#include "tests/core/queue/support.h"

namespace beadtrack {
namespace {

enum class Fault : std::uint8_t { none, at_start, at_finish };

TrackerSettings make_cpu_settings(int threads) {
  TrackerSettings settings = on_backend(BackendKind::cpu);
  settings.roi_px = sample().tables.roi_px;
  settings.threads = threads;
  return settings;
}

std::unique_ptr<Backend> make_cpu(int threads) {
  return make_cpu_backend(make_cpu_settings(threads), get_simd_kernels().front());
}

/// Fails on its second batch.
class FaultyExecutor final : public BatchExecutor {
 public:
  FaultyExecutor(std::unique_ptr<BatchExecutor> executor, std::size_t device, Fault fault)
      : executor_(std::move(executor)), device_(device), fault_(fault) {}

  [[nodiscard]] std::string get_device_name() const override { return fmt::format("card {}", device_); }
  void start(const Batch& /*batch*/) override {
    if (++batches_ > 1 && fault_ == Fault::at_start) {
      throw Error("unplugged");
    }
  }
  void finish(const Batch& batch) override {
    if (batches_ > 1 && fault_ == Fault::at_finish) {
      std::ranges::for_each(batch.slices, &Slice::set_missing);
      throw Error("unplugged");
    }
    executor_->finish(batch);
  }

 private:
  std::unique_ptr<BatchExecutor> executor_;
  std::size_t device_;
  Fault fault_;
  int batches_ = 0;
};

/// Two lanes for each device.
class FaultyBackend final : public Backend {
 public:
  explicit FaultyBackend(std::vector<Fault> devices)
      : devices_(std::move(devices)), cpu_(make_cpu(2 * static_cast<int>(devices_.size()))) {}

  [[nodiscard]] BackendTraits get_traits() const override {
    return {.description = "cards", .small_batch_regions = 6, .large_batch_regions = 12, .asynchronous = true};
  }
  std::vector<std::unique_ptr<BatchExecutor>> make_executors() override {
    auto lanes = cpu_->make_executors();
    for (std::size_t i = 0; i < lanes.size(); ++i) {
      lanes[i] = std::make_unique<FaultyExecutor>(std::move(lanes[i]), i / 2, devices_[i / 2]);
    }
    return lanes;
  }

 private:
  std::vector<Fault> devices_;
  std::unique_ptr<Backend> cpu_;
};

std::unique_ptr<QueuedTracker> make_faulty_tracker(std::vector<Fault> devices, BackendFactory fallback) {
  auto tracker = std::make_unique<TrackerQueue>(
      make_cpu_settings(1), std::make_unique<FaultyBackend>(std::move(devices)), std::move(fallback));
  tracker->set_tables(&sample().tables);
  return tracker;
}

constexpr int disturbed_frames = 40;

std::vector<Result> make_undisturbed() {
  return track_singly(*make_tracker_for(sample(), make_cpu_settings(1)), sample().scene, disturbed_frames);
}

TEST(DeviceFailure, AnotherDeviceRedoesTheFrames) {
  for (const Fault fault : {Fault::at_start, Fault::at_finish}) {
    const auto tracker = make_faulty_tracker({fault, Fault::none}, nullptr);
    expect_identical(track_singly(*tracker, sample().scene, disturbed_frames), make_undisturbed());
    EXPECT_THAT(tracker->take_notices(),
                testing::ElementsAre("card 0 failed (unplugged); its frames go to the remaining devices"));
    EXPECT_THAT(tracker->take_notices(), testing::IsEmpty());
  }
}

TEST(DeviceFailure, TheCpuTakesOverFromTheLastDevice) {
  for (const auto run : {track_singly, track_backlog}) {
    const auto tracker = make_faulty_tracker({Fault::at_finish, Fault::at_start}, [] { return make_cpu(2); });
    expect_identical(run(*tracker, sample().scene, disturbed_frames), make_undisturbed());
    EXPECT_THAT(tracker->take_notices(),
                testing::ElementsAre(testing::HasSubstr("remaining"), testing::HasSubstr("go to cpu")));
    EXPECT_THAT(tracker->description(), testing::StartsWith("cpu"));
  }
}

TEST(DeviceFailure, WithNothingLeftFramesAreMissingAndCallsThrow) {
  const auto tracker =
      make_faulty_tracker({Fault::at_finish}, []() -> std::unique_ptr<Backend> { throw Error("no room"); });
  const Scene& scene = sample().scene;
  // Each of the two lanes is good for one frame.
  Status status = Status::ok;
  for (int i = 0; i < 3 && status == Status::ok; ++i) {
    status = track(*tracker, make_owned_frame(*tracker, scene, 0), scene.get_regions())[0].status;
  }
  EXPECT_EQ(get_name(status), "frame_missing");
  expect_error([&] { tracker->flush(); }, "card 0 failed (unplugged), and so did its replacement (no room)");
  expect_error([&] { track_singly(*tracker, scene, 1); }, "unplugged");
  expect_error([&] { fetch_exactly(*tracker, 1); }, "unplugged");
}

}  // namespace
}  // namespace beadtrack
