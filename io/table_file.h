#pragma once

#include <filesystem>

#include "core/lookup_table.h"
#include "io/output_file.h"

namespace beadtrack {

/// Writes an HDF5 file and commits it.
void write_lookup_tables(OutputFile file, const LookupTables& tables);

/// Whether it is a lookup-table file, or HDF5 traces with a copy of one.
bool holds_lookup_tables(const std::filesystem::path& path);

/// From a lookup-table file, or from the copy in an HDF5 traces file. The result is validated. A live
/// recording that was cut short is finished first.
LookupTables read_lookup_tables(const std::filesystem::path& path);

}  // namespace beadtrack
