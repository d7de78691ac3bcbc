#include "stages/align/warp.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/error.h"
#include "core/thread_pool.h"

namespace beadtrack {
namespace {

/// Where each pixel of the result comes from: x0 + xx * x + xy * y, and likewise for y.
struct SourceMap {
  double xx, xy, x0;
  double yx, yy, y0;
};

SourceMap get_source_map(const ImageFormat& format, const Pose& pose, bool back) {
  if (!(std::abs(pose.dx_px) + std::abs(pose.dy_px) < 1e9 && std::isfinite(pose.angle_deg))) {
    throw Error("the pose is not finite");
  }
  // Quarter turns then move pixels without mixing them.
  const auto snapped = [](double value) { return std::abs(value) < 1e-12 ? 0 : value; };
  const double cos = snapped(std::cos(pose.angle_deg * std::numbers::pi / 180));
  const double sin = snapped(std::sin(pose.angle_deg * std::numbers::pi / 180));
  const double flip = pose.mirrored ? -1 : 1;
  const double cx = (format.width - 1) / 2.0;
  const double cy = (format.height - 1) / 2.0;
  const double moved_x = cx + pose.dx_px;
  const double moved_y = cy + pose.dy_px;
  SourceMap map = back ? SourceMap{flip * cos, -sin, moved_x, flip * sin, cos, moved_y}
                       : SourceMap{flip * cos, flip * sin, cx, -sin, cos, cy};
  map.x0 -= map.xx * (back ? cx : moved_x) + map.xy * (back ? cy : moved_y);
  map.y0 -= map.yx * (back ? cx : moved_x) + map.yy * (back ? cy : moved_y);
  return map;
}

/// About the outer edges of the first and last pixels.
double reflect(double position, int size) {
  const double folded = size - std::abs(std::fmod(std::abs(position + 0.5), 2.0 * size) - size);
  return std::clamp(folded - 0.5, 0.0, size - 1.0);
}

/// Calls `take(x, value, inside)` along row `y` of the result.
template <class Pixel, class Take>
void sample_row(const ImageView& image, const SourceMap& map, int y, const Take& take) {
  const double last_x = image.width - 1;
  const double last_y = image.height - 1;
  for (int x = 0; x < image.width; ++x) {
    double from_x = map.x0 + map.xy * y + map.xx * x;
    double from_y = map.y0 + map.yy * y + map.yx * x;
    bool inside = true;
    if (from_x < 0 || from_x > last_x || from_y < 0 || from_y > last_y) {
      inside = from_x >= -0.5 && from_x <= last_x + 0.5 && from_y >= -0.5 && from_y <= last_y + 0.5;
      from_x = reflect(from_x, image.width);
      from_y = reflect(from_y, image.height);
    }
    const int column = static_cast<int>(from_x);
    const int row = static_cast<int>(from_y);
    const auto across = static_cast<float>(from_x - column);
    const auto down = static_cast<float>(from_y - row);
    // A neighbour without weight is not read: it may be NaN, or outside.
    const auto along = [&, right = across > 0 ? column + 1 : column](const std::byte* line) {
      const float left = read_pixel<Pixel>(line, column);
      return left + across * (read_pixel<Pixel>(line, right) - left);
    };
    const std::byte* line = image.data + row * image.pitch_bytes;
    const float upper = along(line);
    take(x, upper + down * (along(down > 0 ? line + image.pitch_bytes : line) - upper), inside);
  }
}

Image resample_values(const ImageView& image, const Pose& pose, bool back) {
  validate(image);
  const SourceMap map = get_source_map(image, pose, back);
  Image result(static_cast<const ImageFormat&>(image));
  with_pixel_type(image.type, [&]<class Pixel>(Pixel) {
    for (int y = 0; y < image.height; ++y) {
      Pixel* row = result.pixels<Pixel>() + static_cast<std::size_t>(y) * image.width;
      sample_row<Pixel>(image, map, y, [&](int x, float value, bool /*inside*/) {
        constexpr float rounding = std::is_integral_v<Pixel> ? 0.5F : 0;
        row[x] = static_cast<Pixel>(value + rounding);
      });
    }
  });
  return result;
}

}  // namespace

Image warp(const ImageView& reference, const Pose& pose) { return resample_values(reference, pose, false); }

Image unwarp(const ImageView& image, const Pose& pose) { return resample_values(image, pose, true); }

ClassAverages::ClassAverages(int references, int width, int height)
    : format_{width, height, PixelType::f32}, classes_(std::max(references, 0)) {
  validate(format_);
}

void ClassAverages::add(std::span<const ImageView> images, std::span<const Match> matches, int threads) {
  std::vector<std::pair<const Match*, SourceMap>> members;
  for (const Match& match : matches) {
    if (match.status != MatchStatus::ok || !(match.score > 0)) {
      continue;
    }
    if (match.image >= images.size() || match.reference < 0 || match.reference >= std::ssize(classes_)) {
      throw Error("a match pairs image {} with reference {}, but there are {} and {}", match.image, match.reference,
                  images.size(), classes_.size());
    }
    const ImageView& image = images[match.image];
    validate(image);
    if (image.width != format_.width || image.height != format_.height) {
      throw Error("image {} has {} x {} pixels, but the averages have {} x {}", match.image, image.width, image.height,
                  format_.width, format_.height);
    }
    members.emplace_back(&match, get_source_map(image, match.pose, true));
  }
  for (const auto& [match, map] : members) {
    Class& home = classes_[match->reference];
    home.sums.resize(format_.pixel_count());
    home.weights.resize(format_.pixel_count());
    ++home.members;
  }
  // Threads own rows, so the order of each sum is fixed.
  constexpr int band_rows = 16;
  parallel_for((format_.height + band_rows - 1) / band_rows, threads, [&](int band) {
    for (const auto& member : members) {
      const ImageView& image = images[member.first->image];
      const double weight = member.first->score;
      Class& home = classes_[member.first->reference];
      with_pixel_type(image.type, [&]<class Pixel>(Pixel) {
        for (int y = band * band_rows; y < std::min(format_.height, (band + 1) * band_rows); ++y) {
          const std::size_t row = static_cast<std::size_t>(y) * format_.width;
          sample_row<Pixel>(image, member.second, y, [&](int x, float value, bool inside) {
            if (inside && std::isfinite(value)) {
              home.sums[row + x] += weight * value;
              home.weights[row + x] += weight;
            }
          });
        }
      });
    }
  });
}

Image ClassAverages::get_average(int reference) const {
  const Class& home = classes_.at(reference);
  Image result(format_);
  for (std::size_t i = 0; i < format_.pixel_count(); ++i) {
    result.pixels<float>()[i] =
        home.members > 0 && home.weights[i] > 0 ? static_cast<float>(home.sums[i] / home.weights[i]) : NAN;
  }
  return result;
}

}  // namespace beadtrack
