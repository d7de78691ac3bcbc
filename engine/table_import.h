#pragma once

// Lookup tables of any kind. docs/converting.md has the formats.

#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/lookup_table.h"
#include "core/progress.h"
#include "io/missing_options.h"
#include "io/output_file.h"

namespace beadtrack {

/// What other programs' tables leave unsaid. A value given here wins over `settings`.
struct TableImport {
  std::filesystem::path settings{};  ///< BeadTracker's XML, for the z axis, the region and the radii
  /// A bead list, with a bead for each table. A single table is lent to any number of beads. Without a list the beads
  /// have no positions, and tracking needs one.
  std::filesystem::path beads{};
  std::optional<int> roi{};            ///< the side of the region that the table was made in, in pixels
  std::optional<double> z_step{};      ///< from one plane to the next, in the stage's micrometres; may be negative
  std::optional<double> z_start{};     ///< of the first plane; 0 without it
  std::optional<double> z_scale{};     ///< multiplies z; 1 without it
  std::optional<double> min_radius{};  ///< QTrk's, in pixels
  std::optional<double> max_radius{};  ///< QTrk's, in pixels; half the region without it
  std::optional<int> oversample{};     ///< MagScope's radial bins per pixel
  /// Called after each table, from any thread; an exception from it cancels.
  ProgressCallback progress{};
};

struct ImportedTables {
  LookupTables tables;
  std::vector<std::string> warnings;  ///< one line each
};

/// NAME.radialzlut and 4, from NAME.radialzlut#4. Any other path comes back as it is.
std::pair<std::filesystem::path, std::optional<int>> split_table_number(const std::filesystem::path& path);

/// Ours (from a table file or from traces), QTrk's .radialzlut (NAME.radialzlut#4 takes one table), an image of a
/// QTrk table or a directory of them, or MagScope's ZLUT. Throws MissingOptionsError instead of guessing.
ImportedTables open_any_tables(const std::filesystem::path& named, const TableImport& input = {});

/// Writes QTrk's .radialzlut and commits it. Of `layout`, the settings, z_step and the radii count; what they leave
/// open follows the tables and BeadTracker's defaults. Returns what to set in BeadTracker, for the user.
std::vector<std::string> export_radialzlut(OutputFile file, const LookupTables& tables, const TableImport& layout = {});

}  // namespace beadtrack
