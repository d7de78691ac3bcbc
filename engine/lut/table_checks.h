#pragma once

#include <span>

#include "core/lookup_table.h"
#include "engine/lut/stack_frame.h"

namespace beadtrack {

/// Clears `used` for frames that disagree with the stage, or fit much worse than those at a similar z.
void reject_corrupted_frames(std::span<StackFrame> frames, const BeadTable& table);

/// Fills `table.checks` and `table.noise_variance` from the latest measurements.
void check_intervals(std::span<const StackFrame> frames, BeadTable& table);

/// Why the checked table should not be used, or nothing.
std::string get_failure_of(std::span<const StackFrame> frames, const BeadTable& table);

/// Makes the intervals unusable whose held-out error is both large and far above the sigma that would be reported.
void reject_imprecise_intervals(std::span<const StackFrame> frames, BeadTable& table);

}  // namespace beadtrack
