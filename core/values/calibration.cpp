#include "core/calibration.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/kernel_data.h"
#include "core/statistics.h"

namespace beadtrack {
namespace {

void require_size(std::string_view name, std::span<const float> values, int width, int height) {
  if (!values.empty() && values.size() != static_cast<std::size_t>(width) * height) {
    throw Error("the {} image has {} pixels, but the frames have {} x {}", name, values.size(), width, height);
  }
}

/// Enough of an image's finite values to give their median.
std::vector<float> get_sample_of(std::span<const float> values) {
  std::vector<float> sample;
  const std::size_t stride = values.size() / 100'000 | 1U;
  for (std::size_t i = 0; i < values.size(); i += stride) {
    if (std::isfinite(values[i])) {
      sample.push_back(values[i]);
    }
  }
  return sample;
}

}  // namespace

PixelCalibration::PixelCalibration(int width, int height, std::span<const float> offset, std::span<const float> gain,
                                   float offset_factor, float gain_factor)
    : width_(width), height_(height) {
  const ImageFormat format{width, height};
  validate(format);
  require_size("offset", offset, width, height);
  require_size("gain", gain, width, height);
  if (!std::isfinite(offset_factor) || !std::isfinite(gain_factor) || gain_factor <= 0) {
    throw Error("the offset factor ({}) must be finite and the gain factor ({}) positive", offset_factor, gain_factor);
  }
  offset_.resize(format.pixel_count() + 2 * padding);
  gain_.resize(offset_.size());
  bool any_usable = false;
  for (std::size_t i = 0; i < format.pixel_count(); ++i) {
    const float pixel_offset = offset.empty() ? 0 : offset[i] * offset_factor;
    const float pixel_gain = (gain.empty() ? 1 : gain[i]) * gain_factor;
    const bool usable = std::isfinite(pixel_offset) && std::isfinite(pixel_gain) && pixel_gain > 0;
    offset_[padding + i] = usable ? pixel_offset : 0;
    gain_[padding + i] = usable ? pixel_gain : NAN;
    any_usable = any_usable || usable;
  }
  if (!any_usable) {
    throw Error("the pixel calibration leaves no pixel with a positive gain");
  }
}

PixelCalibration PixelCalibration::from_dark_and_flat(int width, int height, std::span<const float> dark,
                                                      std::span<const float> flat, float offset_factor,
                                                      float gain_factor) {
  const ImageFormat format{width, height};
  validate(format);
  require_size("dark", dark, width, height);
  require_size("flat", flat, width, height);
  std::vector<float> offset(dark.size());
  std::ranges::transform(dark, offset.begin(), std::negate{});
  std::vector<float> gain(format.pixel_count(), 1);
  if (!flat.empty()) {
    for (std::size_t i = 0; i < gain.size(); ++i) {
      gain[i] = flat[i] - (dark.empty() ? 0 : dark[i]);
    }
    const float level = compute_median(get_sample_of(gain));
    if (!(level > 0)) {
      throw Error("the flat frames are no brighter than {}", dark.empty() ? "zero" : "the dark frames");
    }
    for (float& value : gain) {
      value = value > level / 20 && value < level * 20 ? level / value : NAN;
    }
  }
  if (!dark.empty()) {
    const std::vector<float> sample = get_sample_of(dark);
    const float level = compute_median(sample);
    // Whole counts can make the spread zero; float images may have any scale.
    const float spread = std::max(compute_robust_deviation(sample, level), compute_quantile(sample, 0.99) - level);
    const float hot = level + 20 * (spread > 0 ? spread : 1);
    for (std::size_t i = 0; i < gain.size(); ++i) {
      gain[i] = dark[i] > hot ? NAN : gain[i];
    }
  }
  return {width, height, offset, gain, offset_factor, gain_factor};
}

std::vector<float> resample_radial_weights(std::span<const float> weights, int roi_px) {
  if (!std::ranges::all_of(weights, [](float weight) { return std::isfinite(weight) && weight >= 0; })) {
    throw Error("radial weights must be finite and not negative");
  }
  if (weights.empty() || std::ranges::max(weights) == 0) {
    throw Error("at least one radial weight must be above zero");
  }
  const float largest = std::ranges::max(weights);
  const auto last = static_cast<double>(weights.size() - 1);
  std::vector<float> resampled(radial_weight_samples_per_px * 2 * roi_px);
  for (std::size_t i = 0; i < resampled.size(); ++i) {
    const double position =
        last * std::min(2.0 * static_cast<double>(i) / (radial_weight_samples_per_px * roi_px), 1.0);
    const auto below = static_cast<std::size_t>(position);
    const auto fraction = static_cast<float>(position - std::floor(position));
    resampled[i] = std::lerp(weights[below], weights[std::min(below + 1, weights.size() - 1)], fraction) / largest;
  }
  return resampled;
}

std::vector<float> mask_core(std::vector<float> resampled, int roi_px, float min_radius_px) {
  resampled.resize(radial_weight_samples_per_px * 2 * roi_px, 1);
  std::fill_n(resampled.begin(), static_cast<int>(std::ceil(min_radius_px * radial_weight_samples_per_px)), 0.0F);
  return resampled;
}

}  // namespace beadtrack
