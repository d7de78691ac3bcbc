#pragma once

// Plain data that crosses from the queue into the tracking maths, on the host or on a GPU.

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/pixel_type.h"
#include "core/result.h"
#include "core/settings.h"

namespace beadtrack {

/// Arrays that are read in vectors are padded to a multiple of this.
inline constexpr int max_lanes = 16;
inline constexpr float default_radial_step_px = 0.7F;
inline constexpr int max_z_intervals = 120;
inline constexpr int max_profile_planes = 256;
inline constexpr int radial_weight_samples_per_px = 4;

BT_INLINE constexpr int round_up(int value, int multiple) { return (value + multiple - 1) / multiple * multiple; }

/// Enough to reach the corners of a region whose bead is a little off centre.
BT_INLINE constexpr int get_max_radial_intervals(int roi_px) { return roi_px + roi_px / 12; }

/// The table of a bead with neighbours reaches this far, so that its rings can be subtracted from their regions.
BT_INLINE constexpr int get_max_joint_intervals(int roi_px) { return 2 * get_max_radial_intervals(roi_px); }

/// Debris is discounted on a square grid of cells, this many a side.
BT_INLINE constexpr int get_cells_per_side(int roi_px) { return roi_px < 18 ? 3 : roi_px > 72 ? 12 : roi_px / 6; }

/// How a bead's rings depart from circles; docs/method.md has the equations.
enum Asymmetry { stretch_xx, stretch_xy, shift_x, shift_y, lopsided_x, lopsided_y, coma_x, coma_y, asymmetry_terms };
/// Each asymmetry term is a quadratic in z.
inline constexpr int asymmetry_orders = 3;
using AsymmetryTerms = std::array<std::array<float, asymmetry_orders>, asymmetry_terms>;
/// The largest magnitude of a term. Those of coma are per pixel.
BT_INLINE constexpr float get_asymmetry_limit(int term) {
  return term < lopsided_x ? 0.3F : term < coma_x ? 1.0F : 0.005F;
}

/// One bead's table. The offsets count floats in `KernelSetup::table_data`.
struct TableHeader {
  int radial_intervals;  ///< those that its own fit uses
  int total_intervals;   ///< all that it has
  int z_intervals;
  float radial_step_px;
  float noise_variance;
  float noise_slope;
  float variance_factor;           ///< from the normal matrix to what held-out frames showed
  float z_variance_factor;         ///< for the noise of the table itself
  std::array<float, 2> centre_px;  ///< where in its region the bead was while the neighbours were mapped
  AsymmetryTerms asymmetry;
  int planes;
  bool has_neighbours;
  bool from_profiles;        ///< as in BeadTable
  bool core_only;            ///< for a first estimate among neighbours
  std::size_t coefficients;  ///< [z_intervals + 3][total_intervals + 3]
  std::size_t added_rings;   ///< likewise, without the background, and zero from the last interval on
  std::size_t residuals;     ///< [z_intervals] variance in the focus stack; negative where z is unusable
  std::size_t z_errors;      ///< [z_intervals] the variance of z that the table has inherited from the stage
  std::size_t profiles;      ///< [radial_intervals][planes, padded]: radial profiles, evenly spaced over z
  std::size_t neighbours;    ///< [cells][cells] weights
};

/// What all regions of a frame share. The pointers are valid where the maths runs.
struct KernelSetup {
  MethodSettings settings;
  const TableHeader* tables = nullptr;
  const float* table_data = nullptr;
  const float* gain = nullptr;  ///< null without calibration; NaN marks a defective pixel
  const float* offset = nullptr;
  int calibration_width = 0;
  const float* radial_weights = nullptr;  ///< null, or radial_weight_samples_per_px * 2 * roi_px values up to 1
  const float* gain_map = nullptr;        ///< null, or as in GainMap, without NaN and padded like `gain`
  std::array<int, 2> gain_map_size_px{};
};

/// Where a bead is in one frame, and so what it adds to the pixels of its neighbours.
struct BeadPose {
  std::int32_t table = -1;                            ///< index into `KernelSetup::tables`
  std::array<float, 3> position{};                    ///< as in Measurement
  float contrast = 0;                                 ///< zero if no bead was found
  std::array<float, 2> light_slope{};                 ///< per pixel
  std::array<float, asymmetry_terms> shape_change{};  ///< from the table's asymmetry, as the bead turns
};

/// One region to track. Only a rectangle of it may exist: the rest lies outside the frame.
struct RegionJob {
  const std::byte* pixels;  ///< the rectangle's first pixel
  std::uint32_t pitch_bytes;
  std::int32_t table;           ///< index into `KernelSetup::tables`, or -1
  std::uint16_t left, top;      ///< the rectangle's corner in the frame
  std::uint16_t columns, rows;  ///< its size
  std::uint8_t skip_x, skip_y;  ///< its corner in the region
  std::uint8_t frame_edges;     ///< bits 0 to 3: its left, top, right and bottom side is the frame's edge
  PixelType type;
  bool borrowed_table;  ///< the table is another bead's
  bool provisional;     ///< it can be repeated, so a first attempt that leaves any excess ends as `poor_fit`
  std::uint8_t neighbour_count;
  /// May be null. The first receives the bead's own pose, and `neighbour_count` to be subtracted follow it.
  BeadPose* poses;
};

/// x and y count from the region's first pixel, z counts the table's intervals.
struct Measurement {
  std::array<float, 3> position;
  std::array<float, 3> sigma;
  float residual;
  Status status;
  bool gain_map_stale = false;  ///< the gain map made the fit worse, and was left out
};

/// The model's parameters, in the order of the normal equations.
enum Parameter { at_x, at_y, at_z, contrast, background, slope_x, slope_y, parameter_count };

/// What the table builder needs of a fit, beyond the Measurement.
struct FitDetail {
  std::array<float, parameter_count> parameters;
  float variance;        ///< of the residual, before any discount for intruders
  float noise_variance;  ///< of the pixels' white noise
  float* pixels;         ///< null, or roi_px * roi_px values to fill: calibrated, NaN where unusable
};

}  // namespace beadtrack
