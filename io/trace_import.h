#pragma once

// Traces of any kind. docs/converting.md has the formats.

#include <array>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "io/missing_options.h"
#include "io/trace_source.h"

namespace beadtrack {

enum class LengthUnit : std::uint8_t { px, um, nm };
inline constexpr std::array<std::string_view, 3> length_unit_names{"px", "um", "nm"};

enum class TimeUnit : std::uint8_t { s, ms };
inline constexpr std::array<std::string_view, 2> time_unit_names{"s", "ms"};

enum class QtrkLayout : std::uint8_t { unversioned, v2, v3, damaged_v2 };
inline constexpr std::array<std::string_view, 4> qtrk_layout_names{"unversioned", "v2", "v3", "damaged-v2"};

/// What a file of traces may leave unsaid. A unit that the file does name is not overridden.
struct TraceImport {
  std::optional<LengthUnit> xy_unit{};
  std::optional<LengthUnit> z_unit{};  ///< without one, that of x and y if it is a length
  std::optional<TimeUnit> time_unit{};
  std::optional<double> fps{};  ///< the time is then the frame's number over this, whatever the file says
  std::optional<PixelSize> nm_per_px{};
  /// Of a plain table, such as "skip,magnet,rotation,x,y,z": any of frame, time, magnet, rotation, focus and skip,
  /// then one bead's columns, which repeat to the end of the row. The beads count from 0.
  std::string columns{};
  std::optional<QtrkLayout> layout{};  ///< needed only if a binary file fits several
  std::filesystem::path settings{};    ///< BeadTracker's XML, for the pixel size and the exposure
  /// If the file names no units and none is given, leave its numbers as they are instead of throwing. See TraceUnits.
  bool allow_unknown_units = false;
};

/// Throws unless a pixel could be this size.
void validate(const PixelSize& pixel);

/// Ours, QTrk's and BeadTracker's text or binary (with the motors and sections beside them), MagScope's, or a plain
/// table. Show the user `contents().warnings`. The description's `pixel` is set if the file or `import` gives a pixel
/// size, or if x and y were saved as lengths. Throws MissingOptionsError instead of guessing.
std::unique_ptr<TraceSource> open_any_traces(const std::filesystem::path& path, const TraceImport& import = {});

}  // namespace beadtrack
