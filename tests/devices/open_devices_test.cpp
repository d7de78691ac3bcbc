#include "devices/open_devices.h"

#include "tests/devices/cameras/camera_support.h"

namespace beadtrack {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(OpenDevices, TheSimulatedCameraBringsItsStages) {
  DeviceSpecs specs{.camera = "sim:beads=2,seed=7,paced=0", .magnet_rotation = "none"};
  specs.camera_settings.rate_hz = 50;
  const Devices devices = open_devices(specs);
  EXPECT_EQ(devices.rig->get_truth().beads.size(), 2);
  EXPECT_EQ(devices.rig->get_settings().seed, 7);
  EXPECT_EQ(devices.camera->get_state().rate_hz, 50);
  EXPECT_FALSE(devices.camera->get_state().paced);
  EXPECT_EQ(devices.get_stage(Axis::focus), devices.rig->get_stage(Axis::focus).get());
  EXPECT_EQ(devices.get_stage(Axis::magnet_height)->get_axis(), Axis::magnet_height);
  EXPECT_EQ(devices.get_stage(Axis::magnet_rotation), nullptr);
}

TEST(OpenDevices, NamesWhatIsWrong) {
  for (const auto& [camera, cause] :
       std::vector<std::pair<std::string, std::string>>{{"", "is not sim"},
                                                        {"webcam", "is not sim"},
                                                        {"file:", "is not sim"},
                                                        {"genicam", "is not sim"},
                                                        {"sim:fast", "OPTION=VALUE"},
                                                        {"sim:bead=3", "no option bead; sim takes beads"},
                                                        {"sim:beads=1.5", "whole number"},
                                                        {"sim:beads=1,beads=2", "twice"},
                                                        {"sim:rate_hz=nan", "must be a number"},
                                                        {"sim:rate_hz=0", "rate_hz is 0"},
                                                        {"sim:beads=100,width=200,height=200", "need a height"},
                                                        {"sim:\n", "control character"}}) {
    const DeviceSpecs specs{.camera = camera};
    EXPECT_THAT(capture_error([&] { open_devices(specs); }), HasSubstr(cause));
  }
  EXPECT_THAT(capture_error([] { open_devices({.focus = "zaber:1"}); }), HasSubstr("the focus stage"));
}

class FileCamera : public FileTest {
 protected:
  /// Of frames of 2 by 2 bytes.
  Devices open(std::string_view pixels, const std::string& options, const CameraSettings& settings = {}) {
    return open_devices({.camera = "file:" + save("a,b.raw", pixels).string() + options,
                         .camera_settings = settings,
                         .raw_layout = "2x2:u8"});
  }

  Image image_;
};

TEST_F(FileCamera, PlaysEachFrameOnceFromEachStart) {
  const Devices devices = open("abcdefgh", "", {.rate_hz = 1000, .crop = Crop{1, 0, 1, 2}});
  Camera& camera = *devices.camera;
  EXPECT_EQ(devices.get_stage(Axis::focus), nullptr);
  EXPECT_EQ(camera.get_state().left, 1);
  for (int play = 0; play < 2; ++play) {
    camera.start();
    EXPECT_EQ(grab_into(camera, image_).id, 0);
    EXPECT_THAT(get_values(image_), ElementsAre('b', 'd'));
    EXPECT_FALSE(camera.is_ended());
    EXPECT_DOUBLE_EQ(grab_into(camera, image_).time_s, 0.001);
    EXPECT_THAT(get_values(image_), ElementsAre('f', 'h'));
    EXPECT_TRUE(camera.is_ended());
    EXPECT_FALSE(camera.grab(image_.data(), std::chrono::hours(1)));
    camera.stop();
  }
  EXPECT_THAT(capture_error([&] { camera.configure({.exposure_s = 0.01}); }), HasSubstr("cannot be set"));
}

TEST_F(FileCamera, TimesOutBetweenFrames) {
  const Devices devices = open("abcdefgh", "", {.rate_hz = 0.001});
  devices.camera->start();
  grab_into(*devices.camera, image_);
  EXPECT_FALSE(devices.camera->grab(image_.data(), std::chrono::milliseconds(1)));
}

TEST_F(FileCamera, AStampedCounterShowsTheGaps) {
  const Devices devices = open("\xFEzzz\xFFzzz\x02zzz", ",counter=1,paced=0");
  devices.camera->start();
  EXPECT_EQ(grab_into(*devices.camera, image_).id, 0);
  EXPECT_EQ(grab_into(*devices.camera, image_).id, 1);
  const GrabbedFrame last = grab_into(*devices.camera, image_);
  EXPECT_EQ(last.id, 4);
  EXPECT_DOUBLE_EQ(last.time_s, 0.04);
  EXPECT_THAT(get_values(image_), testing::Each('z'));
}

}  // namespace
}  // namespace beadtrack
