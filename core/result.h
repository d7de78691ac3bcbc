#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace beadtrack {

/// The values are stored in files: append only.
enum class Status : std::uint8_t {
  ok,
  lost,           ///< no bead in the region
  out_of_range,   ///< a bead, but at no z that the table can be trusted for; x and y hold
  edge,           ///< the frame's edge cuts into the bead
  saturated,      ///< much of the bead is clipped by the camera
  poor_fit,       ///< something is there that the model does not explain
  frame_missing,  ///< the frame never arrived
  no_table,       ///< other beads have tables but this one has none; x and y hold
  not_tracked,    ///< the bead was added to a live recording later, or removed earlier
  ambiguous_z,    ///< two different z fit about equally well; x and y hold
};

inline constexpr std::array<std::string_view, 10> status_names{"ok",          "lost",       "out_of_range",  "edge",
                                                               "saturated",   "poor_fit",   "frame_missing", "no_table",
                                                               "not_tracked", "ambiguous_z"};

inline std::string_view get_name(Status status) { return status_names.at(static_cast<std::size_t>(status)); }

constexpr bool has_trusted_xy(Status status) {
  return status == Status::ok || status == Status::out_of_range || status == Status::no_table ||
         status == Status::ambiguous_z;
}

/// One bead in one frame. x is the column and y the row of the full frame; the first pixel's centre is (0, 0).
/// What could not be measured is NaN, and `status` says why. Without lookup tables z is always NaN.
struct Result {
  std::uint64_t frame = 0;
  double time_s = 0;
  double x_px = 0;
  double y_px = 0;
  double z_um = 0;
  float sigma_x_px = 0;
  float sigma_y_px = 0;
  float sigma_z_um = 0;
  float residual = 0;  ///< RMS of image minus model, over what the focus stack (or the pixel noise) predicts
  std::int32_t bead = 0;
  Status status = Status::frame_missing;
};

}  // namespace beadtrack
