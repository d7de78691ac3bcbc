#pragma once

#include "core/progress.h"
#include "engine/lut/stack_reader.h"

namespace beadtrack {

/// Learns the field model from a focus stack: fills `beads`, `unlisted` and `gain_map` of `tables`.
/// `progress` is as for TableBuilder::finish.
void build_field(const StackData& stack, std::span<const Bead> beads, int threads, const ProgressCallback& progress,
                 LookupTables& tables);

}  // namespace beadtrack
