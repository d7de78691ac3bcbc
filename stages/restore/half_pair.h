#pragma once

// What the stages of a restoration share. This directory's headers are for stages/restore/restore_kernels.cpp.

#include <cstdint>

#include "stages/compute/staged.h"
#include "stages/restore.h"
#include "stages/restore/voxels.h"

namespace beadtrack::inline BT_ISA {

/// The ball is the frequencies whose square is at most this, in cycles per voxel.
inline constexpr double ball_squared = 0.25;

/// The halves as they stand between stages. It is copied into launches.
template <class Real>
struct HalfPair {
  Grid size;
  Real* first;
  Real* second;
  const std::uint8_t* mask;  ///< may be null
  std::size_t count_in_mask;
  bool signed_signal;
  Real unit;  ///< what 1 in the halves is in the caller's maps
  AxisTables<double>::View squared_frequency;

  [[nodiscard]] BT_INLINE bool is_in_mask(std::size_t i) const { return mask == nullptr || mask[i] != 0; }
  /// The signal estimate, before it is filtered.
  [[nodiscard]] BT_INLINE Real get_signal(std::size_t i, Real mean) const {
    return is_in_mask(i) && (signed_signal || mean > 0) ? mean : 0;
  }
  /// Undoes the scale of a transform there and back.
  [[nodiscard]] BT_INLINE Real get_per_voxel() const { return Real{1} / static_cast<Real>(size.count()); }
};

template <class Real>
void estimate_signal(Compute& compute, const HalfPair<Real>& pair, const Real* first, const Real* second,
                     Real* signal) {
  for_each(compute, pair.size.count(),
           [=] BT_KERNEL(std::size_t i) { signal[i] = pair.get_signal(i, (first[i] + second[i]) / 2); });
}

/// Makes a half spectrum ready for the way back, with nothing outside the ball.
template <class Real>
void keep_ball(Compute& compute, const HalfPair<Real>& pair, Complex<Real>* spectrum) {
  const Real factor = pair.get_per_voxel();
  for_each(compute, get_spectrum_size(pair.size), [=] BT_KERNEL(int z, int y, int x, std::size_t i) {
    spectrum[i] = spectrum[i] * (pair.squared_frequency.sum(z, y, x) <= ball_squared ? factor : 0);
  });
}

}  // namespace beadtrack::inline BT_ISA
