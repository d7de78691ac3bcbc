#pragma once

#include "bindings/python/support.h"
#include "core/lookup_table.h"
#include "io/frame_range.h"
#include "io/output_file.h"

namespace beadtrack::python {

/// Id, x and y.
using BeadRow = std::tuple<std::int32_t, double, double>;

std::vector<BeadRow> to_rows(std::span<const Bead> beads);
/// Throws unless the ids are distinct and within limits.
std::vector<Bead> to_beads(const std::vector<BeadRow>& rows);

inline OutputFile create_output(const std::filesystem::path& path, bool overwrite) {
  return {path, overwrite ? IfExists::overwrite : IfExists::refuse};
}

// Each adds a part of beadtrack._core, and may use the types of those above it.
void bind_frames(nb::module_& module);
void bind_tables(nb::module_& module);
void bind_tracking(nb::module_& module);
void bind_traces(nb::module_& module);

}  // namespace beadtrack::python
