#pragma once

#include <variant>

#include "analysis/force.h"

namespace beadtrack {

/// One bead in one step.
struct ForceRow {
  const Forces& forces;
  const BeadForces& bead;
  const ForceStep& step;
  const StepForce& force;
};

/// The rows go bead by bead.
inline std::size_t get_row_count(const Forces& forces) { return forces.beads.size() * forces.steps.size(); }
ForceRow get_row_at(const Forces& forces, std::size_t index);

using ForceCell = std::variant<double, std::string_view>;

struct ForceColumn {
  std::string_view name;
  std::string_view heading;
  int decimals;
  ForceCell (*cell)(const ForceRow&);
};

std::span<const ForceColumn> get_force_columns();

std::string format_force_csv(const Forces& forces);
/// For a terminal: every row if they are few, and otherwise the median bead in each step.
std::string format_force_summary(const Forces& forces);
/// The last line of that.
std::string get_force_overview(const Forces& forces);

/// Over the beads that have one; NaN if none has. The error is by their scatter, or by their own if that is more.
Estimate compute_median_force(const Forces& forces, std::size_t step, Estimate StepForce::* method);

}  // namespace beadtrack
