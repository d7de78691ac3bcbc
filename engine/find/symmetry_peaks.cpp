// A gradient g at offset d from a centre votes |g|² cos 2(angle between g and d), with weight |d|² G(d) for a
// Gaussian G. That is (gx² - gy²)(dx² - dy²) G + 4 gx gy dx dy G, a sum of separable filters.

#include "engine/find/symmetry_peaks.h"

#include <algorithm>
#include <array>

#include "core/thread_pool.h"

namespace beadtrack {
namespace {

constexpr int cell_px = 2;
constexpr int radius = symmetry_radius_px / cell_px;
constexpr float sigma_cells = 2.1F;
/// Noise alone scatters the symmetry by about 0.07.
constexpr float min_symmetry = 0.3F;
constexpr int band_cells = 96;

using Kernel = std::array<float, 2 * radius + 1>;

Kernel compute_gaussian_moment(int power) {
  Kernel kernel{};
  for (int i = -radius; i <= radius; ++i) {
    const auto d = static_cast<float>(i);
    kernel[i + radius] = static_cast<float>(std::pow(d, power)) * std::exp(-d * d / (2 * sigma_cells * sigma_cells));
  }
  return kernel;
}

/// Products of gradients, summed over cells, with a margin of `radius` cells all round.
struct GradientProducts {
  FloatPlane difference;  ///< gx² - gy²
  FloatPlane cross;       ///< gx gy
  FloatPlane energy;      ///< gx² + gy²

  /// Gradients lie at the corners between pixels, so cell (i, j) is centred on pixel (2i + 1, 2j + 1).
  GradientProducts(const FloatPlane& plane, int first_row, int columns, int rows)
      : difference(columns + 2 * radius, rows + 2 * radius), cross(difference), energy(difference) {
    std::vector<float> gx(plane.width);
    std::vector<float> gy(plane.width);
    const int first_y = (first_row - radius) * cell_px;
    for (int y = std::max(first_y, 0); y < std::min(first_y + energy.height * cell_px, plane.height - 1); ++y) {
      const float* upper = plane[y];
      const float* lower = plane[y + 1];
      for (int x = 0; x < plane.width - 1; ++x) {
        gx[x] = (upper[x + 1] - upper[x]) + (lower[x + 1] - lower[x]);
        gy[x] = (lower[x] - upper[x]) + (lower[x + 1] - upper[x + 1]);
      }
      const int row = (y - first_y) / cell_px;
      const auto add = [&](FloatPlane& sums, const auto& product) {
        float* out = sums[row] + radius;
        for (std::ptrdiff_t i = 0; i < columns; ++i) {
          out[i] += product(gx[2 * i], gy[2 * i]) + product(gx[2 * i + 1], gy[2 * i + 1]);
        }
      };
      add(difference, [](float a, float b) { return a * a - b * b; });
      add(cross, [](float a, float b) { return a * b; });
      add(energy, [](float a, float b) { return a * a + b * b; });
    }
  }
};

/// Adds `factor` times the filtered `source`, less its margin, to `sums`.
void add_filtered(const FloatPlane& source, const Kernel& along_x, const Kernel& along_y, float factor,
                  FloatPlane& sums) {
  std::vector<float> line(source.width);
  const auto filter = [](const Kernel& kernel, const float* first, std::ptrdiff_t stride) {
    float sum = 0;
    for (std::ptrdiff_t k = 0; k < std::ssize(kernel); ++k) {
      sum += kernel[k] * first[k * stride];
    }
    return sum;
  };
  for (int y = 0; y < sums.height; ++y) {
    std::ranges::fill(line, 0.0F);
    for (int k = 0; k < std::ssize(along_y); ++k) {
      const float weight = factor * along_y[k];
      const float* row = source[y + k];
      for (int x = 0; x < source.width; ++x) {
        line[x] += weight * row[x];
      }
    }
    const Kernel kernel = along_x;  // a copy cannot alias the output, so the loop is vectorised
    float* out = sums[y];
    for (int x = 0; x < sums.width; ++x) {
      out[x] += filter(kernel, &line[x], 1);
    }
  }
}

FloatPlane compute_symmetry_map(const FloatPlane& plane, int first_row, int columns, int rows) {
  static const std::array<Kernel, 3> moment{compute_gaussian_moment(0), compute_gaussian_moment(1),
                                            compute_gaussian_moment(2)};
  const GradientProducts products(plane, first_row, columns, rows);
  FloatPlane votes(columns, rows);
  add_filtered(products.difference, moment[2], moment[0], 1, votes);
  add_filtered(products.difference, moment[0], moment[2], -1, votes);
  add_filtered(products.cross, moment[1], moment[1], 4, votes);
  FloatPlane maximum(columns, rows);
  add_filtered(products.energy, moment[2], moment[0], 1, maximum);
  add_filtered(products.energy, moment[0], moment[2], 1, maximum);
  for (std::size_t i = 0; i < votes.values.size(); ++i) {
    votes.values[i] /= maximum.values[i] + 1e-30F;
  }
  return votes;
}

bool is_peak(const FloatPlane& map, int x, int y) {
  for (int dy = -1; dy <= 1; ++dy) {
    for (int dx = -1; dx <= 1; ++dx) {
      if (map[y + dy][x + dx] > map[y][x]) {
        return false;
      }
    }
  }
  return true;
}

double get_vertex(float before, float peak, float after) {
  const float curvature = 2 * peak - before - after;
  return curvature > 0 ? (after - before) / (2 * curvature) : 0;
}

}  // namespace

std::vector<SymmetryPeak> find_symmetry_peaks(const FloatPlane& plane, int threads) {
  const int columns = plane.width / cell_px;
  const int rows = plane.height / cell_px;
  std::vector<std::vector<SymmetryPeak>> bands((rows + band_cells - 1) / band_cells);
  parallel_for(static_cast<int>(bands.size()), threads, [&](int band) {
    const int first_row = band * band_cells - 1;
    const FloatPlane map = compute_symmetry_map(plane, first_row, columns, std::min(band_cells + 2, rows - first_row));
    for (int y = 1; y < map.height - 1; ++y) {
      for (int x = 1; x < columns - 1; ++x) {
        const float value = map[y][x];
        if (value >= min_symmetry && is_peak(map, x, y)) {
          const PointPx cell{x + get_vertex(map[y][x - 1], value, map[y][x + 1]),
                             first_row + y + get_vertex(map[y - 1][x], value, map[y + 1][x])};
          bands[band].push_back({cell_px * cell + PointPx{1, 1}, value});
        }
      }
    }
  });
  std::vector<SymmetryPeak> peaks;
  for (const auto& band : bands) {
    peaks.insert(peaks.end(), band.begin(), band.end());
  }
  return peaks;
}

}  // namespace beadtrack
