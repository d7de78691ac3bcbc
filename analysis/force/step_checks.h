#pragma once

// What the beads of one step say together.

#include "analysis/force/step_reader.h"

namespace beadtrack {

/// The direction of the smaller variance, from x towards y, between -45 and 135 degrees. Empty unless it is
/// significantly off both axes.
std::optional<double> find_field_angle_rad(std::span<const StepMotion> beads);

/// Whether subtracting the references adds motion to the beads, so that they are not stuck.
bool has_moving_references(std::span<const StepMotion> beads);

/// Whether the tethers hold their beads off the surface. A wall skews z upwards, and a stretched chain downwards.
bool is_under_tension(std::span<const StepMotion> beads);

}  // namespace beadtrack
