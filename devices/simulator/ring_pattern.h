#pragma once

#include <algorithm>
#include <array>
#include <vector>

namespace beadtrack {

/// A bright-field microscope and the bead under it. docs/simulator.md has the model.
struct Optics {
  double bead_radius_um = 0.5;
  double pixel_um = 0.1;  ///< in the sample
  double wavelength_um = 0.64;
  double bandwidth_um = 0.025;     ///< full width at half maximum
  double source_angle_rad = 0.01;  ///< standard deviation of the light's direction
  double numerical_aperture = 0.9;
  double medium_index = 1.33;
  double bead_index = 1.59;
  double absorption_per_um = 0.6;  ///< of the amplitude, inside the bead
  /// z is the distance from the bead to the plane in focus, positive away from the lamp.
  double z_min_um = -2;
  double z_max_um = 12;
  /// The rings fade to nothing at this radius. Zero chooses it from the bead's size and the range of z.
  double radius_um = 0;
};

/// The rings at one z.
class RingProfile {
 public:
  /// The change in brightness, as a fraction of the background. Zero from the pattern's radius on.
  [[nodiscard]] float operator()(float radius_px) const {
    const float position = std::min(radius_px * samples_per_px_, last_);
    const int interval = static_cast<int>(position);
    const float t = position - static_cast<float>(interval);
    const auto& cubic = cubics_[interval];
    return cubic[0] + t * (cubic[1] + t * (cubic[2] + t * cubic[3]));
  }

 private:
  friend class RingPattern;
  std::vector<std::array<float, 4>> cubics_;
  float samples_per_px_ = 0;
  float last_ = 0;
};

/// One kind of bead's image by scalar diffraction, averaged over a pixel's area, against radius and z. Immutable.
class RingPattern {
 public:
  explicit RingPattern(const Optics& optics = {});

  /// Throws if z is outside the optics' range.
  [[nodiscard]] RingProfile at(double z_um) const;
  [[nodiscard]] double get_radius_px() const { return optics_.radius_um / optics_.pixel_um; }
  [[nodiscard]] const Optics& get_optics() const { return optics_; }

 private:
  Optics optics_;
  double radial_step_um_;
  double z_step_um_;
  int radii_;
  int planes_;
  std::vector<float> contrast_;  ///< [planes][radii]; the first plane lies two steps below z_min_um
};

}  // namespace beadtrack
