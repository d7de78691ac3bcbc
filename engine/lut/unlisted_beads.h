#pragma once

#include "engine/lut/stack_field.h"
#include "engine/lut/stack_reader.h"

namespace beadtrack {

/// The objects that remain in the stack once the field's beads are subtracted, if they are nearly as strong as those
/// and near enough to disturb one.
std::vector<Bead> find_unlisted_beads(const StackData& stack, const StackField& field, int threads);

}  // namespace beadtrack
