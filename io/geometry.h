#pragma once

#include <array>
#include <cstdint>

namespace beadtrack {

/// Where an MRC map lies among others, in that header's own terms, so that a processed map lands on its original.
struct MapPlacement {
  std::array<std::int32_t, 3> start{};        ///< the numbers of the first column, row and section
  std::array<std::int32_t, 3> axes{1, 2, 3};  ///< the axis of the columns, rows and sections: 1 is X, 2 is Y, 3 is Z
  std::array<float, 3> origin_angstrom{};

  bool operator==(const MapPlacement&) const = default;
};

/// The size of a file's pixels or voxels. A length is zero where the file does not say.
struct Geometry {
  double pixel_x_um = 0;  ///< from one column to the next
  double pixel_y_um = 0;  ///< from one row to the next
  double z_step_um = 0;   ///< from one slice of a volume to the next
  bool volume = false;    ///< the frames are the slices of one volume, not separate images
  MapPlacement placement{};

  bool operator==(const Geometry&) const = default;
};

}  // namespace beadtrack
