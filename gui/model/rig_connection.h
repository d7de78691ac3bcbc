#pragma once

#include "acquire/rig_config.h"
#include "gui/model/bead_editor.h"
#include "gui/model/viewer.h"

namespace beadtrack {

/// What is known of a sample, kept while the engine is made anew.
struct Sample {
  BeadSetup setup{};
  CameraState camera{};  ///< that saw it
};

inline Crop get_crop(const CameraState& camera) {
  return {camera.left, camera.top, camera.format.width, camera.format.height};
}
/// Whether a pixel calibration for one state holds for the other.
bool are_same_pixels(const CameraState& a, const CameraState& b);

/// A running engine, with what a user needs to work on it. Changing the camera or the tracker takes a new one.
struct RigConnection {
  /// `recording` is null unless it is the camera.
  RigConnection(Devices devices, std::shared_ptr<RecordingPlayer> recording, const RigConfig& config,
                ViewMailbox& mailbox);

  [[nodiscard]] Sample sample() { return {acquisition.get_setup(), acquisition.get_camera()}; }
  /// Takes over the beads, references and tables that fit this camera and region size. Returns what did not.
  std::vector<std::string> adopt(const Sample& sample);

  void set_calibration(const CalibrationFiles& files);
  void set_stages(const FrameStageSettings& stages);
  [[nodiscard]] FrameStages make_stages(const FrameStageSettings& stages) const;

  std::shared_ptr<RecordingPlayer> player;
  Acquisition acquisition;
  BeadEditor editor;
  Viewer viewer;
};

}  // namespace beadtrack
