// Compiled once per instruction set, with BT_ISA and HWY_BASELINE_TARGETS naming it.

// Whatever other files share must be included before the instruction set is switched on.
#include <hwy/highway.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <concepts>
#include <limits>

#include "cputrack/region_kernel.h"

HWY_BEFORE_NAMESPACE();

#include "cputrack/group_kernel.h"
#include "cputrack/simd_group.h"

namespace beadtrack::inline BT_ISA {

std::unique_ptr<RegionKernel> make_simd_kernel(int roi_px) { return std::make_unique<GroupKernel<SimdGroup>>(roi_px); }

}  // namespace beadtrack::inline BT_ISA

HWY_AFTER_NAMESPACE();
