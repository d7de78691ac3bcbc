#include "engine/find/float_plane.h"

#include <algorithm>
#include <cmath>

#include "core/thread_pool.h"

namespace beadtrack {
namespace {

constexpr int band_rows = 128;
/// Larger values would overflow when gradients are squared and summed.
constexpr float max_value = 1e15F;

float clamp_to_neighbours(float value, float a, float b, float c, float d) {
  // The second lowest and second highest neighbours, so that two bad pixels side by side do not excuse each other.
  const float first = std::max(std::min(a, b), std::min(c, d));
  const float second = std::min(std::max(a, b), std::max(c, d));
  const float lowest = std::min(std::min(a, b), std::min(c, d));
  const float highest = std::max(std::max(a, b), std::max(c, d));
  const float slack = 4 * std::min(std::max(first, second) - lowest, highest - std::min(first, second));
  return std::min(std::max(value, std::min(first, second) - slack), std::max(first, second) + slack);
}

}  // namespace

FloatPlane despeckle(const ImageView& image, int threads) {
  const int width = image.width;
  FloatPlane plane(width, image.height);
  parallel_for((image.height + band_rows - 1) / band_rows, threads, [&](int band) {
    const int top = band * band_rows;
    const int first = std::max(top - 1, 0);
    const ImageView part = image.crop(0, first, width, band_rows + 2);
    std::vector<float> raw = to_floats(part);
    if (image.type == PixelType::f32) {
      std::ranges::replace_if(raw, [](float value) { return std::isnan(value) || std::abs(value) > max_value; }, 0.0F);
    }
    const auto raw_row = [&](int y) {
      const int mirrored = y < 0 ? 1 : std::min(y, 2 * (image.height - 1) - y);
      return &raw[static_cast<std::size_t>(std::clamp(mirrored - first, 0, part.height - 1)) * width];
    };
    for (int y = top; y < std::min(top + band_rows, image.height); ++y) {
      const float* above = raw_row(y - 1);
      const float* row = raw_row(y);
      const float* below = raw_row(y + 1);
      float* out = plane[y];
      for (int x = 1; x < width - 1; ++x) {
        out[x] = clamp_to_neighbours(row[x], row[x - 1], row[x + 1], above[x], below[x]);
      }
      for (const int x : {0, width - 1}) {
        const float inner = row[x == 0 ? std::min(1, width - 1) : x - 1];
        out[x] = clamp_to_neighbours(row[x], inner, inner, above[x], below[x]);
      }
    }
  });
  return plane;
}

FloatPlane halve_size(const FloatPlane& plane) {
  FloatPlane half(plane.width / 2, plane.height / 2);
  for (int y = 0; y < half.height; ++y) {
    const float* upper = plane[2 * y];
    const float* lower = plane[2 * y + 1];
    float* out = half[y];
    for (std::ptrdiff_t x = 0; x < half.width; ++x) {
      out[x] = (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1]) / 4;
    }
  }
  return half;
}

}  // namespace beadtrack
