#pragma once

// Numbers as text, fast enough to keep up with the tracker.

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>

#include "core/result.h"

namespace beadtrack::csv {

inline constexpr std::size_t max_field_bytes = 32;

constexpr std::uint64_t compute_power_of_ten(int exponent) {
  return exponent == 0 ? 1 : 10 * compute_power_of_ten(exponent - 1);
}

/// "0000" to "9999"
inline constexpr auto four_digits = [] {
  std::array<std::array<char, 4>, 10000> table{};
  for (int value = 0; value < 10000; ++value) {
    for (int position = 3, remaining = value; position >= 0; --position, remaining /= 10) {
      table[value][position] = static_cast<char>('0' + remaining % 10);
    }
  }
  return table;
}();

// Each of these writes a field and its comma, and returns the end.

template <class Number>
char* put_exact(char* out, Number value) {
  out = std::to_chars(out, out + max_field_bytes, value).ptr;
  *out = ',';
  return out + 1;
}

template <int decimals>
char* put_fixed(char* out, double value) {
  static_assert(decimals >= 4 && decimals <= 8);
  constexpr std::uint64_t scale = compute_power_of_ten(decimals);
  if (std::isnan(value)) {
    return std::copy_n("nan,", 4, out);  // whatever its sign
  }
  if (std::abs(value) >= 1e7) {
    return put_exact(out, value);
  }
  const double half_up = std::abs(value) * scale + 0.5;
  const auto scaled = static_cast<std::uint64_t>(static_cast<std::int64_t>(half_up));
  *out = '-';
  out += value < 0 && scaled != 0 ? 1 : 0;
  out = std::to_chars(out, out + max_field_bytes, static_cast<std::uint32_t>(scaled / scale)).ptr;
  *out++ = '.';
  const auto fraction = static_cast<std::uint32_t>(scaled % scale);
  std::memcpy(out, four_digits[fraction / 10000].data() + (8 - decimals), decimals - 4);
  std::memcpy(out + (decimals - 4), four_digits[fraction % 10000].data(), 4);
  out[decimals] = ',';
  return out + decimals + 1;
}

/// Keeps at least three significant digits.
inline char* put_sigma(char* out, float sigma) {
  return sigma < 1e-5F ? put_exact(out, sigma) : put_fixed<7>(out, sigma);
}

/// The eight fields from x to the residual.
template <int xy_decimals, int z_decimals>
char* put_result(char* out, const Result& result) {
  out = put_fixed<xy_decimals>(out, result.x_px);
  out = put_fixed<xy_decimals>(out, result.y_px);
  out = put_fixed<z_decimals>(out, result.z_um);
  out = put_sigma(out, result.sigma_x_px);
  out = put_sigma(out, result.sigma_y_px);
  out = put_sigma(out, result.sigma_z_um);
  out = std::ranges::copy(get_name(result.status), out).out;
  *out++ = ',';
  return put_fixed<4>(out, result.residual);
}

}  // namespace beadtrack::csv
