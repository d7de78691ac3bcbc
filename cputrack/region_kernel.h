#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "core/kernel_data.h"

namespace beadtrack {

/// Tracks regions of one size on the calling thread. It owns scratch memory, so each thread needs its own.
class RegionKernel {
 public:
  RegionKernel() = default;
  RegionKernel(const RegionKernel&) = delete;
  RegionKernel& operator=(const RegionKernel&) = delete;
  virtual ~RegionKernel() = default;

  /// `detail` may be null.
  virtual Measurement measure(const KernelSetup& setup, const RegionJob& job, FitDetail* detail) = 0;
  /// Writes the region as a fit would see it, `before` (may be null) and `after` its neighbours are subtracted:
  /// roi_px * roi_px values each, NaN where unusable. Only the rows `first_row` + k `row_step` of `after` are valid.
  virtual void export_region(const KernelSetup& setup, const RegionJob& job, int first_row, int row_step, float* before,
                             float* after) = 0;
};

struct KernelChoice {
  std::string_view name;  ///< such as "AVX2"
  std::unique_ptr<RegionKernel> (*make)(int roi_px);
};

/// Plain loops in double precision.
KernelChoice get_reference_kernel();
/// Those that this processor can run, the fastest first; never empty.
std::vector<KernelChoice> get_simd_kernels();

}  // namespace beadtrack
