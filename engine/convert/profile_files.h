#pragma once

// Other programs' files of radial profiles.

#include <filesystem>
#include <functional>
#include <vector>

#include "engine/convert/profile_table.h"
#include "engine/table_import.h"
#include "io/interop/beadtracker_settings.h"

namespace beadtrack {

inline constexpr int max_profile_file_planes = 4096;
inline constexpr int max_profile_file_radii = 2048;

struct ProfileFile {
  int tables = 1;
  int planes = 0;
  int radii = 0;
  std::vector<double> z_um{};  ///< empty unless the file has it
  /// One table, as [plane][radius]. Any thread may call it.
  std::function<std::vector<float>(int)> read{};
};

/// Throws unless the sizes are within the limits, before anything is allocated for them.
void require_possible(const ProfileFile& file, const std::filesystem::path& path);

ProfileFile open_radialzlut(const std::filesystem::path& path);

/// `import`, with what it leaves open taken from BeadTracker's settings.
TableImport with_settings(TableImport import, const BeadTrackerSettings& settings);

/// QTrk's radii run from the minimum up to, but not including, the largest. `import` has both, and the region.
ProfileGrid make_qtrk_grid(const TableImport& import, int radii);

}  // namespace beadtrack
