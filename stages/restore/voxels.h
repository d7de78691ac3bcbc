#pragma once

// Small launches that the stages share. For dual sources.

#include <cmath>
#include <limits>
#include <string_view>
#include <vector>

#include "stages/compute/launch.h"
#include "stages/fft/fft_plan.h"

namespace beadtrack::inline BT_ISA {

template <class Real>
void scale_values(Compute& compute, Real* values, std::size_t count, Real factor) {
  if (factor != 1) {
    for_each(compute, count, [=] BT_KERNEL(std::size_t i) { values[i] *= factor; });
  }
}

struct VoxelSurvey {
  double sum = 0;
  double peak = 0;  ///< the largest magnitude
  std::size_t not_finite = 0;

  struct Merge {
    BT_INLINE VoxelSurvey operator()(const VoxelSurvey& a, const VoxelSurvey& b) const {
      return {a.sum + b.sum, MaxReduction{}(a.peak, b.peak), a.not_finite + b.not_finite};
    }
  };
};

template <class Real>
VoxelSurvey survey_voxels(Compute& compute, const Real* voxels, std::size_t count) {
  const auto term = [=] BT_KERNEL(std::size_t i) {
    const Real magnitude = std::abs(voxels[i]);
    return VoxelSurvey{voxels[i], magnitude, magnitude <= std::numeric_limits<Real>::max() ? 0U : 1U};
  };
  return reduce(compute, count, VoxelSurvey{}, term, VoxelSurvey::Merge{});
}

/// Throws if any is NaN or infinite. `name` is a phrase such as "the first half".
template <class Real>
VoxelSurvey survey_finite_voxels(Compute& compute, const Real* voxels, std::size_t count, std::string_view name) {
  const VoxelSurvey survey = survey_voxels(compute, voxels, count);
  if (survey.not_finite > 0) {
    throw Error("{} is NaN or infinite at {} of its {} voxels", name, survey.not_finite, count);
  }
  return survey;
}

/// A power of two, so that it rounds nothing, which brings `peak` near 1. Squares then neither overflow nor vanish.
template <class Real>
Real get_unit_scale(double peak) {
  constexpr int maximum = std::numeric_limits<Real>::max_exponent - 2;
  return peak > 0 ? std::ldexp(Real{1}, std::clamp(-std::ilogb(peak), -maximum, maximum)) : 1;
}

inline std::vector<int> get_axes(const Grid& size) { return {size.depth, size.height, size.width}; }
/// The half spectrum's.
inline Grid get_spectrum_size(const Grid& size) { return {size.depth, size.height, size.width / 2 + 1}; }

/// A function of each axis's index, tabulated.
template <class Value>
class AxisTables {
 public:
  struct View {
    const Value* along_z;
    const Value* along_y;
    const Value* along_x;

    /// In this order, which decides ties in rounding.
    [[nodiscard]] BT_INLINE Value sum(int z, int y, int x) const { return (along_x[x] + along_y[y]) + along_z[z]; }
    [[nodiscard]] BT_INLINE Value compute_product(int z, int y, int x) const {
      return along_x[x] * along_y[y] * along_z[z];
    }
  };

  /// Takes `function(index, length)`.
  template <class Function>
  AxisTables(Compute& compute, const Grid& size, const Function& function) {
    std::vector<Value> values;
    for (const int length : get_axes(size)) {
      for (int index = 0; index < length; ++index) {
        values.push_back(static_cast<Value>(function(index, length)));
      }
    }
    values_ = Buffer<Value>(compute, values);
    view_ = {values_.data(), values_.data() + size.depth, values_.data() + size.depth + size.height};
  }

  [[nodiscard]] View view() const { return view_; }

 private:
  Buffer<Value> values_;
  View view_{};
};

}  // namespace beadtrack::inline BT_ISA
