#include "devices/cameras/genicam_camera.h"

#include <thread>

#include "devices/cameras/aravis_call.h"
#include "devices/open_devices.h"
#include "tests/devices/cameras/camera_support.h"

namespace beadtrack {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

struct SentFrame {
  std::uint64_t id;
  std::uint64_t time_ms;
  std::vector<std::byte> bytes;
};

/// Aravis's fake camera within this process, taught the packed formats. It sends the frames of a script, and then
/// empty ones.
class Genicam : public FileTest {
 protected:
  Genicam() {
    // Discovery on the others would broadcast.
    for (unsigned i = 0; i < arv_get_n_interfaces(); ++i) {
      arv_disable_interface(arv_get_interface_id(i));
    }
    arv_enable_interface("Fake");

    std::size_t size = 0;
    const char* const text = arv_fake_camera_get_genicam_xml(sizer_.get(), &size);
    std::string xml(text, size);
    xml.insert(xml.find("<EnumEntry Name=\"Mono8\""),
               "<EnumEntry Name=\"Mono10p\"><Value>0x010A0046</Value></EnumEntry>"
               "<EnumEntry Name=\"Mono12p\"><Value>0x010C0047</Value></EnumEntry>"
               "<EnumEntry Name=\"Mono12Packed\"><Value>0x010C0006</Value></EnumEntry>");
    arv_set_fake_camera_genicam_filename(save("camera.xml", xml).c_str());
    device_.reset(arv_fake_device_new("1", nullptr));
    arv_set_fake_camera_genicam_filename(nullptr);
    arv_fake_camera_set_fill_pattern(get_fake_camera(), fill, this);
    arv_fake_camera_set_fill_pattern(
        labeller_.get(), [](ArvBuffer*, void*, guint32, guint32, ArvPixelFormat) {}, nullptr);
  }

  /// Of frames of 4 by 1 pixels.
  void play(const std::string& format, std::vector<SentFrame> script, const GenicamSettings& settings = {}) {
    camera_.reset();
    script_ = std::move(script);
    sent_ = 0;
    camera_ = make_genicam_camera(device_.get(), settings);
    camera_->configure({.rate_hz = 500, .crop = Crop{0, 0, 4, 1}, .pixel_format = format});
    camera_->start();
  }
  GrabbedFrame grab() { return grab_into(*camera_, image_); }
  std::vector<std::uint64_t> get_scripted_ids() {
    std::vector<std::uint64_t> ids(script_.size());
    std::generate(ids.begin(), ids.end(), [&] { return grab().id; });
    return ids;
  }
  ArvFakeCamera* get_fake_camera() { return arv_fake_device_get_fake_camera(ARV_FAKE_DEVICE(device_.get())); }

  /// Only a fake camera's own pattern can set how many bytes a buffer holds. So one camera fills that many, and
  /// another restores the frame's size and format.
  static void fill(ArvBuffer* buffer, void* test, guint32 /*exposure_us*/, guint32 /*gain*/, ArvPixelFormat format) {
    auto& self = *static_cast<Genicam*>(test);
    if (self.sent_ == self.script_.size()) {
      return;
    }
    const SentFrame& frame = self.script_[self.sent_++];
    const auto fill_row = [buffer](ArvFakeCamera* camera, std::size_t width, ArvPixelFormat pixel_format) {
      arv_fake_camera_write_register(camera, ARV_FAKE_CAMERA_REGISTER_WIDTH, width);
      arv_fake_camera_write_register(camera, ARV_FAKE_CAMERA_REGISTER_HEIGHT, 1);
      arv_fake_camera_write_register(camera, ARV_FAKE_CAMERA_REGISTER_PIXEL_FORMAT, pixel_format);
      arv_fake_camera_fill_buffer(camera, buffer, nullptr);
    };
    fill_row(self.sizer_.get(), frame.bytes.size(), ARV_PIXEL_FORMAT_MONO_8);
    fill_row(self.labeller_.get(), 4, format);
    std::memcpy(const_cast<void*>(arv_buffer_get_data(buffer, nullptr)), frame.bytes.data(), frame.bytes.size());
    arv_buffer_set_frame_id(buffer, frame.id);
    arv_buffer_set_timestamp(buffer, (1000 + frame.time_ms) * 1'000'000);
  }

  const std::vector<std::byte> whole_ = get_bytes_of({1, 2, 3, 4});
  std::vector<SentFrame> script_;
  std::atomic<std::size_t> sent_ = 0;
  Referenced<ArvFakeCamera> sizer_{arv_fake_camera_new("2")};
  Referenced<ArvFakeCamera> labeller_{arv_fake_camera_new("3")};
  Referenced<ArvDevice> device_;
  std::shared_ptr<Camera> camera_;
  Image image_;
};

TEST_F(Genicam, OpensByNameTakesSettingsAndRestarts) {
  for (const std::string name : {"genicam:Fake_1", "genicam:fake"}) {
    const CameraSettings settings{
        .exposure_s = 0.002, .rate_hz = 250, .gain_db = 3, .crop = Crop{16, 8, 64, 32}, .pixel_format = "Mono16"};
    camera_ = open_devices({.camera = name, .camera_settings = settings}).camera;
    const CameraState state = camera_->get_state();
    EXPECT_EQ(camera_->get_description(), "Aravis Fake");
    EXPECT_EQ(state.format, (ImageFormat{64, 32, PixelType::u16}));
    EXPECT_THAT((std::array{state.left, state.top}), ElementsAre(16, 8));
    EXPECT_THAT((std::array{state.exposure_s, state.rate_hz, state.gain_db}), ElementsAre(0.002, 250, 3));
    for (int run = 0; run < 2; ++run) {
      camera_->start();
      EXPECT_EQ(grab().id, 0);
      const GrabbedFrame second = grab();
      EXPECT_EQ(second.id, 1);
      EXPECT_TRUE(second.complete);
      camera_->stop();
    }
  }
}

TEST_F(Genicam, NamesWhatItCannotDo) {
  EXPECT_THAT(capture_error([] { open_genicam_camera("absent"); }), HasSubstr("genicam:absent: cannot open"));
  camera_ = open_genicam_camera("fake");
  EXPECT_THAT(capture_error([&] { camera_->configure({.exposure_s = 500}); }), HasSubstr("exposure_s is 500"));
  EXPECT_THAT(capture_error([&] { camera_->configure({.crop = Crop{0, 0, 4096, 8}}); }), HasSubstr("1 to 2048"));
  EXPECT_THAT(capture_error([&] { camera_->configure({.pixel_format = "Mono12p"}); }), HasSubstr("format Mono12p"));
  EXPECT_THAT(capture_error([&] { grab(); }), HasSubstr("is stopped"));
}

TEST_F(Genicam, UnpacksPackedPixels) {
  play("Mono10p", {{1, 0, get_bytes_of({0x00, 0x04, 0x00, 0xE0, 0xFF})}});
  EXPECT_TRUE(grab().complete);
  EXPECT_THAT(get_values(image_), ElementsAre(0, 1, 512, 1023));
  play("Mono12p", {{1, 0, get_bytes_of({0xBC, 0x3A, 0x12, 0xFF, 0x1F, 0x00})}});
  EXPECT_TRUE(grab().complete);
  EXPECT_THAT(get_values(image_), ElementsAre(0xABC, 0x123, 0xFFF, 1));
  play("Mono12Packed", {{1, 0, get_bytes_of({0xAB, 0x3C, 0x12, 0xFF, 0x1F, 0x00})}});
  EXPECT_TRUE(grab().complete);
  EXPECT_THAT(get_values(image_), ElementsAre(0xABC, 0x123, 0xFFF, 1));
}

TEST_F(Genicam, OnlyLostFramesMakeAGap) {
  play("Mono8", {{65534, 0, whole_}, {65535, 2, whole_}, {1, 4, whole_}, {900, 6, whole_}, {903, 12, whole_}});
  EXPECT_THAT(get_scripted_ids(), ElementsAre(0, 1, 2, 3, 6));
}

TEST_F(Genicam, AShortBufferIsFlaggedIncomplete) {
  play("Mono8", {{1, 0, whole_}, {2, 2, get_bytes_of({1, 2, 3})}, {3, 4, whole_}});
  for (std::uint64_t id = 0; id < 3; ++id) {
    const GrabbedFrame frame = grab();
    EXPECT_EQ(frame.id, id);
    EXPECT_EQ(frame.complete, id != 1);
  }
}

TEST_F(Genicam, AStampedCounterGivesTheIds) {
  play("Mono8",
       {{1, 0, get_bytes_of({0xFF, 0xFF, 7, 8})},
        {2, 2, get_bytes_of({0, 0, 7, 8})},
        {3, 8, get_bytes_of({3, 0, 7, 8})}},
       {.counter = {.bytes = 2}});
  EXPECT_THAT(get_scripted_ids(), ElementsAre(0, 1, 4));
  EXPECT_THAT(get_values(image_), ElementsAre(7, 7, 7, 8));
}

TEST_F(Genicam, WaitingFramesAreNotFresh) {
  play("Mono8", std::vector<SentFrame>(20, {1, 0, whole_}));
  while (sent_ < script_.size()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  EXPECT_GE(camera_->get_first_unexposed_id(), script_.size());
}

TEST_F(Genicam, ALostCameraIsAnError) {
  play("Mono8", {});
  g_signal_emit_by_name(device_.get(), "control-lost");
  EXPECT_THAT(capture_error([&] {
                image_ = Image(camera_->get_state().format);
                while (camera_->grab(image_.data(), {})) {
                }
              }),
              HasSubstr("was lost"));
}

}  // namespace
}  // namespace beadtrack
