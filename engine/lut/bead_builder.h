#pragma once

#include "engine/lut/stack_reader.h"

namespace beadtrack {

/// The fewest distinct z that make a table.
inline constexpr int min_planes = 5;

struct BeadBuildOptions {
  bool joint = false;  ///< the table is to reach beyond the region
  bool draft = false;  ///< it is round and unchecked, which is enough to subtract from the neighbours
};

/// Builds one bead's table from the stack less the rings of its `neighbours`.
BeadModel build_bead_model(const StackData& stack, const Bead& bead, std::vector<const BeadModel*> neighbours,
                           BeadBuildOptions options);

}  // namespace beadtrack
