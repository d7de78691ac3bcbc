#include "devices/simulator/simulated_rig.h"

#include <numeric>
#include <thread>

#include "devices/bead_simulator.h"
#include "devices/simulator/simulated_sample.h"
#include "tests/devices/cameras/camera_support.h"

namespace beadtrack {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

constexpr double kt_pn_um = 1.380649e-5 * 298.15;
/// A stuck bead and a tethered one.
constexpr RigSettings small_rig{.beads = 2, .references = 1, .spacing_px = 40, .paced = false};

double get_mean(const auto& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double get_covariance(const std::vector<double>& values, std::size_t lag = 0) {
  const double mean = get_mean(values);
  double sum = 0;
  for (std::size_t i = lag; i < values.size(); ++i) {
    sum += (values[i] - mean) * (values[i - lag] - mean);
  }
  return sum / static_cast<double>(values.size() - lag);
}

struct Trace {
  std::vector<double> x_um;
  std::vector<double> height_um;
};

/// Of a tether of 1.5 um. 40,000 frames leave the variances about 1% uncertain.
Trace get_trace(double force_pn, double period_s, double exposure_s) {
  SimulatedSample sample({.beads = 1, .references = 0, .max_force_pn = force_pn, .drift_x_um_per_s = 0});
  RigTruth truth;
  Trace trace;
  for (int frame = 0; frame < 40'000; ++frame) {
    sample.expose(frame * period_s, exposure_s, truth);
    trace.x_um.push_back(0.1 * truth.beads[0].x_px);
    trace.height_um.push_back(truth.beads[0].height_um);
  }
  return trace;
}

/// At a stretch of 0.9, the chain's force is 25.65 kT / P and its slope 501 kT / (P L).
constexpr double force_pn = 25.65 * kt_pn_um / 0.05;
constexpr double extension_um = 0.9 * 1.5;
constexpr double variance_um2 = kt_pn_um * extension_um / force_pn;
constexpr double relaxation_s = 6 * std::numbers::pi * 0.89e-3 * 0.5 * extension_um / force_pn;

TEST(SimulatedTether, HasTheChainsExtensionAndStiffnessAndStokesDrag) {
  const Trace trace = get_trace(force_pn, relaxation_s, 1e-7);
  EXPECT_NEAR(get_mean(trace.height_um), extension_um, 0.001);
  EXPECT_NEAR(get_covariance(trace.height_um) / (0.05 * 1.5 / 501), 1, 0.04);
  EXPECT_NEAR(get_covariance(trace.x_um) / variance_um2, 1, 0.04);
  EXPECT_NEAR(get_covariance(trace.x_um, 1) / get_covariance(trace.x_um), std::exp(-1), 0.02);
}

TEST(SimulatedTether, ExposureBlursTheMotion) {
  constexpr double ratio = 3;
  const Trace trace = get_trace(force_pn, ratio * relaxation_s, ratio * relaxation_s);
  const double kept = 2 / ratio - 2 * (1 - std::exp(-ratio)) / (ratio * ratio);
  EXPECT_NEAR(get_covariance(trace.x_um) / variance_um2 / kept, 1, 0.04);
  EXPECT_NEAR(get_covariance(trace.x_um, 1) / variance_um2, std::pow((1 - std::exp(-ratio)) / ratio, 2), 0.01);
}

class Rig : public testing::Test {
 protected:
  void build(const RigSettings& settings) {
    rig_.emplace(settings);
    camera_ = rig_->get_camera();
    focus_ = rig_->get_stage(Axis::focus);
  }
  GrabbedFrame grab() { return grab_into(*camera_, image_); }
  RigTruth get_truth_after(int frames) {
    for (int frame = 0; frame < frames; ++frame) {
      grab();
    }
    return rig_->get_truth();
  }

  std::optional<SimulatedRig> rig_;
  std::shared_ptr<Camera> camera_;
  std::shared_ptr<Stage> focus_;
  Image image_;
};

TEST_F(Rig, FramesShowTheTruth) {
  RigSettings settings = small_rig;
  settings.vignetting = 0;
  build(settings);
  camera_->start();
  std::vector<SimulatedBead> beads;
  for (const BeadTruth& bead : get_truth_after(3).beads) {
    beads.push_back({.x_px = bead.x_px, .y_px = bead.y_px, .z_um = bead.z_um});
  }
  const BeadSimulator clean({.width = image_.format().width,
                             .height = image_.format().height,
                             .optics = {.radius_um = 2.4},
                             .sensor = {.noise = false}});
  const std::vector<float> expected = get_values(clean.render(beads, 0));
  const std::vector<float> detected = get_values(image_);
  std::vector<double> errors(detected.size());
  std::transform(detected.begin(), detected.end(), expected.begin(), errors.begin(), std::minus());
  // The shot noise of 8,000 electrons is 1.14 steps, and each rounding adds 0.29.
  EXPECT_NEAR(std::sqrt(get_covariance(errors)), 1.22, 0.1);
}

TEST_F(Rig, TheSeedDecidesTheFrames) {
  const auto pixels_with = [&](std::uint64_t seed) {
    RigSettings settings = small_rig;
    settings.seed = seed;
    build(settings);
    camera_->start();
    get_truth_after(3);
    return get_values(image_);
  };
  EXPECT_EQ(pixels_with(1), pixels_with(1));
  EXPECT_NE(pixels_with(1), pixels_with(2));
}

TEST_F(Rig, FramesAreStaleUntilTheFirstFreshId) {
  RigSettings settings = small_rig;
  settings.pipeline_frames = 3;
  settings.focus_speed_um_per_s = 100;
  build(settings);
  camera_->start();
  grab();
  focus_->move_to(7);
  EXPECT_EQ(get_truth_after(3).focus_um, 5);
  EXPECT_NEAR(focus_->get_position(), 5 + 100 * 0.015, 1e-9);
  while (!focus_->is_settled()) {
    grab();
  }
  EXPECT_EQ(focus_->get_position(), 7);
  const std::uint64_t first_new_id = camera_->get_first_unexposed_id();
  EXPECT_LT(get_truth_after(1).focus_um, 6.9);
  while (grab().id < first_new_id) {
  }
  EXPECT_EQ(rig_->get_truth().focus_um, 7);
}

TEST_F(Rig, TheMagnetSetsTheForceAndTheSampleDrifts) {
  build(small_rig);
  const RigTruth before = rig_->get_truth();
  rig_->get_stage(Axis::magnet_height)->move_to(7);
  EXPECT_TRUE(rig_->get_stage(Axis::magnet_height)->wait_until_settled());
  camera_->start();
  const RigTruth after = get_truth_after(1);
  EXPECT_NEAR(after.force_pn / before.force_pn, std::exp(-6 / 1.5), 1e-9);
  EXPECT_LT(after.beads[1].height_um, before.beads[1].height_um - 0.1);
  // 0.6 s of travel, 0.02 s of settling and half an exposure
  EXPECT_NEAR(after.beads[0].x_px - before.beads[0].x_px, 0.622 * 0.002 / 0.1, 1e-9);
}

TEST_F(Rig, AReferenceComesLoose) {
  build(small_rig);
  camera_->start();
  EXPECT_EQ(get_truth_after(5).beads[0].height_um, 0);
  rig_->loosen(0);
  const BeadTruth bead = get_truth_after(50).beads[0];
  EXPECT_FALSE(bead.stuck);
  EXPECT_GT(bead.height_um, 0.1);
  EXPECT_THAT(capture_error([&] { rig_->loosen(1); }), HasSubstr("no stuck bead 1"));
}

TEST_F(Rig, ShowsDarkAndFlatFrames) {
  build(small_rig);
  camera_->start();
  rig_->set_scene(RigScene::dark);
  grab();
  EXPECT_THAT(get_values(image_), testing::Each(testing::Le(1)));
  rig_->set_scene(RigScene::flat);
  grab();
  EXPECT_THAT(get_values(image_), testing::Each(testing::FloatNear(100, 9)));
}

TEST_F(Rig, TakesSettingsOnlyWhileStopped) {
  build(small_rig);
  camera_->configure({.exposure_s = 0.01, .gain_db = 6, .crop = Crop{8, 4, 32, 16}, .pixel_format = "Mono12p"});
  EXPECT_EQ(camera_->get_state().format, (ImageFormat{32, 16, PixelType::u16}));
  EXPECT_EQ(camera_->get_state().rate_hz, 100);
  EXPECT_THAT(capture_error([&] { camera_->configure({.rate_hz = 200}); }), HasSubstr("too long"));
  EXPECT_THAT(capture_error([&] { camera_->configure({.crop = Crop{90, 0, 32, 16}}); }), HasSubstr("left"));
  EXPECT_THAT(capture_error([&] { grab(); }), HasSubstr("is stopped"));
  rig_->set_scene(RigScene::flat);
  camera_->start();
  grab();
  EXPECT_NEAR(get_mean(get_values(image_)) / 4095, 0.8, 0.03);
  EXPECT_THAT(capture_error([&] { camera_->configure({}); }), HasSubstr("stopped first"));
}

TEST_F(Rig, ALateReaderLosesFrames) {
  build({.beads = 0, .rate_hz = 10'000, .buffer_frames = 4});
  camera_->start();
  EXPECT_EQ(grab().id, 0);
  std::this_thread::sleep_for(10ms);
  const GrabbedFrame frame = grab();
  EXPECT_GT(frame.id, 90);
  EXPECT_DOUBLE_EQ(frame.time_s, static_cast<double>(frame.id) / 10'000);
}

TEST_F(Rig, StagesRefuseMovesBeyondTheirLimits) {
  build(small_rig);
  for (const double target : {-0.1, 10.1, static_cast<double>(NAN)}) {
    EXPECT_THAT(capture_error([&] { focus_->move_to(target); }), HasSubstr("its limits are 0 to 10"));
  }
  EXPECT_THAT(capture_error([&] { focus_->move_to(6, 0); }), HasSubstr("speed"));
  EXPECT_TRUE(focus_->is_settled());
  EXPECT_EQ(focus_->get_position(), 5);
}

TEST_F(Rig, AWaitEndsByCancellingTimeoutOrHalting) {
  build({.beads = 0});
  focus_->move_to(10, 1e-3);
  EXPECT_THAT(capture_error([&] { focus_->wait_until_settled({}, 1ms); }), HasSubstr("did not settle"));
  {
    const std::jthread waiter([&](const std::stop_token& cancel) { EXPECT_FALSE(focus_->wait_until_settled(cancel)); });
  }
  std::thread waiter([&] { EXPECT_TRUE(focus_->wait_until_settled()); });
  focus_->halt();
  waiter.join();
  EXPECT_LT(focus_->get_position(), 6);
}

TEST_F(Rig, AnUnpacedStageSettlesAsAnotherThreadGrabs) {
  build(small_rig);
  camera_->start();
  focus_->move_to(2);
  const std::jthread grabber([&](const std::stop_token& done) {
    while (!done.stop_requested()) {
      grab();
    }
  });
  EXPECT_TRUE(focus_->wait_until_settled());
  EXPECT_EQ(focus_->get_position(), 2);
}

}  // namespace
}  // namespace beadtrack
