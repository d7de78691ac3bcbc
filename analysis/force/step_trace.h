#pragma once

// One bead's positions in one step, and their cleaning before any spectrum is taken.

#include <array>
#include <span>
#include <vector>

namespace beadtrack {

/// What all beads of a step share, by row.
struct StepRows {
  std::vector<double> frames{};                  ///< numbers, from the step's first
  std::array<std::vector<float>, 2> drift_nm{};  ///< what was subtracted from x and y
};

/// x, y and z in nanometres by row, with NaN where there is none.
using StepTrace = std::array<std::vector<float>, 3>;

struct TraceMoments {
  double frame_count = 0;
  std::array<double, 3> variance_nm2{};
  double covariance_xy_nm2 = 0;
  std::array<double, 3> correlation{};  ///< from one frame to the next
  double z_skewness = 0;
  /// Half the mean square of a lateral step, as it is and before the drift was subtracted.
  double step_variance_nm2 = 0;
  double raw_step_variance_nm2 = 0;
};

/// Removes the rows of a lost tracker, and any lateral drift that the bead's own motion cannot explain.
void clean_trace(StepTrace& trace, const StepRows& rows);

TraceMoments measure_moments(const StepTrace& trace, const StepRows& rows);

/// The trace along a lateral direction, as `measure_fluctuations` takes it.
std::vector<double> project_trace(const StepTrace& trace, const StepRows& rows, double angle_rad);

}  // namespace beadtrack
