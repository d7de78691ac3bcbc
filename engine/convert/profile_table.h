#pragma once

// Between other programs' radial profiles, one for each plane, and our spline surface.

#include <span>
#include <vector>

#include "core/lookup_table.h"

namespace beadtrack {

/// Where and how a profile was taken from the pixels.
struct ProfileGrid {
  enum class Sampling : bool {
    bilinear,  ///< QTrk: the mean over a circle of that radius, interpolated
    bins,      ///< MagScope: the mean of the pixels whose distance rounds to that radius
  };

  Sampling sampling = Sampling::bilinear;
  double first_px = 0;
  double step_px = 1;
  int radii = 0;

  /// For LookupTables::get_min_radius_px.
  [[nodiscard]] float get_min_radius_px() const;
};

/// `profiles` is [plane][radius], with NaN where there is no value; each plane's level and contrast do not count.
/// If they make no table, the result's `failure` says why.
BeadTable build_table_from_profiles(std::span<const float> profiles, std::span<const double> z_um,
                                    const ProfileGrid& grid);

/// [plane][radius], each plane with the mean 0 and the RMS 1. Beyond its ends the table is taken as constant.
std::vector<float> sample_table_profiles(const BeadTable& table, std::span<const double> z_um, const ProfileGrid& grid);

}  // namespace beadtrack
