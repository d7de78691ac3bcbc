#pragma once

#include "stages/restore/half_pair.h"

namespace beadtrack::inline BT_ISA {

/// Pulls the halves towards their mean where they differ by much more than is usual in the mask.
template <class Real>
void shrink_differences(Compute& compute, const HalfPair<Real>& pair, const RestoreSettings& settings,
                        const std::function<void()>& step) {
  using Moments = std::array<double, 2>;
  const auto included = static_cast<double>(pair.count_in_mask);
  // Xmipp's choice on the CPU.
  const double degrees_of_freedom = pair.mask != nullptr ? included - 1 : included;
  // Each pass measures the differences that it leaves. The first only measures.
  Real rate = 0;
  for (int pass = 0; pass <= settings.difference_iterations; ++pass) {
    const auto moments = sum<Moments>(compute, pair.size.count(), [=] BT_KERNEL(std::size_t i) {
      const Real mean = (pair.first[i] + pair.second[i]) / 2;
      Real difference = pair.first[i] - pair.second[i];
      if (rate < 0) {
        difference *= std::exp(rate * difference * difference);
        pair.first[i] = mean + difference / 2;
        pair.second[i] = mean - difference / 2;
      }
      const double counted = pair.is_in_mask(i) ? difference : 0;
      return Moments{counted, counted * counted};
    });
    const double scatter = moments[1] - moments[0] * moments[0] / included;
    const double width = settings.difference_width * std::sqrt(scatter / degrees_of_freedom);
    // Halves that differ by a constant have no scatter but rounding, and stay as they are.
    const double steepest = -std::numeric_limits<Real>::max();
    rate = scatter > 1e-12 * moments[1] ? static_cast<Real>(std::max(-0.5 / (width * width), steepest)) : 0;
    if (pass > 0) {
      step();
    }
  }
}

}  // namespace beadtrack::inline BT_ISA
