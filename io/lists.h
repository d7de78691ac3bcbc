#pragma once

// The small text files that people write by hand or save from a spreadsheet. docs/files.md has the rules.

#include <filesystem>
#include <vector>

#include "core/lookup_table.h"

namespace beadtrack {

struct BeadList {
  std::vector<Bead> beads;  ///< at least one; the ids are distinct
  /// Whether the file has a `bead` column. Without one, the ids count the rows from 0.
  bool has_ids = false;
};

BeadList read_bead_list(const std::filesystem::path& path);
/// Whether a header names x and y.
bool has_bead_list_header(const std::filesystem::path& path);

/// One z per frame, in micrometres.
std::vector<double> read_z_list(const std::filesystem::path& path);

/// Evenly spaced from the bead's centre to half the region.
std::vector<float> read_radial_weights(const std::filesystem::path& path);

}  // namespace beadtrack
