#pragma once

#include "core/lookup_table.h"
#include "io/files/hdf5_object.h"

namespace beadtrack {

/// The group that table files and traces files share.
inline constexpr const char* table_group_name = "lookup_table";

void write_table_group(const hdf5::Object& parent, const LookupTables& tables);
/// `path` names the file in errors.
LookupTables read_table_group(const hdf5::Object& parent, const std::filesystem::path& path);

}  // namespace beadtrack
