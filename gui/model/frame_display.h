#pragma once

// From a frame's pixels to the screen's, in a time that depends on the screen's size and not on the frame's.

#include <array>
#include <cstdint>
#include <limits>

#include "core/calibration.h"

namespace beadtrack {

struct ValueRange {
  float low = 0;
  float high = 1;

  bool operator==(const ValueRange&) const = default;
};

/// Of an even sample of a frame's pixels.
struct PixelHistogram {
  ValueRange axis{};  ///< the outer edges of the first and last bin
  std::array<std::uint32_t, 256> counts{};
  ValueRange bulk{};  ///< all but the darkest and brightest few
  /// Raw values from here up are clipped by the camera.
  float saturation_level = std::numeric_limits<float>::infinity();
  double saturated_fraction = 0;
};

/// With a calibration, of the corrected values. `saturation_level` is as in MethodSettings, and `bits` the camera's
/// depth, or zero if that is not known.
PixelHistogram get_histogram(const ImageView& frame, const PixelCalibration* calibration, float saturation_level,
                             int bits);

/// An image's pixel (i, j) covers the frame from (left_px + i / zoom, top_px + j / zoom) on.
struct Viewport {
  double left_px = -0.5;
  double top_px = -0.5;
  double zoom = 1;
  int width = 0;
  int height = 0;
};

/// Colours are 0xAARRGGBB.
struct Shading {
  ValueRange range{};  ///< from black to white
  float saturation_level = std::numeric_limits<float>::infinity();
  std::uint32_t saturated = 0xFFFF3030;
  std::uint32_t defective = 0xFF3070FF;
  std::uint32_t outside = 0xFF000000;
};

/// Fills `viewport.width * viewport.height` colours. `calibration` may be null.
void render_frame(const ImageView& frame, const PixelCalibration* calibration, const Shading& shading,
                  const Viewport& viewport, std::uint32_t* image);

/// The pixel must be inside the frame.
float get_value_at(const ImageView& frame, const PixelCalibration* calibration, int x, int y);

}  // namespace beadtrack
