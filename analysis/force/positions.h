#pragma once

#include <array>
#include <string_view>

#include "io/recording.h"

namespace beadtrack {

inline constexpr std::size_t coordinate_count = 3;
inline constexpr std::array<std::string_view, coordinate_count> coordinate_names{"x", "y", "z"};

/// x and y in pixels, and z in micrometres.
using Coordinates = std::array<double, coordinate_count>;

/// NaN where the status does not vouch for the value.
inline Coordinates get_trusted_position(const Result& result) {
  if (result.status == Status::ok) {
    return {result.x_px, result.y_px, result.z_um};
  }
  if (has_trusted_xy(result.status)) {
    return {result.x_px, result.y_px, not_measured};
  }
  return {not_measured, not_measured, not_measured};
}

inline Coordinates get_coordinates(const Drift& drift) { return {drift.x_px, drift.y_px, drift.z_um}; }

}  // namespace beadtrack
