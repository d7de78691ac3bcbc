#include "devices/simulator/simulated_rig.h"

#include "core/pixel_format.h"
#include "core/require_range.h"
#include "devices/bead_simulator.h"
#include "devices/simulator/simulated_sample.h"
#include "devices/simulator/simulated_stage.h"

namespace beadtrack {
namespace {

constexpr double default_duty = 0.8;  // the fraction of a frame's time that is exposed
constexpr double ring_radius_spacings = 0.6;

Optics get_optics_of(const RigSettings& settings) {
  require_range("bead_radius_um", settings.bead_radius_um, 0.1, 5);
  require_range("pixel_um", settings.pixel_um, 0.01, 1);
  return {.bead_radius_um = settings.bead_radius_um,
          .pixel_um = settings.pixel_um,
          .z_min_um = -1,
          .z_max_um = 11 + settings.contour_length_um,
          .radius_um = std::clamp(ring_radius_spacings * settings.spacing_px * settings.pixel_um,
                                  3 * settings.bead_radius_um, 16.0)};
}

}  // namespace

/// Renders each frame when it is grabbed, from where the stages were when it was exposed.
class SimulatedRig::RigCamera final : public Camera {
 public:
  explicit RigCamera(const RigSettings& settings)
      : settings_(settings),
        clock_(std::make_shared<RigClock>(settings.paced)),
        sample_(settings),
        rings_(get_optics_of(settings)),
        crop_{0, 0, sample_.get_width(), sample_.get_height()} {
    require_range("pipeline_frames", settings.pipeline_frames, 0, 1000);
    require_range("buffer_frames", settings.buffer_frames, 1, 1e6);
    for (const Axis axis : all_axes) {
      stages_.push_back(std::make_shared<SimulatedStage>(axis, settings, clock_));
    }
    configure({.rate_hz = settings.rate_hz});
    expose(0, 0, 0);
  }

  [[nodiscard]] std::string get_description() const override { return "simulated camera"; }

  [[nodiscard]] CameraState get_state() const override {
    return {.format = {crop_.width, crop_.height, format_.get_type()},
            .left = crop_.left,
            .top = crop_.top,
            .exposure_s = get_exposure_s(),
            .rate_hz = rate_hz_,
            .gain_db = gain_db_,
            .pixel_format = std::string(format_.name),
            .paced = settings_.paced};
  }

  void configure(const CameraSettings& requested) override {
    require_stopped(running_);
    validate(requested, sample_.get_width(), sample_.get_height());
    require_range("gain_db", requested.gain_db.value_or(0), -20, 40);
    const std::optional<double> exposure_s = requested.exposure_s ? requested.exposure_s : exposure_s_;
    if (requested.rate_hz && exposure_s && *exposure_s > 1 / *requested.rate_hz) {
      throw Error("an exposure of {:g} s is too long for {:g} frames a second", *exposure_s, *requested.rate_hz);
    }
    format_ = get_pixel_format_named(requested.pixel_format.value_or(std::string(format_.name)));
    exposure_s_ = exposure_s;
    rate_hz_ = requested.rate_hz.value_or(exposure_s ? std::min(rate_hz_, 1 / *exposure_s) : rate_hz_);
    gain_db_ = requested.gain_db.value_or(gain_db_);
    crop_ = requested.crop.value_or(crop_);
    lit_.emplace(make_simulator_settings(Illumination{}.level), rings_);
    unlit_.emplace(make_simulator_settings(0), rings_);
    sensor_image_ = Image(lit_->format());
  }

  void start() override {
    require_stopped(running_);
    clock_->set_camera_running(true);
    start_s_ = clock_->get_now_s();
    next_id_ = 0;
    running_ = true;
  }

  void stop() override {
    clock_->set_camera_running(false);
    running_ = false;
  }

  std::optional<GrabbedFrame> grab(std::byte* pixels, std::chrono::microseconds timeout) override {
    require_running(running_);
    const std::uint64_t delay_frames = 1 + settings_.pipeline_frames;
    if (!clock_->wait_for_frame(start_s_ + get_time(next_id_ + delay_frames), timeout)) {
      return std::nullopt;
    }
    const std::uint64_t kept_frames = delay_frames + settings_.buffer_frames;
    const std::uint64_t oldest_id = std::max(get_first_unexposed_id(), kept_frames) - kept_frames;
    const std::uint64_t id = next_id_ == 0 ? 0 : std::max(next_id_, oldest_id);
    next_id_ = id + 1;
    expose(id, start_s_ + get_time(id), get_exposure_s());
    render(pixels);
    return GrabbedFrame{.id = id, .time_s = get_time(id)};
  }

  [[nodiscard]] std::uint64_t get_first_unexposed_id() const override {
    constexpr double rounding_frames = 1e-6;
    return static_cast<std::uint64_t>((clock_->get_now_s() - start_s_) * rate_hz_ + 1 - rounding_frames);
  }

  [[nodiscard]] const std::shared_ptr<SimulatedStage>& get_stage(Axis axis) const {
    return stages_.at(static_cast<std::size_t>(axis));
  }
  [[nodiscard]] RigTruth get_truth() const {
    const std::lock_guard lock(sample_mutex_);
    return truth_;
  }
  void set_scene(RigScene scene) { scene_ = scene; }
  void loosen(int bead) {
    const std::lock_guard lock(sample_mutex_);
    sample_.loosen(bead);
  }

 private:
  [[nodiscard]] double get_exposure_s() const { return exposure_s_.value_or(default_duty / rate_hz_); }
  [[nodiscard]] double get_time(std::uint64_t id) const { return static_cast<double>(id) / rate_hz_; }

  /// Gain reaches full scale with fewer electrons.
  [[nodiscard]] SimulatorSettings make_simulator_settings(double level) const {
    const double gain = std::pow(10, gain_db_ / 20);
    return {.width = sample_.get_width(),
            .height = sample_.get_height(),
            .light = {.level = level * gain, .vignetting = settings_.vignetting},
            .sensor = {.bits = format_.bits,
                       .full_well_e = Sensor{}.full_well_e / gain,
                       .gain_spread = settings_.gain_spread},
            .seed = settings_.seed};
  }

  void expose(std::uint64_t id, double start_s, double duration_s) {
    const double middle_s = start_s + duration_s / 2;
    const std::lock_guard lock(sample_mutex_);
    truth_.frame_id = id;
    truth_.focus_um = get_stage(Axis::focus)->get_position_at(middle_s);
    truth_.magnet_height_mm = get_stage(Axis::magnet_height)->get_position_at(middle_s);
    truth_.magnet_turns = get_stage(Axis::magnet_rotation)->get_position_at(middle_s);
    sample_.expose(start_s, duration_s, truth_);
  }

  void render(std::byte* pixels) {
    const RigScene scene = scene_;
    visible_.clear();
    for (const BeadTruth& bead : truth_.beads) {
      if (scene == RigScene::beads && bead.z_um >= rings_.get_optics().z_min_um &&
          bead.z_um <= rings_.get_optics().z_max_um) {
        visible_.push_back({.x_px = bead.x_px, .y_px = bead.y_px, .z_um = bead.z_um});
      }
    }
    (scene == RigScene::dark ? unlit_ : lit_)->render_into(visible_, rendered_frames_++, sensor_image_.data());
    copy_pixels(sensor_image_.view().crop(crop_.left, crop_.top, crop_.width, crop_.height), pixels);
  }

  RigSettings settings_;
  std::shared_ptr<RigClock> clock_;
  std::vector<std::shared_ptr<SimulatedStage>> stages_;
  std::atomic<RigScene> scene_ = RigScene::beads;

  mutable std::mutex sample_mutex_;  ///< guards the next two, though the grabbing thread may read them freely
  SimulatedSample sample_;
  RigTruth truth_;

  RingPattern rings_;
  std::optional<BeadSimulator> lit_;
  std::optional<BeadSimulator> unlit_;
  std::vector<SimulatedBead> visible_;
  Image sensor_image_;

  Crop crop_;
  PixelFormat format_ = get_pixel_format_named("Mono8");
  std::optional<double> exposure_s_;
  double rate_hz_ = 0;
  double gain_db_ = 0;

  bool running_ = false;
  double start_s_ = 0;
  std::uint64_t next_id_ = 0;
  std::uint64_t rendered_frames_ = 0;
};

SimulatedRig::SimulatedRig(const RigSettings& settings)
    : settings_(settings), camera_(std::make_shared<RigCamera>(settings)) {}

std::shared_ptr<Camera> SimulatedRig::get_camera() const { return camera_; }
std::shared_ptr<Stage> SimulatedRig::get_stage(Axis axis) const { return camera_->get_stage(axis); }
RigTruth SimulatedRig::get_truth() const { return camera_->get_truth(); }
void SimulatedRig::set_scene(RigScene scene) { camera_->set_scene(scene); }
void SimulatedRig::loosen(int bead) { camera_->loosen(bead); }

}  // namespace beadtrack
