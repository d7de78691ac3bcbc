#include "cputrack/region_kernel.h"

#include <hwy/targets.h>

#include "cputrack/group_kernel.h"

namespace beadtrack {

namespace avx512 {
std::unique_ptr<RegionKernel> make_simd_kernel(int roi_px);
}
namespace avx2 {
std::unique_ptr<RegionKernel> make_simd_kernel(int roi_px);
}

namespace {

std::unique_ptr<RegionKernel> make_scalar_kernel(int roi_px) {
  return std::make_unique<GroupKernel<ScalarGroup<double>>>(roi_px);
}

}  // namespace

KernelChoice get_reference_kernel() { return {"double precision", make_scalar_kernel}; }

std::vector<KernelChoice> get_simd_kernels() {
  std::vector<KernelChoice> kernels;
#ifdef BEADTRACK_AVX512
  if ((hwy::SupportedTargets() & HWY_AVX3) != 0) {
    kernels.push_back({"AVX-512", avx512::make_simd_kernel});
  }
#endif
#ifdef BEADTRACK_AVX2
  if ((hwy::SupportedTargets() & HWY_AVX2) != 0) {
    kernels.push_back({"AVX2", avx2::make_simd_kernel});
  }
#endif
  kernels.push_back({"no SIMD", make_scalar_kernel});
  return kernels;
}

}  // namespace beadtrack
