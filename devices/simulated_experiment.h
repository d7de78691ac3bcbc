#pragma once

#include <cstdint>
#include <vector>

#include "devices/bead_simulator.h"

namespace beadtrack {

struct ExperimentSettings {
  /// A width or height of zero makes space for the beads and their drift. The optics' range of z is the stack's.
  SimulatorSettings simulator{.width = 0, .height = 0};
  int beads = 9;
  int roi_px = 64;
  /// From bead to bead in the grid. Zero keeps each bead's rings out of its neighbours' regions.
  double spacing_px = 0;
  double ellipticity = 0;  ///< of every bead, in a direction of its own
  double lopsidedness = 0;

  double z_first_um = 3;
  double z_last_um = 8;
  int planes = 101;
  int frames_per_plane = 1;

  std::int64_t frames = 500;
  double jitter_px = 0.5;  ///< standard deviation along each axis, new in each frame of the movie
  double drift_x_px = 0;   ///< per frame, common to all beads
  double drift_y_px = 0;
};

/// A focus stack and a movie of a grid of beads. In the movie each bead swings through the middle four fifths of the
/// stack's range. Any frame can be had at any time.
class SimulatedExperiment {
 public:
  explicit SimulatedExperiment(const ExperimentSettings& settings);

  [[nodiscard]] const ExperimentSettings& get_settings() const { return settings_; }
  [[nodiscard]] const BeadSimulator& get_simulator() const { return simulator_; }
  [[nodiscard]] int get_stack_frames() const { return settings_.planes * settings_.frames_per_plane; }

  [[nodiscard]] std::vector<SimulatedBead> make_stack_beads(int frame) const;
  [[nodiscard]] std::vector<SimulatedBead> make_movie_beads(std::int64_t frame) const;
  [[nodiscard]] Image make_stack_frame(int frame) const;
  [[nodiscard]] Image make_movie_frame(std::int64_t frame) const;
  /// The field without beads.
  [[nodiscard]] Image make_flat_frame(int frame) const;

  /// For a bead at its position in the stack, interpolated between values of z that are worked out as they are needed.
  PrecisionBound compute_bound(int bead, double z_um);

 private:
  ExperimentSettings settings_;
  BeadSimulator simulator_;
  std::vector<SimulatedBead> homes_;
  std::vector<std::vector<PrecisionBound>> bounds_;  ///< [bead][knot]; zero until needed
};

}  // namespace beadtrack
