#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "devices/camera.h"
#include "devices/simulator/simulated_rig.h"
#include "devices/stage.h"

namespace beadtrack {

/// The user's words for the devices; docs/hardware.md lists the options.
struct DeviceSpecs {
  /// `sim[:OPTION=VALUE,...]`, `file:PATH` or `genicam:ID[,OPTION=VALUE...]`.
  std::string camera = "sim";
  CameraSettings camera_settings{};
  std::string raw_layout{};  ///< for `file:`; see parse_raw_layout

  /// Each is `gcs:PORT[,OPTION=VALUE...]`, `sim` or `none`. Empty means `sim` with the simulated camera, else `none`.
  std::string focus{};
  std::string magnet_height{};
  std::string magnet_rotation{};
};

struct Devices {
  std::shared_ptr<Camera> camera{};                              ///< configured and stopped
  std::array<std::shared_ptr<Stage>, all_axes.size()> stages{};  ///< by Axis; null where there is none
  std::shared_ptr<SimulatedRig> rig{};                           ///< null unless the camera is `sim`
  std::vector<std::string> warnings{};  ///< for the user, such as that a recording is cut short

  [[nodiscard]] Stage* get_stage(Axis axis) const { return stages[static_cast<std::size_t>(axis)].get(); }
};

/// Throws unless the name is of the form sim, file:PATH or genicam:ID. It opens nothing.
void validate_camera_kind(const std::string& camera);
/// Touches only the devices that are named, and moves nothing.
Devices open_devices(const DeviceSpecs& specs);
/// A camera and all three stages.
Devices make_simulated_devices(const RigSettings& settings = {});

}  // namespace beadtrack
