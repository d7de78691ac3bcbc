#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "io/options.h"
#include "io/trace_import.h"

namespace beadtrack {

/// As Options::add_choice, for a choice without a default.
template <class Enum>
Option& add_optional_choice(Options& options, const std::string& name, std::optional<Enum>& target,
                            std::span<const std::string_view> names, const std::string& help) {
  return options.add_parsed(
      name, "NAME", help + ": " + Options::format_list(names),
      [&target, names](const std::string& text) { target = static_cast<Enum>(parse_choice(text, names)); });
}

/// What `open_any_traces` may need, in a group of its own.
inline void declare_trace_import(Options& options, TraceImport& import) {
  options.group("Trace metadata (overrides the file)");
  options.add_parsed("--nm-per-px", "X[,Y]", "The pixel's size in the sample", [&import](const std::string& text) {
    const std::vector<std::string_view> parts = split(text, ',');
    if (parts.empty() || parts.size() > 2) {
      throw Error("'{}' is not one number or two", text);
    }
    import.nm_per_px = PixelSize{parse_real(parts.front()), parse_real(parts.back())};
  });
  add_optional_choice(options, "--xy-unit", import.xy_unit, length_unit_names, "The file's unit of x and y");
  add_optional_choice(options, "--z-unit", import.z_unit, length_unit_names, "That of z, if it differs");
  add_optional_choice(options, "--time-unit", import.time_unit, time_unit_names, "That of time");
  options.add("--fps", import.fps, "Frames a second, instead of the file's times");
  options
      .add("--columns", import.columns,
           "Of a plain table: any of frame, time, magnet, rotation, focus and skip, then one bead's columns, "
           "as in skip,magnet,rotation,x,y,z")
      .with_value_name("NAME,...");
  add_optional_choice(options, "--layout", import.layout, qtrk_layout_names, "Of a QTrk binary that fits several");
  options.add("--settings", import.settings, "BeadTracker's XML settings");
}

}  // namespace beadtrack
