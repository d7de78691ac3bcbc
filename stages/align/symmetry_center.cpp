#include "stages/align/symmetry_center.h"

#include <algorithm>
#include <numbers>
#include <numeric>
#include <utility>

#include "core/math/scalar.h"

namespace beadtrack {
namespace {

/// A half spectrum's inner columns stand for two.
float get_multiplicity(int column) { return column == 0 ? 1 : 2; }

/// exp(i * (first + k * step)) for k from zero, without a sine for each.
class Phasor {
 public:
  Phasor(double first, double step) : value_{std::cos(first), std::sin(first)}, step_{std::cos(step), std::sin(step)} {}
  Complex<double> read_next() { return std::exchange(value_, value_ * step_); }

 private:
  Complex<double> value_;
  Complex<double> step_;
};

/// A raised cosine about `side / 2 + middle`.
std::vector<float> make_taper_window(int side, double middle) {
  const double half_width = side / 2.0 - 1;
  const double first = -side / 2.0 - middle;
  Phasor wave(std::numbers::pi * first / half_width, std::numbers::pi / half_width);
  std::vector<float> fade(side);
  for (int i = 0; i < side; ++i) {
    const double cosine = wave.read_next().re;
    fade[i] = static_cast<float>(std::abs(first + i) < half_width ? (1 + cosine) / 2 : 0);
  }
  return fade;
}

}  // namespace

SymmetryCentre::SymmetryCentre(Compute& cpu, int side)
    : side_(side),
      bins_(side / 2 + 1),
      fft_(cpu, {side, side}),
      band_(fft_.get_spectrum_count()),
      patch_(fft_.get_real_count()),
      squared_(fft_.get_spectrum_count()),
      free_list_(fft_.get_spectrum_count()) {
  // Below the band is uneven light, and above it mostly noise.
  for (int i = 0; i < side_ * bins_; ++i) {
    const double k2 = square(get_radians_per_px(i / bins_)) + square(get_radians_per_px(i % bins_));
    band_[i] = static_cast<float>((1 - std::exp(-k2 / square(get_radians_per_px(3)))) * std::exp(-k2 / square(1.3)));
  }
}

double SymmetryCentre::get_radians_per_px(int bin) const { return 2 * std::numbers::pi * get_signed_lag(bin) / side_; }

bool SymmetryCentre::compute_square_spectrum(const Read& read, PixelOffset middle, FrameShift subpixel) {
  const int side = side_;
  const int bins = bins_;
  float* __restrict patch = patch_.data();
  if (!read({middle.x - side / 2, middle.y - side / 2}, side, patch)) {
    return false;
  }
  const std::vector<float> across = make_taper_window(side, subpixel.x_px);
  const std::vector<float> down = make_taper_window(side, subpixel.y_px);
  std::vector<float> sums(side);
  for (int y = 0; y < side; ++y) {
    for (int x = 0; x < side; ++x) {
      sums[x] += down[y] * patch[y * side + x];
    }
  }
  const float mean = std::inner_product(sums.begin(), sums.end(), across.begin(), 0.0F) /
                     (std::reduce(across.begin(), across.end()) * std::reduce(down.begin(), down.end()));
  for (int y = 0; y < side; ++y) {
    for (int x = 0; x < side; ++x) {
      patch[y * side + x] = (patch[y * side + x] - mean) * across[x] * down[y];
    }
  }
  fft_.run_forward(patch, squared_.data());

  std::ranges::fill(sums, 0.0F);
  for (int row = 0; row < side; ++row) {
    Complex<float>* __restrict values = &squared_[row * bins];
    const float* __restrict band = &band_[row * bins];
    for (int column = 0; column < bins; ++column) {
      const float re = values[column].re;
      const float im = values[column].im;
      sums[column] += band[column] * (re * re + im * im);
      values[column].re = band[column] * (re * re - im * im);
      values[column].im = band[column] * 2 * re * im;
    }
  }
  power_ = 2 * std::reduce(sums.begin(), sums.end(), 0.0) - sums[0];
  return std::isnormal(power_);
}

FrameShift SymmetryCentre::find_best_half_pixel(double radius_px) {
  free_list_ = squared_;
  fft_.run_inverse(free_list_.data(), patch_.data());
  const int radius = std::min(static_cast<int>(2 * radius_px), side_ / 2 - 1);
  FrameShift best{0, 0};
  float highest = 0;
  for (int y = -radius; y <= radius; ++y) {
    const float* row = &patch_[(y < 0 ? y + side_ : y) * side_];
    for (int x = -radius; x <= radius; ++x) {
      if (const float value = row[x < 0 ? x + side_ : x]; value > highest) {
        highest = value;
        best = {x / 2.0, y / 2.0};
      }
    }
  }
  return best;
}

double SymmetryCentre::ascend_gradient(FrameShift& subpixel) {
  // Down the columns first: the sums of the terms, times ky to the powers 0, 1 and 2.
  const int bins = bins_;
  const double per_bin = 2 * get_radians_per_px(1);
  Complex<float>* __restrict sums = free_list_.data();
  std::fill_n(sums, 3 * bins, Complex<float>{});
  Phasor down(-per_bin * subpixel.y_px * (side_ / 2.0), per_bin * subpixel.y_px);
  for (int row = -side_ / 2; row < side_ / 2; ++row) {
    const Complex<double> turn = down.read_next();
    const auto cos = static_cast<float>(turn.re);
    const auto sin = static_cast<float>(turn.im);
    const auto ky = static_cast<float>(per_bin * row);
    const Complex<float>* __restrict values = &squared_[(row < 0 ? row + side_ : row) * bins];
    for (int column = 0; column < bins; ++column) {
      const float re = values[column].re * cos - values[column].im * sin;
      const float im = values[column].re * sin + values[column].im * cos;
      sums[column].re += re;
      sums[column].im += im;
      sums[bins + column].re += ky * re;
      sums[bins + column].im += ky * im;
      sums[2 * bins + column].re += ky * ky * re;
      sums[2 * bins + column].im += ky * ky * im;
    }
  }
  double value = 0;
  double slope_x = 0;
  double slope_y = 0;
  double bend_xx = 0;
  double bend_xy = 0;
  double bend_yy = 0;
  Phasor across(0, per_bin * subpixel.x_px);
  for (int column = 0; column < bins; ++column) {
    const Complex<double> turn = across.read_next() * double{get_multiplicity(column)};
    const auto term = [&](int power) {
      return Complex<double>{sums[power * bins + column].re, sums[power * bins + column].im} * turn;
    };
    const double kx = per_bin * column;
    value += term(0).re;
    slope_x -= kx * term(0).im;
    slope_y -= term(1).im;
    bend_xx += kx * kx * term(0).re;
    bend_xy += kx * term(1).re;
    bend_yy += term(2).re;
  }
  // Stripes have no centre along them.
  const double determinant = bend_xx * bend_yy - square(bend_xy);
  if (!(bend_xx > 0 && determinant > 0.02 * square(bend_xx + bend_yy))) {
    return 0;
  }
  subpixel.x_px += std::clamp((bend_yy * slope_x - bend_xy * slope_y) / determinant, -0.4, 0.4);
  subpixel.y_px += std::clamp((bend_xx * slope_y - bend_xy * slope_x) / determinant, -0.4, 0.4);
  return value / power_;
}

std::optional<SymmetryCentre::Found> SymmetryCentre::find(const Read& read, FrameShift start, double radius_px) {
  // The fade pulls a little towards its own middle, so it follows the estimate.
  constexpr double settled_px = 0.05;
  Found found{start, 0};
  for (int round = 0; round < 6; ++round) {
    const FrameShift before = found.centre;
    const PixelOffset middle = PixelOffset::get_nearest(before);
    FrameShift subpixel = middle.get_remainder(before);
    if (!compute_square_spectrum(read, middle, subpixel)) {
      return std::nullopt;
    }
    if (round == 0 && radius_px > 0) {
      subpixel = find_best_half_pixel(radius_px);
    }
    for (int step = 0; step < 4; ++step) {
      const FrameShift last = subpixel;
      found.symmetry = ascend_gradient(subpixel);
      if (!(found.symmetry > 0)) {
        return std::nullopt;
      }
      if (compute_length_px(subpixel - last) < settled_px) {
        break;
      }
    }
    found.centre = middle.plus(subpixel);
    if (compute_length_px(found.centre - before) < settled_px) {
      return found;
    }
  }
  return std::nullopt;
}

}  // namespace beadtrack
