#pragma once

#include <array>

#include "devices/simulator/random_stream.h"

namespace beadtrack {

/// A bead on a worm-like chain, in water at 25 degrees Celsius.
struct Tether {
  double contour_length_um;
  double persistence_length_um;
  double bead_radius_um;
};

/// The harmonic well that holds the bead, along x (the magnet's field), y and z.
struct TetherWell {
  double extension_um;
  std::array<double, 3> sigma_um;
  std::array<double, 3> relaxation_s;
};

/// The force must be above zero.
TetherWell compute_tether_well(const Tether& tether, double force_pn);

/// A bead's offset from its anchor, as an Ornstein-Uhlenbeck process that is exact for steps of any length.
class BrownianBead {
 public:
  BrownianBead(double height_um, RandomStream random) : offset_um_{0, 0, height_um}, random_(random) {}

  /// Returns the mean offset over the step.
  std::array<double, 3> advance(const TetherWell& well, double duration_s);

 private:
  std::array<double, 3> offset_um_;
  RandomStream random_;
};

}  // namespace beadtrack
