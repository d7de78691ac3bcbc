#pragma once

#include <cstdint>
#include <vector>

#include "stages/align/aligner.h"
#include "stages/align/tasks.h"

namespace beadtrack {

/// The cells of the search level that the shift correlation uses.
struct Support {
  int left = 0;
  int top = 0;
  int width = 0;
  int height = 0;
  std::vector<std::uint8_t> inside;
};

/// What follows from the images' size, the mask and the settings. Immutable.
struct AlignLayout {
  /// Throws if they do not suit each other.
  AlignLayout(const ImageFormat& format, const ImageView& supplied_mask, const AlignSettings& align_settings);

  [[nodiscard]] const Level& search() const { return levels[search_level]; }
  /// The mask as level 0 of a pyramid: zero where pixels count.
  [[nodiscard]] std::vector<float> mask_level(bool mirrored) const;

  AlignSettings settings;
  int width;
  int height;
  std::vector<std::uint8_t> mask;
  double max_shift_px;
  double radius_px = 0;  ///< of the disc that a search with rotation uses
  int search_level = 0;
  Support support;
  std::vector<Level> levels;  ///< with rotation, the last is the one on which every centre is tried
  std::size_t pyramid_floats = 0;

 private:
  void add_level();
  [[nodiscard]] Support get_cells_in_mask(const Level& level) const;
  [[nodiscard]] Support get_cells_in_disc(const Level& level) const;
};

}  // namespace beadtrack
