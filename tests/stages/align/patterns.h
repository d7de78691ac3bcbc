#pragma once

// Images whose pose is exact: they are formulas, evaluated at the posed positions.

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <vector>

#include "core/image.h"
#include "devices/simulator/random_stream.h"
#include "stages/align/pose.h"

namespace beadtrack {

/// Round blobs of both signs, strewn over the image and beyond it.
class Blobs {
 public:
  /// They lie within `radius_px` of the centre each way, and have deviations from `sigma_px` to twice that.
  Blobs(std::uint64_t seed, int count, double radius_px, double sigma_px) {
    RandomStream random(seed);
    for (int i = 0; i < count; ++i) {
      blobs_.push_back({random.draw_uniform(-radius_px, radius_px), random.draw_uniform(-radius_px, radius_px),
                        sigma_px * random.draw_uniform(1, 2), random.draw_uniform(0.5, 1) * (i % 3 == 2 ? -1 : 1)});
    }
  }

  [[nodiscard]] Image render(int width, int height, const Pose& pose = {}) const {
    Image image({width, height, PixelType::f32});
    const double angle = pose.angle_deg * std::numbers::pi / 180;
    for (const Blob& blob : blobs_) {
      const double x = pose.mirrored ? -blob.x : blob.x;
      const double cx = (width - 1) / 2.0 + std::cos(angle) * x - std::sin(angle) * blob.y + pose.dx_px;
      const double cy = (height - 1) / 2.0 + std::sin(angle) * x + std::cos(angle) * blob.y + pose.dy_px;
      const auto bell = [&](double distance) { return std::exp(-0.5 * distance * distance / blob.sigma / blob.sigma); };
      const int left = std::max(0, static_cast<int>(cx - 5 * blob.sigma));
      std::vector<double> across;
      for (int column = left; column < width && column < cx + 5 * blob.sigma; ++column) {
        across.push_back(blob.height * bell(column - cx));
      }
      for (int y = std::max(0, static_cast<int>(cy - 5 * blob.sigma)); y < height && y < cy + 5 * blob.sigma; ++y) {
        const double down = bell(y - cy);
        for (std::size_t i = 0; i < across.size(); ++i) {
          image.pixels<float>()[y * width + left + i] += static_cast<float>(down * across[i]);
        }
      }
    }
    return image;
  }

 private:
  struct Blob {
    double x, y, sigma, height;
  };
  std::vector<Blob> blobs_;
};

inline std::span<float> get_floats_of(Image& image) { return {image.pixels<float>(), image.format().pixel_count()}; }

/// With white noise of the image's own variance over `signal_to_noise`.
inline Image with_noise(Image image, double signal_to_noise, RandomStream& random) {
  double sum = 0;
  double squares = 0;
  for (const float value : get_floats_of(image)) {
    sum += value;
    squares += value * value;
  }
  const auto count = static_cast<double>(image.format().pixel_count());
  const double sigma = std::sqrt((squares - sum * sum / count) / count / signal_to_noise);
  for (float& value : get_floats_of(image)) {
    value += static_cast<float>(sigma * random.draw_normal());
  }
  return image;
}

inline Pose make_random_pose(RandomStream& random, double longest_px, bool rotation, bool mirror) {
  const double length = longest_px * std::sqrt(random.draw_uniform());
  const double direction = random.draw_uniform(0, 2 * std::numbers::pi);
  return {length * std::cos(direction), length * std::sin(direction), rotation ? random.draw_uniform(-180, 180) : 0,
          mirror && random.draw_uniform() < 0.5};
}

inline std::vector<ImageView> get_views(const std::vector<Image>& images) {
  std::vector<ImageView> views;
  views.reserve(images.size());
  for (const Image& image : images) {
    views.push_back(image.view());
  }
  return views;
}

inline void expect_pose(const Pose& found, const Pose& truth, double within_px, double within_deg) {
  EXPECT_NEAR(found.dx_px, truth.dx_px, within_px);
  EXPECT_NEAR(found.dy_px, truth.dy_px, within_px);
  EXPECT_NEAR(std::remainder(found.angle_deg - truth.angle_deg, 360), 0, within_deg);
  EXPECT_EQ(found.mirrored, truth.mirrored);
}

}  // namespace beadtrack
