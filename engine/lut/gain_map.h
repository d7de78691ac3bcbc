#pragma once

#include "engine/lut/stack_field.h"
#include "engine/lut/stack_reader.h"

namespace beadtrack {

/// What stays put in the stack once the beads' rings are subtracted. Null if it would not disturb any bead.
/// A gain map that `stack` has already is not used.
std::shared_ptr<const GainMap> estimate_gain_map(StackData stack, const StackField& field, int threads);

}  // namespace beadtrack
