#pragma once

#include "engine/lut/stack_frame.h"

namespace beadtrack {

/// Finds the ranges of logged z over which the image stays the same, in rising order. The frames need their `sums`.
std::vector<std::array<double, 2>> find_stalls_um(std::span<const StackFrame> frames);

}  // namespace beadtrack
