#include "tests/core/queue/support.h"

namespace beadtrack {
namespace {

class Gpu : public testing::Test {
 protected:
  void SetUp() override { require_gpu(); }

  TrackerSettings settings = on_backend(BackendKind::cuda);
};

/// Frames this large are copied in bulk from a backlog, and read in place when alone.
const Sample& get_large_sample() { return sample(48, PixelType::u16, 400); }

TEST_F(Gpu, TwoDevicesGiveTheResultsOfOne) {
  const Scene& scene = get_large_sample().scene;
  const auto calibration =
      std::make_shared<PixelCalibration>(scene.format().width, scene.format().height, std::span<const float>(),
                                         std::vector<float>(scene.format().pixel_count(), 1.1F));
  const auto make = [&](std::vector<int> devices) {
    settings.devices = std::move(devices);
    auto tracker = make_tracker_for(get_large_sample(), settings);
    tracker->set_calibration(calibration);
    tracker->set_radial_weights(std::array{0.5F, 1.0F});
    return tracker;
  };
  const auto expected = track_singly(*make({0}), scene, 12);
  expect_true(scene, expected);
  const auto both = make({0, 0});
  EXPECT_THAT(both->description(), testing::HasSubstr("instance 2"));
  expect_identical(track_backlog(*both, scene, 12), expected);
}

TEST_F(Gpu, FramesOnTheDeviceGiveTheSameResults) {
  const Scene& scene = get_large_sample().scene;
  const auto tracker = make_tracker_for(get_large_sample(), settings);
  const Image image = scene.render(0);
  const auto pixels = copy_to_device({image.view().data, image.format().bytes()}, 0);
  Frame frame = get_frame({image.format(), pixels.get()});
  frame.owner = pixels;
  expect_error([&] { tracker->submit(frame, scene.get_regions()); }, "not in the memory of the host");
  frame.device = 0;
  expect_identical(track(*tracker, frame, scene.get_regions()), track_singly(*tracker, scene, 1));
}

TEST_F(Gpu, AFrameLargerThanABatchIsSplit) {
  const Sample& small = sample(16, PixelType::u16, 2);
  const auto tracker = make_tracker_for(small, settings);
  const Frame frame = make_owned_frame(*tracker, small.scene, 0);
  const Result expected = track(*tracker, frame, small.scene.get_regions())[1];
  const std::vector<Region> regions(5000, small.scene.get_regions()[1]);
  expect_identical(track(*tracker, frame, regions), std::vector<Result>(regions.size(), expected));
}

TEST_F(Gpu, AnUnknownDeviceIsNamed) {
  settings.devices = {0, 99};
  expect_error([&] { make_tracker(settings); }, "no CUDA GPU 99");
}

TEST(MakeTracker, AutomaticTakesAGpuIfThereIsOne) {
  const bool has_gpu = get_cuda_device_count() > 0;
  EXPECT_THAT(make_tracker({})->description(), testing::StartsWith(has_gpu ? "cuda" : "cpu"));
  if (!has_gpu) {
    expect_error([] { make_tracker(on_backend(BackendKind::cuda)); }, "CUDA cannot be used: ");
  }
}

}  // namespace
}  // namespace beadtrack
