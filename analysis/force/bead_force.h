#pragma once

// From each step's fluctuations to its force. `noise_nm2` is by step, and NaN or zero where it is unknown.

#include "analysis/force.h"

namespace beadtrack {

struct DragSample {
  double extension_nm;
  Estimate drag_s_per_nm2;  ///< in kT
};

/// The first pass. The bead's steps come with their `extension_nm` and `measured`.
void fit_free_drag(BeadForces& bead, std::span<const ForceStep> steps, std::span<const double> noise_nm2,
                   const ForceSettings& settings);

/// By step, the median drag after the first pass, if the beads together show it. Its error is the beads' spread.
std::vector<std::optional<DragSample>> find_common_drags(const Forces& forces);

/// The second pass: refits the steps that do not show their drag, and sets the forces and the chain.
void finish_bead(BeadForces& bead, std::span<const ForceStep> steps, std::span<const double> noise_nm2,
                 std::span<const std::optional<DragSample>> common_drags, const ForceSettings& settings);

}  // namespace beadtrack
