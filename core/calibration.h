#pragma once

#include <span>
#include <vector>

#include "core/image.h"

namespace beadtrack {

/// Per pixel of the full frame: value = (raw + offset) * gain. A NaN gain marks a defective pixel.
class PixelCalibration {
 public:
  /// Either array may be empty, for an offset of 0 or a gain of 1; each is multiplied by its factor.
  PixelCalibration(int width, int height, std::span<const float> offset, std::span<const float> gain,
                   float offset_factor = 1, float gain_factor = 1);

  /// From the means of dark and flat frames, either of which may be empty. Dead and hot pixels are marked.
  static PixelCalibration from_dark_and_flat(int width, int height, std::span<const float> dark,
                                             std::span<const float> flat, float offset_factor = 1,
                                             float gain_factor = 1);

  /// Kernels read up to this many floats before the first pixel and after the last.
  static constexpr int padding = 512;

  [[nodiscard]] int get_width() const { return width_; }
  [[nodiscard]] int get_height() const { return height_; }
  [[nodiscard]] const float* get_offset() const { return offset_.data() + padding; }
  [[nodiscard]] const float* get_gain() const { return gain_.data() + padding; }

 private:
  int width_;
  int height_;
  std::vector<float> offset_;
  std::vector<float> gain_;
};

/// From the user's weights, evenly spaced from the centre to half the region, to `KernelSetup::radial_weights`.
/// The corners take the last weight. Throws if any is negative or not finite, or if all are zero.
std::vector<float> resample_radial_weights(std::span<const float> weights, int roi_px);
/// Resampled weights, or ones if there are none, with zeros below `min_radius_px`.
std::vector<float> mask_core(std::vector<float> resampled, int roi_px, float min_radius_px);

}  // namespace beadtrack
