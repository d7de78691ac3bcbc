#include "gui/model/frame_display.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "core/math/pixels.h"
#include "core/statistics.h"

namespace beadtrack {
namespace {

constexpr double histogram_samples = 100'000;
constexpr double tail_fraction = 0.0002;
/// Beyond the frame.
constexpr int no_source = -1;

float apply_correction(float raw, const PixelCalibration* calibration, int x, int y) {
  if (calibration == nullptr) {
    return raw;
  }
  const std::size_t index = static_cast<std::size_t>(y) * calibration->get_width() + x;
  return (raw + calibration->get_offset()[index]) * calibration->get_gain()[index];
}

/// The frame's column (or row) at the middle of each of the image's.
std::vector<int> get_sources_along(double first_px, double zoom, int count, int frame_side_px) {
  std::vector<int> sources(count);
  for (int i = 0; i < count; ++i) {
    const double source = std::floor(first_px + (i + 0.5) / zoom + 0.5);
    sources[i] = source >= 0 && source < frame_side_px ? static_cast<int>(source) : no_source;
  }
  return sources;
}

/// With `Averaging`, each colour is of two by two pixels, so that fine rings flicker less when zoomed out.
template <class Pixel, bool Averaging>
void render_row(const ImageView& frame, const PixelCalibration* calibration, const Shading& shading, int y,
                std::span<const int> columns, std::uint32_t* colours) {
  const float scale = 255 / std::max(shading.range.high - shading.range.low, 1e-20F);
  const int next_y = std::min(y + 1, frame.height - 1);
  const std::byte* row = frame.address(0, y);
  const std::byte* next_row = frame.address(0, next_y);
  for (const int x : columns) {
    if (x == no_source) {
      *colours++ = shading.outside;
      continue;
    }
    const auto raw = static_cast<float>(read_pixel<Pixel>(row, x));
    float value = apply_correction(raw, calibration, x, y);
    if constexpr (Averaging) {
      const int next_x = std::min(x + 1, frame.width - 1);
      value = (value + apply_correction(read_pixel<Pixel>(row, next_x), calibration, next_x, y) +
               apply_correction(read_pixel<Pixel>(next_row, x), calibration, x, next_y) +
               apply_correction(read_pixel<Pixel>(next_row, next_x), calibration, next_x, next_y)) /
              4;
    }
    if (std::isnan(value) || raw >= shading.saturation_level) {
      *colours++ = std::isnan(value) ? shading.defective : shading.saturated;
    } else {
      const auto grey =
          static_cast<std::uint32_t>(std::clamp((value - shading.range.low) * scale + 0.5F, 0.0F, 255.0F));
      *colours++ = 0xFF000000U | grey * 0x010101U;
    }
  }
}

}  // namespace

float get_value_at(const ImageView& frame, const PixelCalibration* calibration, int x, int y) {
  float raw = 0;
  with_pixel_type(frame.type, [&]<class Pixel>(Pixel) { raw = read_pixel<Pixel>(frame.address(0, y), x); });
  return apply_correction(raw, calibration, x, y);
}

PixelHistogram get_histogram(const ImageView& frame, const PixelCalibration* calibration, float saturation_level,
                             int bits) {
  const int step = static_cast<int>(std::ceil(std::sqrt(static_cast<double>(frame.pixel_count()) / histogram_samples)));
  std::vector<float> raws;
  std::vector<float> values;
  for (int y = 0; y < frame.height; y += step) {
    // Slanted, so that the sample does not keep step with a sensor's columns.
    for (int x = y / step % std::min(step, frame.width); x < frame.width; x += step) {
      const float raw = get_value_at(frame, nullptr, x, y);
      if (const float value = apply_correction(raw, calibration, x, y); std::isfinite(value)) {
        raws.push_back(raw);
        values.push_back(value);
      }
    }
  }
  PixelHistogram histogram;
  if (values.empty()) {
    return histogram;
  }
  const float brightest = std::ranges::max(raws);
  const auto depth = static_cast<float>(1U << static_cast<unsigned>(bits));
  if (saturation_level > 0) {
    histogram.saturation_level = saturation_level;
  } else if (frame.type == PixelType::u8) {
    histogram.saturation_level = 255;
  } else if (is_full_scale(brightest, frame.type) && brightest > depth / 2) {
    histogram.saturation_level = brightest;
  }
  const auto clipped = std::ranges::count_if(raws, [&](float raw) { return raw >= histogram.saturation_level; });
  histogram.saturated_fraction = static_cast<double>(clipped) / static_cast<double>(raws.size());

  if (frame.type == PixelType::f32) {
    const auto [low, high] = std::ranges::minmax(values);
    histogram.axis = {low, high > low ? high : low + std::max(1.0F, std::abs(low))};
  } else {
    histogram.axis = {0, std::max({256.0F, depth, static_cast<float>(std::bit_ceil(std::uint32_t(brightest) + 1))})};
  }
  const auto bins = static_cast<float>(histogram.counts.size());
  const double bins_per_value = bins / (double{histogram.axis.high} - histogram.axis.low);
  for (const float value : values) {
    const double bin = (double{value} - histogram.axis.low) * bins_per_value;
    ++histogram.counts.at(static_cast<std::size_t>(std::clamp(bin, 0.0, bins - 1.0)));
  }
  histogram.bulk = {compute_quantile(values, tail_fraction), compute_quantile(values, 1 - tail_fraction)};
  if (!(histogram.bulk.high > histogram.bulk.low)) {
    histogram.bulk = histogram.axis;
  }
  return histogram;
}

void render_frame(const ImageView& frame, const PixelCalibration* calibration, const Shading& shading,
                  const Viewport& viewport, std::uint32_t* image) {
  const std::vector<int> columns = get_sources_along(viewport.left_px, viewport.zoom, viewport.width, frame.width);
  const std::vector<int> rows = get_sources_along(viewport.top_px, viewport.zoom, viewport.height, frame.height);
  for (int j = 0; j < viewport.height; ++j, image += viewport.width) {
    if (rows[j] == no_source) {
      std::fill_n(image, viewport.width, shading.outside);
    } else if (j > 0 && rows[j] == rows[j - 1]) {
      std::copy_n(image - viewport.width, viewport.width, image);
    } else {
      with_pixel_type(frame.type, [&]<class Pixel>(Pixel) {
        (viewport.zoom <= 0.5 ? render_row<Pixel, true> : render_row<Pixel, false>)(frame, calibration, shading,
                                                                                    rows[j], columns, image);
      });
    }
  }
}

}  // namespace beadtrack
