#pragma once

#include <cstddef>
#include <span>

#include "core/pixel_type.h"
#include "devices/simulator/random_stream.h"

namespace beadtrack {

/// Turns light into pixel values.
struct Sensor {
  /// 8 gives uint8 pixels, 9 to 16 uint16, and 32 floats that count electrons and never clip.
  int bits = 8;
  double full_well_e = 20'000;  ///< the electrons at full scale
  double read_noise_e = 10;
  /// Without noise, integer pixels are still rounded.
  bool noise = true;
  double gain_spread = 0;         ///< standard deviation of the pixels' fixed sensitivities, about 1
  double hot_pixel_fraction = 0;  ///< of the pixels, which always read full scale

  [[nodiscard]] PixelType get_pixel_type() const;
  /// The pixel value of a full well.
  [[nodiscard]] double get_full_scale() const;
  /// Of a pixel that collects `electrons`, in squared electrons: shot noise, read noise and rounding.
  [[nodiscard]] double get_variance_e2(double electrons) const;
};

void validate(const Sensor& sensor);

/// Writes one row of pixels. `light` is in full wells, and is used as scratch. `defects` decides the gains and hot
/// pixels, and `noise` the rest.
void expose_row(const Sensor& sensor, std::span<float> light, RandomStream defects, RandomStream noise, std::byte* row);

}  // namespace beadtrack
