#pragma once

#include <charconv>
#include <cmath>
#include <expected>
#include <string_view>

namespace beadtrack {

/// The whole text as a number, whatever the locale; a leading + is allowed. The error is `invalid_argument` or
/// `result_out_of_range`.
template <class Number>
std::expected<Number, std::errc> parse_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) {
    text.remove_prefix(1);
  }
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (end != text.data() + text.size() || error != std::errc{}) {
    return std::unexpected(end == text.data() + text.size() ? error : std::errc::invalid_argument);
  }
  return value;
}

/// Also rejects NaN and infinity.
inline std::expected<double, std::errc> parse_finite_number(std::string_view text) {
  const auto number = parse_number<double>(text);
  return number && !std::isfinite(*number) ? std::unexpected(std::errc::result_out_of_range) : number;
}

}  // namespace beadtrack
