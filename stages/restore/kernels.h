#pragma once

// What the stages' dual sources define for each backend. Their callers have checked the settings and the sizes.

#include "core/progress.h"
#include "stages/deconvolve.h"
#include "stages/restore.h"

namespace beadtrack {

template <class Side, class Real>
RestoreReport restore_on(Side side, Compute& compute, const HalfMaps<Real>& input, const RestoreSettings& settings,
                         const RestoredMaps<Real>& output, const ProgressCallback& progress);

template <class Side, class Real>
DeconvolveReport deconvolve_on(Side side, Compute& compute, const VolumeView<Real>& volume, const VolumeView<Real>& psf,
                               const DeconvolveSettings& settings, Real* result, const ProgressCallback& progress);

template <class Side, class Real>
void scale_on(Side side, Compute& compute, Real* values, std::size_t count, Real factor);

/// Planes of rows, where `to[z][y][x]` takes `from[planes[z]][(y + skip_y) % height][(x + skip_x) % width]`.
struct Roll {
  Grid size;
  const unsigned* planes = nullptr;
  int skip_y = 0;
  int skip_x = 0;
};

template <class Side, class Value>
void advance_roll(Side side, Compute& compute, const Roll& roll, const Value* from, Value* to);

}  // namespace beadtrack
