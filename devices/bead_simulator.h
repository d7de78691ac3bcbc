#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/image.h"
#include "devices/simulator/ring_pattern.h"
#include "devices/simulator/sensor.h"

namespace beadtrack {

struct SimulatedBead {
  double x_px = 0;
  double y_px = 0;
  double z_um = 5;
  double contrast = 1;  ///< scales the rings; 0 hides the bead
  /// The rings are this fraction longer along `ellipse_angle_rad`, and as much shorter across it.
  double ellipticity = 0;
  double ellipse_angle_rad = 0;
  /// The rings are this fraction stronger towards `lopsided_angle_rad`, and as much weaker away from it.
  double lopsidedness = 0;
  double lopsided_angle_rad = 0;
  /// Another kind of bead than the simulator's own, or null.
  const RingPattern* rings = nullptr;
};

struct Illumination {
  double level = 0.4;     ///< at the frame's centre, in full wells
  double gradient_x = 0;  ///< the change from the frame's left side to its right, as a fraction of the level
  double gradient_y = 0;
  double vignetting = 0;  ///< the fraction that is lost in the corners
};

struct SimulatorSettings {
  int width = 96;
  int height = 96;
  Optics optics{};
  Illumination light{};
  Sensor sensor{};
  std::uint64_t seed = 1;
  int threads = 0;  ///< for large frames; zero uses every core. The pixels do not depend on it.
};

/// The minimum standard deviations that an unbiased tracker can reach.
struct PrecisionBound {
  double x_px;
  double y_px;
  double z_um;
};

/// Renders camera frames of beads. Immutable, so any thread may use it.
///
///     const BeadSimulator simulator({.width = 128, .height = 96, .sensor = {.bits = 12}});
///     const Image frame = simulator.render({.x_px = 60.3, .y_px = 47.1, .z_um = 5}, frame_number);
class BeadSimulator {
 public:
  explicit BeadSimulator(const SimulatorSettings& settings = {});
  /// Saves tabulating the rings again; their optics replace those of the settings.
  BeadSimulator(const SimulatorSettings& settings, RingPattern rings);

  [[nodiscard]] const SimulatorSettings& get_settings() const { return settings_; }
  [[nodiscard]] const RingPattern& get_rings() const { return rings_; }
  [[nodiscard]] ImageFormat format() const {
    return {settings_.width, settings_.height, settings_.sensor.get_pixel_type()};
  }

  /// The noise depends only on the seed and `frame`. Beads may lie outside the frame; without any, this is a flat.
  [[nodiscard]] Image render(std::span<const SimulatedBead> beads, std::uint64_t frame) const;
  [[nodiscard]] Image render(const SimulatedBead& bead, std::uint64_t frame) const { return render({&bead, 1}, frame); }
  /// Into `format().bytes()` bytes.
  void render_into(std::span<const SimulatedBead> beads, std::uint64_t frame, std::byte* pixels) const;

  /// The Cramér-Rao bound for a lone bead in a region centred on it, when its contrast and the background must be
  /// measured too. Clipped pixels, and those outside the frame, do not count. Infinite if there is nothing to see.
  [[nodiscard]] PrecisionBound compute_bound(const SimulatedBead& bead, int roi_px) const;
  /// For a round bead at the frame's centre.
  [[nodiscard]] PrecisionBound compute_bound(double z_um, int roi_px) const;

 private:
  void render_rows(std::span<const SimulatedBead> beads, std::uint64_t frame, int top, int bottom,
                   std::byte* pixels) const;

  RingPattern rings_;
  SimulatorSettings settings_;
};

/// Beads in rows of `columns`, each at the centre of a square cell of `pitch_px`; the first cell starts at the
/// frame's corner.
std::vector<SimulatedBead> make_bead_grid(int count, int columns, double pitch_px, double z_um = 5);

}  // namespace beadtrack
