#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/lookup_table.h"

namespace beadtrack {

/// False for imported tables that do not record where their beads were.
bool has_positions(const LookupTables& tables);

/// The beads that the tables were built for, including those whose table failed.
std::vector<Bead> beads_of(const LookupTables& tables);

/// Throws unless bead `id` has a usable table.
const BeadTable& get_table_of(const LookupTables& tables, std::int32_t id);

/// The x and y of imported tables that do not record their beads' positions.
inline constexpr double unknown_position_px = -1000;

/// For each bead, the index of the table that was built on it, after the shift of the whole sample; -1 for none. Throws
/// if the beads' arrangement is not that of the tables, unless there is a lender.
std::vector<int> find_table_indices(std::span<const Bead> beads, const LookupTables& tables);

/// Gives each bead the id of its table, by the first rule that applies:
///  1. with `has_ids`, the ids stay;
///  2. tables without positions pair up in order with as many beads, unless a lender is named;
///  3. every bead takes the table built nearest to it, within half a region, after the shift of the whole sample.
/// A bead left over gets a new id and borrows from `tables.lender`, which is set here if there is only one table.
/// Throws if nothing can be borrowed, or if the beads' arrangement is not that of the tables.
std::vector<Bead> match_beads(std::span<const Bead> beads, bool has_ids, LookupTables& tables);

}  // namespace beadtrack
