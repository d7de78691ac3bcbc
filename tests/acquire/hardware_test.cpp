#include "acquire/experiment.h"
#include "devices/bead_simulator.h"
#include "devices/cameras/aravis_call.h"
#include "devices/cameras/genicam_camera.h"
#include "io/recording_file.h"
#include "tests/acquire/saved_traces.h"
#include "tests/devices/motion/gcs_mock.h"
#include "tests/io/file_test.h"

namespace beadtrack {
namespace {

/// The real drivers in a closed loop: Aravis's in-process camera sees two beads at the mock controller's focus.
class Drivers : public FileTest {
 protected:
  Drivers() {
    // Discovery on the others would broadcast.
    for (unsigned i = 0; i < arv_get_n_interfaces(); ++i) {
      arv_disable_interface(arv_get_interface_id(i));
    }
    arv_enable_interface("Fake");
    device_.reset(arv_fake_device_new("1", nullptr));
    arv_fake_camera_set_fill_pattern(arv_fake_device_get_fake_camera(ARV_FAKE_DEVICE(device_.get())), fill, this);
    arv_fake_camera_write_register(sizer_.get(), ARV_FAKE_CAMERA_REGISTER_WIDTH, 160);
    arv_fake_camera_write_register(sizer_.get(), ARV_FAKE_CAMERA_REGISTER_HEIGHT, 96);
    devices_ = open_devices({.camera = "sim", .focus = fmt::format("gcs:{},axis=A,offset=5", controller_.get_port())});
    devices_.camera = make_genicam_camera(device_.get());
    devices_.camera->configure({.rate_hz = 100, .crop = Crop{0, 0, 160, 96}, .pixel_format = "Mono8"});
  }

  static void fill(ArvBuffer* buffer, void* test, guint32 /*exposure_us*/, guint32 /*gain*/,
                   ArvPixelFormat /*format*/) {
    auto& self = *static_cast<Drivers*>(test);
    // Only a fake camera's own pattern can set how many bytes a buffer holds.
    arv_fake_camera_fill_buffer(self.sizer_.get(), buffer, nullptr);
    const double z_um = self.controller_.position_of_a - 5;
    const std::array beads{SimulatedBead{40.3, 48.6, z_um}, SimulatedBead{120.8, 47.1, z_um}};
    self.simulator_.render_into(beads, self.frames_++,
                                static_cast<std::byte*>(const_cast<void*>(arv_buffer_get_data(buffer, nullptr))));
  }

  GcsMock controller_;
  BeadSimulator simulator_{{.width = 160, .height = 96, .optics = {.z_min_um = 3, .z_max_um = 7}}};
  std::uint64_t frames_ = 0;
  Referenced<ArvFakeCamera> sizer_{arv_fake_camera_new("2")};
  Referenced<ArvDevice> device_;
  Devices devices_;
};

TEST_F(Drivers, SweepAndRecordAMoveOfTheFocus) {
  ExperimentPlan plan{.beads = {{0, 40, 48}, {1, 120, 48}}, .sweep = {.range_um = 2, .step_um = 0.1}};
  plan.references = {0};
  plan.protocol = parse_protocol("move focus 5.43\nwait 0.1\nsection up\nwait 0.3", devices_);
  Acquisition live(devices_, {});
  ASSERT_TRUE(prepare_experiment(live, plan));
  record_experiment(live, plan, {live.make_journal(get_output("run.h5"))});

  const FrameCounts counts = finish_recording(get_path("run.h5")).counts;
  EXPECT_EQ(counts.captured, counts.tracked + counts.dropped + counts.incomplete);
  const LiveFrame last = *live.wait_for_next_frame(devices_.camera->get_first_unexposed_id(), Pixels::omit);
  // Several times the noise of one frame.
  EXPECT_NEAR(last.results.at(1).x_px, 120.8, 0.05);
  EXPECT_NEAR(last.results.at(1).z_um, 5.43, 0.025);
  EXPECT_NEAR(last.info.focus_um, 5.43, 1e-5);
  EXPECT_THAT(read_saved(get_path("run.h5"), "acquisition/focus_um"),
              testing::Contains(testing::DoubleNear(5.43, 1e-5)));
  EXPECT_THAT(read_saved(get_path("run.h5"), "z_um"), testing::Contains(testing::DoubleNear(5.43, 0.025)));
}

}  // namespace
}  // namespace beadtrack
