#pragma once

// Launches for launch_test.cpp, compiled for each backend.

#include <array>
#include <vector>

#include "stages/compute.h"
#include "stages/compute/blocks.h"

namespace beadtrack {

/// The number of cells, the sum of their indices, and how many have an index that disagrees with their position.
template <class Side>
std::array<double, 3> probe_grid(Side side, Compute& compute, const Grid& grid);

/// The 202 knots of the values that are not negative, and then the distribution at each of `points`.
template <class Side, class Real>
std::vector<Real> probe_cdf(Side side, Compute& compute, const std::vector<Real>& values,
                            const std::vector<Real>& points);

}  // namespace beadtrack
