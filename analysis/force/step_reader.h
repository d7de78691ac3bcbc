#pragma once

#include "analysis/force.h"
#include "analysis/force/step_trace.h"

namespace beadtrack {

/// One bead in one step, in nanometres, with the drift taken away.
struct StepMotion {
  bool is_reference = false;
  TraceMoments moments{};
  std::array<Fluctuations, 2> lateral{};   ///< along x and y, or along the principal axes nearest to them
  std::array<double, 2> noise_variance{};  ///< by the tracker's sigmas, the references' too; NaN or 0 without them
  double mean_z_nm = not_measured;
  double lowest_z_nm = not_measured;
};

struct StepReading {
  PixelSize pixel{};
  double z_scale = 1;
  std::array<bool, 3> subtract{};
  std::vector<int> reference_columns{};  ///< a lone one is read as it is, since subtraction would leave nothing
  bool finds_field_angle = false;
  int threads = 0;
};

/// One for each of `columns`. `progress` receives how many more results were read. Sets the step's axis and angle if
/// the field lies between x and y.
std::vector<StepMotion> read_step(TraceSource& traces, ForceStep& step, std::span<const int> columns,
                                  const StepReading& reading, const std::function<void(std::uint64_t)>& progress);

}  // namespace beadtrack
