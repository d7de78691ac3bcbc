#include "stages/align/envelope.h"

#include <algorithm>
#include <numeric>

#include "core/thread_pool.h"
#include "stages/align/parabola.h"
#include "stages/repair/contamination.h"

namespace beadtrack {
namespace {

/// The envelope of white noise is 2.19 times its deviation; this clears the cells' scatter too.
constexpr float envelope_floor_per_sigma = 2.75F;
constexpr double min_envelope_overlap = 0.25;

/// The sum of the middle two of each 2 x 2 pixels, which a hot or a dead one is not among.
template <class Pixel>
void halve_robustly(const ImageView& image, int row, std::span<float> halved) {
  const std::byte* __restrict upper = image.address(0, 2 * row);
  const std::byte* __restrict lower = image.address(0, 2 * row + 1);
  float* __restrict out = halved.data();
  const int count = static_cast<int>(halved.size());
  for (int x = 0; x < count; ++x) {
    const auto a = read_pixel<Pixel>(upper, 2 * x);
    const auto b = read_pixel<Pixel>(upper, 2 * x + 1);
    const auto c = read_pixel<Pixel>(lower, 2 * x);
    const auto d = read_pixel<Pixel>(lower, 2 * x + 1);
    out[x] = static_cast<float>(max(min(a, b), min(c, d)) + min(max(a, b), max(c, d)));
  }
}

/// The mean squared gradient of each cell in rows `first` to `end`.
template <class Pixel>
void measure_cells(const ImageView& image, int cell_px, int columns, int first, int end, float* cells) {
  const int side = cell_px / 2;
  const int count = columns * side;
  std::vector<float> above(count + 1);
  std::vector<float> below(count + 1);
  std::vector<float> sums(count);
  halve_robustly<Pixel>(image, first * side, below);
  for (int row = first; row < end; ++row) {
    std::ranges::fill(sums, 0.0F);
    for (int line = 1; line <= side; ++line) {
      std::swap(above, below);
      halve_robustly<Pixel>(image, row * side + line, below);
      for (int x = 0; x < count; ++x) {
        const float energy = square(above[x] - below[x + 1]) + square(above[x + 1] - below[x]);
        sums[x] += energy < 1e30F ? energy : 0;
      }
    }
    for (int column = 0; column < columns; ++column) {
      const float* sum = &sums[column * side];
      cells[static_cast<std::size_t>(row) * columns + column] =
          side == 2 ? (sum[0] + sum[1]) / 4 : (sum[0] + sum[1] + sum[2] + sum[3]) / 16;
    }
  }
}

}  // namespace

Envelope::Envelope(const ImageView& image, int cell_px, float noise, int threads)
    : cell_px_(cell_px),
      columns_(std::max(0, (image.width - 2) / cell_px - 2)),
      rows_(std::max(0, (image.height - 2) / cell_px - 2)),
      values_(static_cast<std::size_t>(columns_) * rows_) {
  if (values_.empty()) {
    return;
  }
  constexpr int band_rows = 64;
  const std::size_t stride = columns_ + 2;
  std::vector<float> cells(stride * (rows_ + 2));
  parallel_for((rows_ + 1) / band_rows + 1, threads, [&](int band) {
    with_pixel_type(image.type, [&]<class Pixel>(Pixel) {
      measure_cells<Pixel>(image, cell_px, columns_ + 2, band * band_rows, std::min(rows_ + 2, (band + 1) * band_rows),
                           cells.data());
    });
  });
  const float floor = envelope_floor_per_sigma * noise;
  const auto across = [](const float* cell) { return cell[0] + 2 * cell[1] + cell[2]; };
  for (std::size_t row = 0; row < static_cast<std::size_t>(rows_); ++row) {
    const float* __restrict from = &cells[row * stride];
    float* __restrict to = &values_[row * columns_];
    for (int x = 0; x < columns_; ++x) {
      const float energy = across(from + x) + 2 * across(from + stride + x) + across(from + 2 * stride + x);
      to[x] = max(std::sqrt(energy / 16) - floor, 0.0F);
    }
  }
}

float Envelope::compute_correlation(const Envelope& moved, int dx, int dy) const {
  const int columns = columns_ - std::abs(dx);
  const int rows = rows_ - std::abs(dy);
  const double count = static_cast<double>(columns) * rows;
  if (columns < 2 || rows < 2 || count < min_envelope_overlap * static_cast<double>(values_.size())) {
    return 0;
  }
  // Sums down strips of columns vectorise as they stand.
  constexpr int strip = 64;
  std::array<std::array<float, strip>, 5> sums{};
  for (int row = 0; row < rows; ++row) {
    const float* a = &values_[static_cast<std::size_t>(row + std::max(0, -dy)) * columns_ + std::max(0, -dx)];
    const float* b = &moved.values_[static_cast<std::size_t>(row + std::max(0, dy)) * columns_ + std::max(0, dx)];
    for (int left = columns; left > 0; left -= strip, a += strip, b += strip) {
      const int length = std::min(left, strip);
      for (int x = 0; x < length; ++x) {
        sums[0][x] += a[x];
        sums[1][x] += b[x];
        sums[2][x] += a[x] * a[x];
        sums[3][x] += b[x] * b[x];
        sums[4][x] += a[x] * b[x];
      }
    }
  }
  const auto total = [&](int i) {
    return std::reduce(sums[i].begin(), sums[i].begin() + std::min(columns, strip), 0.0);
  };
  const double a = total(0);
  const double b = total(1);
  const double aa = total(2);
  const double bb = total(3);
  const double spread_a = aa - a * a / count;
  const double spread_b = bb - b * b / count;
  const bool varied = spread_a > 1e-4 * aa && spread_b > 1e-4 * bb;
  return varied ? static_cast<float>((total(4) - a * b / count) / std::sqrt(spread_a * spread_b)) : 0;
}

std::vector<float> Envelope::correlate(const Envelope& moved, int radius, int threads) const {
  const int side = 2 * radius + 1;
  std::vector<float> correlations(square(side));
  parallel_for(square(side), threads,
               [&](int i) { correlations[i] = compute_correlation(moved, i % side - radius, i / side - radius); });
  return correlations;
}

std::vector<EnvelopePeak> find_peaks(const std::vector<float>& correlations, int radius, int cell_px) {
  const int side = 2 * radius + 1;
  std::vector<EnvelopePeak> peaks;
  for (int y = 1; y < side - 1; ++y) {
    for (int x = 1; x < side - 1; ++x) {
      const float* here = &correlations[y * side + x];
      bool highest = *here > 0;
      for (int i = 0; i < 9; ++i) {
        const float other = here[(i / 3 - 1) * side + i % 3 - 1];
        highest = highest && (i < 4 ? other < *here : other <= *here);
      }
      if (highest) {
        const Vertex across = get_vertex_of(here[-1], *here, here[1]);
        const Vertex down = get_vertex_of(here[-side], *here, here[side]);
        peaks.push_back({{(x - radius + double{across.offset}) * cell_px, (y - radius + double{down.offset}) * cell_px},
                         *here + across.gain + down.gain});
      }
    }
  }
  std::ranges::stable_sort(peaks, std::ranges::greater(), &EnvelopePeak::score);
  return peaks;
}

float compute_pixel_noise(const ImageView& image) {
  constexpr int across = 32;
  std::vector<float> roughness;
  float noise = 0;
  with_pixel_type(image.type, [&]<class Pixel>(Pixel) {
    for (int i = 0; i < square(across); ++i) {
      // A copy, since the image's rows may start at any address.
      std::array<Pixel, 9> window{};
      const ImageView part = image.crop((image.width - 3) * (i % across) / (across - 1),
                                        (image.height - 3) * (i / across) / (across - 1), 3, 3);
      copy_pixels(part, reinterpret_cast<std::byte*>(window.data()));
      roughness.push_back(PixelPlane<Pixel, 1>{window.data(), 3, 3, 3}.sample_roughness(0, 0, 1, 0));
    }
    noise = estimate_noise(roughness);
  });
  return noise;
}

}  // namespace beadtrack
