#pragma once

#include "devices/simulator/simulated_rig.h"
#include "devices/simulator/tether.h"

namespace beadtrack {

/// The beads of a simulated rig, as they move.
class SimulatedSample {
 public:
  explicit SimulatedSample(const RigSettings& settings);

  /// Of the field of view, in pixels.
  [[nodiscard]] int get_width() const { return settings_.width; }
  [[nodiscard]] int get_height() const { return settings_.height; }

  /// Runs on to the end of an exposure. Reads the stages' positions in `truth`, and fills in the force and the beads.
  void expose(double start_s, double exposure_s, RigTruth& truth);
  void loosen(int bead);

 private:
  enum class Hold : std::uint8_t { stuck, tethered, loose };
  struct Bead {
    double anchor_x_px;
    double anchor_y_px;
    double orbit_um;
    double orbit_phase_rad;
    Hold hold;
    BrownianBead motion;
  };

  RigSettings settings_;
  Tether tether_;
  std::vector<Bead> beads_;
  double time_s_ = 0;
};

}  // namespace beadtrack
