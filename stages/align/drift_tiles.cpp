#include "stages/align/drift_tiles.h"

#include <algorithm>
#include <numbers>
#include <numeric>

#include "core/math/scalar.h"

namespace beadtrack {
namespace {

constexpr int largest_tile_px = 128;
constexpr int max_tiles = 12;
constexpr int tile_margin_px = 4;  ///< that a new tile can move before it leaves the frame
constexpr int tile_cell_px = 4;
constexpr int tile_radius_cells = 2;
/// Shot noise, uneven gains and hot pixels are all white, and give 1.
constexpr float min_signal_to_noise = 2;

int get_tile_side(int frame_px, int offset_px) {
  const int capacity = std::max(frame_px - std::abs(offset_px), DriftTiles::min_overlap_px) - 2 * tile_margin_px;
  return std::min(largest_tile_px, capacity / 8 * 8);
}

std::vector<float> make_hann_window(int size) {
  std::vector<float> window(size);
  for (int i = 0; i < size; ++i) {
    window[i] = static_cast<float>(square(std::sin(std::numbers::pi * (i + 0.5) / size)));
  }
  return window;
}

/// Even weights from `low` to `high` radians a pixel. The lowest bins, which uneven light reaches, have none.
std::vector<float> compute_band_weights(int width, int height, double low, double high) {
  std::vector<float> weights;
  for (int row = 0; row < height; ++row) {
    for (int column = 0; column <= width / 2; ++column) {
      const int down = std::min(row, height - row);
      const double k = 2 * std::numbers::pi * std::hypot(1.0 * column / width, 1.0 * down / height);
      weights.push_back(k >= low && k < high && std::max(column, down) > 2 ? 1 : 0);
    }
  }
  const float count = std::reduce(weights.begin(), weights.end());
  for (float& weight : weights) {
    weight /= count;
  }
  return weights;
}

/// Of a multiple of eight terms, in an order that vectorises.
template <class Term>
float sum_by_eights(int count, const Term& term) {
  std::array<float, 8> sums{};
  for (int i = 0; i < count; i += 8) {
    for (int lane = 0; lane < 8; ++lane) {
      sums[lane] += term(i + lane);
    }
  }
  return std::reduce(sums.begin(), sums.end());
}

/// Without the means of its rows and columns, which hold the sensor's stripes and the slope of the light.
template <class Pixel>
void read_without_stripes(const ImageView& tile, std::span<const float> fade_x, std::span<const float> fade_y,
                          float* __restrict pixels) {
  const int width = tile.width;
  std::array<float, largest_tile_px> column_means{};
  for (int y = 0; y < tile.height; ++y) {
    const std::byte* __restrict source = tile.address(0, y);
    float* row = pixels + y * width;
    for (int x = 0; x < width; ++x) {
      row[x] = read_pixel<Pixel>(source, x);
    }
    const auto known = [&](int x) { return std::is_integral_v<Pixel> || abs(row[x]) < 1e30F; };
    const float count = sum_by_eights(width, [&](int x) { return known(x) ? 1.0F : 0.0F; });
    const float mean = sum_by_eights(width, [&](int x) { return known(x) ? row[x] : 0.0F; }) / count;
    for (int x = 0; x < width; ++x) {
      row[x] = known(x) ? row[x] - mean : 0.0F;
      column_means[x] += row[x];
    }
  }
  const float per_row = 1.0F / static_cast<float>(tile.height);
  for (int y = 0; y < tile.height; ++y) {
    for (int x = 0; x < width; ++x) {
      pixels[y * width + x] = (pixels[y * width + x] - column_means[x] * per_row) * fade_x[x] * fade_y[y];
    }
  }
}

}  // namespace

DriftTiles::DriftTiles(Compute& cpu, const ImageView& key, const Envelope& whole, PixelOffset offset)
    : frame_(key),
      width_(get_tile_side(key.width, offset.x)),
      height_(get_tile_side(key.height, offset.y)),
      fft_(cpu, {height_, width_}),
      fade_x_(make_hann_window(width_)),
      fade_y_(make_hann_window(height_)),
      signal_band_(compute_band_weights(width_, height_, 0.1, 1.2)),
      noise_band_(compute_band_weights(width_, height_, 2.4, 5)),
      pixels_(cpu, fft_.get_real_count()),
      spectrum_(cpu, fft_.get_spectrum_count()),
      products_(cpu, fft_.get_spectrum_count()) {
  for (const PixelOffset corner : choose_corners(whole, offset)) {
    const ImageView pixels = cut(key, corner, {});
    if (const float power = transform(pixels); power > 0) {
      Tile& tile = tiles_.emplace_back(Tile{corner, Envelope(pixels, tile_cell_px), spectrum_.download()});
      for (Complex<float>& value : tile.spectrum) {
        value = conj(value) * rsqrt(power);
      }
    }
  }
}

std::vector<PixelOffset> DriftTiles::choose_corners(const Envelope& whole, PixelOffset offset) const {
  const int left = std::max(0, -offset.x) + tile_margin_px;
  const int top = std::max(0, -offset.y) + tile_margin_px;
  const int right = frame_.width - std::max(0, offset.x) - tile_margin_px - width_;
  const int bottom = frame_.height - std::max(0, offset.y) - tile_margin_px - height_;
  if (right < left || bottom < top) {
    return {};
  }
  struct Location {
    PixelOffset corner;
    float contrast;
  };
  std::vector<Location> positions;
  for (int row = 0; row < whole.get_rows(); ++row) {
    for (int column = 0; column < whole.get_columns(); ++column) {
      if (const float contrast = whole.at(column, row); contrast > 0) {
        const PixelOffset centred{whole.get_centre_px(column) - width_ / 2, whole.get_centre_px(row) - height_ / 2};
        const PixelOffset corner{std::clamp(centred.x, left, right), std::clamp(centred.y, top, bottom)};
        const float detected = fade_x_[std::clamp(width_ / 2 + centred.x - corner.x, 0, width_ - 1)] *
                               fade_y_[std::clamp(height_ / 2 + centred.y - corner.y, 0, height_ - 1)];
        positions.push_back({corner, contrast * detected});
      }
    }
  }
  std::vector<PixelOffset> corners;
  while (!positions.empty() && corners.size() < max_tiles) {
    const Location best = *std::ranges::max_element(positions, {}, &Location::contrast);
    corners.push_back(best.corner);
    std::erase_if(positions, [&](const Location& position) {
      return position.contrast < best.contrast / 10 || (std::abs(position.corner.x - best.corner.x) < width_ / 2 &&
                                                        std::abs(position.corner.y - best.corner.y) < height_ / 2);
    });
  }
  return corners;
}

bool DriftTiles::fit(PixelOffset offset) const {
  return !empty() && std::ranges::all_of(tiles_, [&](const Tile& tile) {
    const int x = tile.corner.x + offset.x;
    const int y = tile.corner.y + offset.y;
    return x >= 0 && y >= 0 && x + width_ <= frame_.width && y + height_ <= frame_.height;
  });
}

ImageView DriftTiles::cut(const ImageView& frame, PixelOffset corner, PixelOffset offset) const {
  return frame.crop(corner.x + offset.x, corner.y + offset.y, width_, height_);
}

float DriftTiles::transform(const ImageView& tile) {
  with_pixel_type(tile.type,
                  [&]<class Pixel>(Pixel) { read_without_stripes<Pixel>(tile, fade_x_, fade_y_, pixels_.data()); });
  fft_.run_forward(pixels_.data(), spectrum_.data());
  const auto power_in = [spectrum = spectrum_.data()](const std::vector<float>& band) {
    return sum_by_eights(static_cast<int>(band.size()), [&](int i) { return band[i] * norm(spectrum[i]); });
  };
  const float signal = power_in(signal_band_);
  return std::isnormal(signal) && signal > min_signal_to_noise * power_in(noise_band_) ? signal : 0;
}

std::optional<EnvelopePeak> DriftTiles::match_envelopes(const ImageView& frame, PixelOffset offset) const {
  std::vector<float> mean(square(2 * tile_radius_cells + 1));
  for (const Tile& tile : tiles_) {
    const Envelope moved(cut(frame, tile.corner, offset), tile_cell_px);
    const std::vector<float> correlations = tile.envelope.correlate(moved, tile_radius_cells);
    for (std::size_t i = 0; i < mean.size(); ++i) {
      mean[i] += correlations[i] / static_cast<float>(tiles_.size());
    }
  }
  const std::vector<EnvelopePeak> peaks = find_peaks(mean, tile_radius_cells, tile_cell_px);
  if (peaks.empty() || peaks[0].score < std::ranges::max(mean)) {
    return std::nullopt;
  }
  return EnvelopePeak{offset.plus(peaks[0].shift), peaks[0].score};
}

/// The sensor's pattern matches itself at the one lag that undoes the offset. It makes a spike there, which the smooth
/// images of the sample cannot.
void DriftTiles::remove_fixed_pattern(PixelOffset offset) {
  if (std::abs(offset.x) >= width_ / 2 || std::abs(offset.y) >= height_ / 2) {
    return;
  }
  const auto at = [&](int x, int y) -> float& {
    return pixels_.data()[(y - offset.y + height_) % height_ * width_ + (x - offset.x + width_) % width_];
  };
  // Through the two neighbours on each side, a cubic; its product over both axes predicts the middle.
  constexpr std::array<float, 5> misfit{1.0F / 6, -4.0F / 6, 1, -4.0F / 6, 1.0F / 6};
  float spike = 0;
  for (int i = 0; i < 25; ++i) {
    spike += misfit[i % 5] * misfit[i / 5] * at(i % 5 - 2, i / 5 - 2);
  }
  at(0, 0) -= spike;
}

std::optional<FrameShift> DriftTiles::match_pixels(const ImageView& frame, FrameShift rough, SymmetryCentre& symmetry) {
  const PixelOffset offset = PixelOffset::get_nearest(rough);
  products_.zero();
  bool detected = false;
  for (const Tile& tile : tiles_) {
    if (const float power = transform(cut(frame, tile.corner, offset)); power > 0) {
      detected = true;
      const float scale = rsqrt(power);
      Complex<float>* __restrict products = products_.data();
      const Complex<float>* __restrict spectrum = spectrum_.data();
      for (std::size_t i = 0; i < tile.spectrum.size(); ++i) {
        products[i] = products[i] + spectrum[i] * tile.spectrum[i] * scale;
      }
    }
  }
  if (!detected) {
    return std::nullopt;
  }
  fft_.run_inverse(products_.data(), pixels_.data());
  remove_fixed_pattern(offset);
  const auto read = [this](PixelOffset corner, int side, float* values) {
    for (int y = 0; y < side; ++y) {
      const float* row = pixels_.data() + (corner.y + y + 2 * height_) % height_ * width_;
      for (int x = 0; x < side; ++x) {
        values[y * side + x] = row[(corner.x + x + 2 * width_) % width_];
      }
    }
    return true;
  };
  constexpr double radius_px = 2;
  const auto found = symmetry.find(read, offset.get_remainder(rough), radius_px);
  const bool agreed = found && found->symmetry > 0.8 && compute_length_px(found->centre) < 2 * radius_px;
  return agreed ? offset.plus(found->centre) : rough;
}

}  // namespace beadtrack
