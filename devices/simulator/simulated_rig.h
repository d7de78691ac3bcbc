#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "devices/camera.h"
#include "devices/stage.h"

namespace beadtrack {

struct RigSettings {
  int beads = 9;       ///< in a grid, row by row
  int references = 4;  ///< how many of the beads are stuck: the first ones. The rest are tethered.
  double spacing_px = 80;
  int width = 0;  ///< zero makes space for the beads
  int height = 0;
  double bead_radius_um = 0.5;
  double pixel_um = 0.1;
  double rate_hz = 200;
  double vignetting = 0.05;  ///< as in Illumination
  double gain_spread = 0;    ///< as in Sensor
  std::uint64_t seed = 1;

  /// If false, the rig's time passes only as frames are grabbed, so that a stage settles only while some thread
  /// grabs, or while the camera is stopped.
  bool paced = true;
  int pipeline_frames = 2;  ///< a frame can be grabbed this many frames after its exposure
  int buffer_frames = 64;   ///< the frames that a paced camera keeps for a late reader; older ones are lost

  double contour_length_um = 1.5;
  double persistence_length_um = 0.05;
  double max_force_pn = 40;  ///< at a magnet height of 0; it falls by e with each `force_decay_mm`
  double force_decay_mm = 1.5;

  double drift_x_um_per_s = 0.002;
  double drift_y_um_per_s = -0.001;
  double drift_z_um_per_s = 0.001;

  double focus_speed_um_per_s = 500;
  double focus_settling_s = 0.003;
};

/// What the camera looks at.
enum class RigScene : std::uint8_t { beads, flat, dark };

/// Averaged over a frame's exposure.
struct BeadTruth {
  double x_px = 0;  ///< on the full sensor
  double y_px = 0;
  double z_um = 0;       ///< what decides the rings: the focus stage's position, the drift and the height together
  double height_um = 0;  ///< the tether's extension; 0 for a stuck bead
  bool stuck = false;
};

struct RigTruth {
  std::uint64_t frame_id = 0;
  double focus_um = 0;
  double magnet_height_mm = 0;
  double magnet_turns = 0;
  double force_pn = 0;
  std::vector<BeadTruth> beads{};
};

/// Magnetic tweezers without hardware; docs/hardware.md has the model. The focus travels 0 to 10 um and starts at 5.
/// The magnet travels 0 to 15 mm and starts at 1, and turns -1000 to 1000 times. Any thread may call any function.
/// The camera and the stages may outlive the rig.
class SimulatedRig {
 public:
  explicit SimulatedRig(const RigSettings& settings = {});

  [[nodiscard]] const RigSettings& get_settings() const { return settings_; }
  [[nodiscard]] std::shared_ptr<Camera> get_camera() const;
  [[nodiscard]] std::shared_ptr<Stage> get_stage(Axis axis) const;

  /// Of the frame that was grabbed last; before the first, of the beads as they start.
  [[nodiscard]] RigTruth get_truth() const;
  /// This and `loosen` apply from the next grab on.
  void set_scene(RigScene scene);
  /// A stuck bead comes loose, and from then on moves as if on a slack tether.
  void loosen(int bead);

 private:
  class RigCamera;

  RigSettings settings_;
  std::shared_ptr<RigCamera> camera_;
};

}  // namespace beadtrack
