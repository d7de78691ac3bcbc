#include "devices/open_devices.h"

#include "core/error.h"
#include "devices/cameras/file_camera.h"
#include "devices/cameras/genicam_camera.h"
#include "devices/motion/gcs_stage.h"
#include "devices/registry/device_spec.h"
#include "devices/simulator/simulated_stage.h"

namespace beadtrack {
namespace {

RigSettings read_rig_settings(DeviceSpec& spec) {
  if (!spec.get_target().empty()) {
    throw Error("sim takes OPTION=VALUE, not {}", spec.get_target());
  }
  RigSettings rig;
  spec.read("beads", rig.beads);
  spec.read("references", rig.references);
  spec.read("spacing_px", rig.spacing_px);
  spec.read("width", rig.width);
  spec.read("height", rig.height);
  spec.read("bead_radius_um", rig.bead_radius_um);
  spec.read("pixel_um", rig.pixel_um);
  spec.read("rate_hz", rig.rate_hz);
  spec.read("vignetting", rig.vignetting);
  spec.read("gain_spread", rig.gain_spread);
  spec.read("seed", rig.seed);
  spec.read("paced", rig.paced);
  spec.read("pipeline_frames", rig.pipeline_frames);
  spec.read("buffer_frames", rig.buffer_frames);
  spec.read("contour_length_um", rig.contour_length_um);
  spec.read("persistence_length_um", rig.persistence_length_um);
  spec.read("max_force_pn", rig.max_force_pn);
  spec.read("force_decay_mm", rig.force_decay_mm);
  spec.read("drift_x_um_per_s", rig.drift_x_um_per_s);
  spec.read("drift_y_um_per_s", rig.drift_y_um_per_s);
  spec.read("drift_z_um_per_s", rig.drift_z_um_per_s);
  spec.read("focus_speed_um_per_s", rig.focus_speed_um_per_s);
  spec.read("focus_settling_s", rig.focus_settling_s);
  spec.finish();
  return rig;
}

StampedCounter read_counter(DeviceSpec& spec) {
  StampedCounter counter;
  spec.read("counter", counter.bytes);
  spec.read("counter_big_endian", counter.big_endian);
  return counter;
}

std::optional<int> read_index(DeviceSpec& spec, const char* option) {
  int index = -1;
  spec.read(option, index);
  return index == -1 ? std::nullopt : std::optional(index);
}

Devices open_camera(const DeviceSpecs& specs) {
  validate_camera_kind(specs.camera);
  DeviceSpec spec(specs.camera);
  if (spec.get_kind() == "sim") {
    return make_simulated_devices(read_rig_settings(spec));
  }
  if (spec.get_kind() == "file") {
    bool paced = true;
    spec.read("paced", paced);
    const StampedCounter counter = read_counter(spec);
    const FrameChoice choice{read_index(spec, "channel"), read_index(spec, "position")};
    spec.finish();
    auto frames = open_frames(spec.get_target(), specs.raw_layout, choice);
    std::vector<std::string> warnings(frames->get_truncation_warning().empty() ? 0 : 1,
                                      frames->get_truncation_warning());
    return {.camera = make_file_camera(std::move(frames), paced, counter), .warnings = std::move(warnings)};
  }
  GenicamSettings settings{.counter = read_counter(spec)};
  spec.read("buffer_frames", settings.buffer_frames);
  spec.read("pipeline_frames", settings.pipeline_frames);
  spec.finish();
  return {.camera = open_genicam_camera(spec.get_target(), settings)};
}

/// By port, because one controller may drive several axes.
using Controllers = std::map<std::filesystem::path, std::shared_ptr<GcsController>>;

std::shared_ptr<Stage> open_gcs_stage(Axis axis, DeviceSpec& spec, Controllers& controllers) {
  constexpr double degrees_per_turn = 360;
  GcsLink link{.port = spec.get_target()};
  GcsStageSettings settings{.scale = axis == Axis::magnet_rotation ? degrees_per_turn : 1};
  if (const std::optional<std::string> name = spec.take("axis")) {
    settings.axis = GcsAxis(*name);
  }
  spec.read("min", settings.limits.low);
  spec.read("max", settings.limits.high);
  spec.read("scale", settings.scale);
  spec.read("offset", settings.offset);
  spec.read("servo", settings.switch_servo_on);
  spec.read("baud", link.baud);
  spec.read("timeout_s", link.timeout_s);
  spec.finish();

  std::error_code missing;  // opening the port reports it
  std::shared_ptr<GcsController>& controller = controllers[std::filesystem::canonical(link.port, missing)];
  if (!controller) {
    controller = std::make_shared<GcsController>(link);
  }
  return make_gcs_stage(axis, controller, settings);
}

/// `coupled` is the simulated rig's stage, or null.
std::shared_ptr<Stage> open_stage(Axis axis, const std::string& text, std::shared_ptr<Stage> coupled,
                                  Controllers& controllers) {
  if (text == "none") {
    return nullptr;
  }
  if (text.empty() || (text == "sim" && coupled)) {
    return coupled;
  }
  if (text == "sim") {
    return std::make_shared<SimulatedStage>(axis, RigSettings{}, std::make_shared<RigClock>(true));
  }
  if (DeviceSpec spec(text); spec.get_kind() == "gcs" && !spec.get_target().empty()) {
    return open_gcs_stage(axis, spec, controllers);
  }
  throw Error("the {} stage {:?} is not gcs:PORT, sim or none", get_name(axis), text);
}

}  // namespace

void validate_camera_kind(const std::string& camera) {
  const DeviceSpec spec(camera);
  if (spec.get_kind() != "sim" &&
      (spec.get_target().empty() || (spec.get_kind() != "file" && spec.get_kind() != "genicam"))) {
    throw Error("the camera {:?} is not sim, file:PATH or genicam:ID", camera);
  }
}

Devices make_simulated_devices(const RigSettings& settings) {
  Devices devices{.rig = std::make_shared<SimulatedRig>(settings)};
  devices.camera = devices.rig->get_camera();
  for (std::size_t i = 0; i < all_axes.size(); ++i) {
    devices.stages[i] = devices.rig->get_stage(all_axes[i]);
  }
  return devices;
}

Devices open_devices(const DeviceSpecs& specs) {
  Devices devices = open_camera(specs);
  devices.camera->configure(specs.camera_settings);
  Controllers controllers;
  const std::array texts{specs.focus, specs.magnet_height, specs.magnet_rotation};
  for (std::size_t i = 0; i < all_axes.size(); ++i) {
    devices.stages[i] = open_stage(all_axes[i], texts[i], devices.stages[i], controllers);
  }
  return devices;
}

}  // namespace beadtrack
