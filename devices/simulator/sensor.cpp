#include "devices/simulator/sensor.h"

#include <algorithm>
#include <type_traits>
#include <vector>

#include "core/require_range.h"

namespace beadtrack {
namespace {

constexpr int float_bits = 32;
/// Shot noise is Poisson below this mean, and normal above.
constexpr float poisson_limit_e = 30;

/// Sixteen random bits index this table of normal deviates, whose mean is 0 and variance 1.
const std::vector<float>& make_normal_table() {
  static const std::vector<float> table = [] {
    constexpr int half = 1 << 15;
    std::vector<float> values;
    double x = 0;
    for (int i = 0; i < half; ++i) {
      const double target = (i + 0.5) / half;
      for (int newton = 0; newton < (i < half - 64 ? 2 : 8); ++newton) {
        x -= (std::erf(x / std::numbers::sqrt2) - target) * std::sqrt(std::numbers::pi / 2) * std::exp(x * x / 2);
      }
      values.push_back(static_cast<float>(x));
      values.push_back(static_cast<float>(-x));
    }
    return values;
  }();
  return table;
}

std::vector<float> draw_normal_deviates(std::size_t count, RandomStream& random) {
  const float* table = make_normal_table().data();
  std::vector<float> deviates((count + 3) / 4 * 4);
  for (std::size_t i = 0; i < deviates.size(); i += 4) {
    const std::uint64_t bits = random.get_bits();
    for (std::size_t part = 0; part < 4; ++part) {
      deviates[i + part] = table[(bits >> (16 * part)) & 0xffff];
    }
  }
  return deviates;
}

int draw_poisson(double mean, RandomStream& random) {
  double term = std::exp(-mean);
  double remaining = random.draw_uniform() - term;
  int count = 0;
  while (remaining > 0 && term > 0) {
    term *= mean / ++count;
    remaining -= term;
  }
  return count;
}

void add_noise(std::span<float> electrons, float read_noise_e, RandomStream& random) {
  const std::vector<float> deviates = draw_normal_deviates(electrons.size(), random);
  for (std::size_t x = 0; x < electrons.size(); ++x) {
    if (electrons[x] >= poisson_limit_e) {
      electrons[x] += deviates[x] * std::sqrt(electrons[x] + read_noise_e * read_noise_e);
    } else {
      electrons[x] = static_cast<float>(draw_poisson(electrons[x], random)) + deviates[x] * read_noise_e;
    }
  }
}

}  // namespace

PixelType Sensor::get_pixel_type() const {
  if (bits == float_bits) {
    return PixelType::f32;
  }
  return bits == 8 ? PixelType::u8 : PixelType::u16;
}

double Sensor::get_full_scale() const { return bits == float_bits ? full_well_e : (1 << bits) - 1; }

double Sensor::get_variance_e2(double electrons) const {
  const double step_e = bits == float_bits ? 0 : full_well_e / get_full_scale();
  return electrons + read_noise_e * read_noise_e + step_e * step_e / 12;
}

void validate(const Sensor& sensor) {
  if (sensor.bits != float_bits && (sensor.bits < 8 || sensor.bits > 16)) {
    throw Error("bits is {}; it must be 8 to 16, or 32 for floats", sensor.bits);
  }
  require_range("full_well_e", sensor.full_well_e, 1, 1e9);
  require_range("read_noise_e", sensor.read_noise_e, 0, 1e6);
  require_range("gain_spread", sensor.gain_spread, 0, 0.2);
  require_range("hot_pixel_share", sensor.hot_pixel_fraction, 0, 0.1);
}

void expose_row(const Sensor& sensor, std::span<float> light, RandomStream defects, RandomStream noise,
                std::byte* row) {
  const auto full_well_e = static_cast<float>(sensor.full_well_e);
  for (float& value : light) {
    value = std::max(value, 0.0F) * full_well_e;
  }
  if (sensor.gain_spread > 0) {
    const std::vector<float> deviates = draw_normal_deviates(light.size(), defects);
    for (std::size_t x = 0; x < light.size(); ++x) {
      light[x] *= 1 + static_cast<float>(sensor.gain_spread) * deviates[x];
    }
  }
  if (sensor.noise) {
    add_noise(light, static_cast<float>(sensor.read_noise_e), noise);
  }
  if (sensor.hot_pixel_fraction > 0) {
    // The gaps between hot pixels are exponentially distributed.
    const auto gap = [&] { return -std::log(defects.draw_uniform()) / sensor.hot_pixel_fraction; };
    double x = gap();
    while (x < static_cast<double>(light.size())) {
      light[static_cast<std::size_t>(x)] = full_well_e;
      x += gap();
    }
  }

  const auto full_scale = static_cast<float>(sensor.get_full_scale());
  const float values_per_e = full_scale / full_well_e;
  with_pixel_type(sensor.get_pixel_type(), [=]<class Pixel>(Pixel) {
    for (std::size_t x = 0; x < light.size(); ++x) {
      float value = light[x] * values_per_e;
      if constexpr (std::is_integral_v<Pixel>) {
        value = std::clamp(value + 0.5F, 0.0F, full_scale);
      }
      const auto pixel = static_cast<Pixel>(value);
      std::memcpy(row + x * sizeof(Pixel), &pixel, sizeof(Pixel));
    }
  });
}

}  // namespace beadtrack
