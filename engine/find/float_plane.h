#pragma once

#include <vector>

#include "core/image.h"

namespace beadtrack {

/// An image to compute with.
struct FloatPlane {
  int width = 0;
  int height = 0;
  std::vector<float> values;

  FloatPlane(int columns, int rows) : width(columns), height(rows), values(static_cast<std::size_t>(columns) * rows) {}

  [[nodiscard]] float* operator[](int y) { return values.data() + static_cast<std::size_t>(y) * width; }
  [[nodiscard]] const float* operator[](int y) const { return values.data() + static_cast<std::size_t>(y) * width; }
};

/// The image with lone hot, dead and non-finite pixels brought back among their neighbours.
FloatPlane despeckle(const ImageView& image, int threads);

/// The means of 2 x 2 pixels. An odd last row or column is dropped.
FloatPlane halve_size(const FloatPlane& plane);

}  // namespace beadtrack
