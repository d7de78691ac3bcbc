#pragma once

// What `lut` and `info` print about lookup tables, on standard output.

#include <cstddef>

#include "core/lookup_table.h"

namespace beadtrack {

/// A row for each bead. Of more than `max_rows`, it shows the failed and the least precise, and the median.
void print_table_checks(const LookupTables& tables, std::size_t max_rows);

/// A row for each z interval of a usable table.
void print_checks_along_z(const BeadTable& table);

/// Both of those, for every bead.
void print_tables_as_json(const LookupTables& tables);
/// The overlapping beads and the gain map, a line each if there are any.
void print_field_model(const LookupTables& tables);

}  // namespace beadtrack
