add_library(beadtrack_cputrack STATIC
  cpu_backend.cpp
  region_kernel.cpp
)
target_link_libraries(beadtrack_cputrack PUBLIC beadtrack_core PRIVATE hwy::hwy)
beadtrack_simd_source(beadtrack_cputrack simd_kernel.cpp avx2 -ffp-contract=fast)
beadtrack_simd_source(beadtrack_cputrack simd_kernel.cpp avx512 -ffp-contract=fast)
