option(BEADTRACK_FFTW "Use FFTW, if it is found, for transforms on the CPU" ON)

# Memory, kernel launches and FFT plans.
add_library(beadtrack_compute STATIC compute/compute.cpp compute/volume.cpp fft/fft_plan.cpp)
target_link_libraries(beadtrack_compute PUBLIC beadtrack_core PRIVATE hwy::hwy)
if(cuda_disabled_reason)
  target_sources(beadtrack_compute PRIVATE compute/without_gpu.cpp)
else()
  target_sources(beadtrack_compute PRIVATE compute/gpu.cpp fft/cufft_engine.cpp)
  target_link_libraries(beadtrack_compute PRIVATE beadtrack_cudatrack CUDA::cudart_static ${CMAKE_DL_LIBS})
  target_compile_definitions(beadtrack_compute
    PUBLIC BEADTRACK_STAGES_CUDA
    PRIVATE BEADTRACK_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
endif()

# Transforms on the CPU. FFTW is under the GPL, so a target with the property BEADTRACK_WITHOUT_GPL links the slower
# engine on Eigen instead, as every target does if FFTW is missing.
add_library(beadtrack_eigen_fft STATIC fft/eigen_engine.cpp)
target_link_libraries(beadtrack_eigen_fft PRIVATE beadtrack_compute Eigen3::Eigen)
set_target_properties(beadtrack_eigen_fft PROPERTIES EXCLUDE_FROM_ALL ON)
set(cpu_fft beadtrack_eigen_fft)
find_path(FFTW_INCLUDE_DIR fftw3.h)
find_library(FFTW_DOUBLE_LIBRARY fftw3)
find_library(FFTW_FLOAT_LIBRARY fftw3f)
if(BEADTRACK_FFTW AND NOT BEADTRACK_C_LIBRARY_ONLY AND FFTW_INCLUDE_DIR AND FFTW_DOUBLE_LIBRARY AND FFTW_FLOAT_LIBRARY)
  message(STATUS "beadtrack: transforms on the CPU through FFTW")
  add_library(beadtrack_fftw STATIC fft/fftw_engine.cpp)
  target_include_directories(beadtrack_fftw SYSTEM PRIVATE ${FFTW_INCLUDE_DIR})
  target_link_libraries(beadtrack_fftw PRIVATE beadtrack_compute ${FFTW_DOUBLE_LIBRARY} ${FFTW_FLOAT_LIBRARY})
  set(cpu_fft $<IF:$<BOOL:$<TARGET_PROPERTY:BEADTRACK_WITHOUT_GPL>>,beadtrack_eigen_fft,beadtrack_fftw>)
endif()
target_link_libraries(beadtrack_compute INTERFACE ${cpu_fft})

# The stages of the tracking pipeline.
add_library(beadtrack_frame_stages STATIC
  align/drift_meter.cpp
  align/drift_tiles.cpp
  align/envelope.cpp
  align/frame_stages.cpp
  align/landmarks.cpp
  align/symmetry_center.cpp
  repair/region_repair.cpp
)
target_link_libraries(beadtrack_frame_stages PUBLIC beadtrack_compute)
if(BEADTRACK_C_LIBRARY_ONLY)
  return()
endif()

add_library(beadtrack_align STATIC
  align/aligner.cpp
  align/angle_search.cpp
  align/layout.cpp
  align/matcher.cpp
  align/pyramids.cpp
  align/refine.cpp
  align/selection.cpp
  align/shift_search.cpp
  align/warp.cpp
  repair/pixel_repair.cpp
)
beadtrack_dual_sources(beadtrack_align align/tasks.cpp repair/repair_kernels.cpp)
target_link_libraries(beadtrack_align PUBLIC beadtrack_frame_stages)
beadtrack_simd_source(beadtrack_align align/tasks_avx2.cpp avx2 -ffp-contract=off)

add_library(beadtrack_stages STATIC
  fft/fftn.cpp
  restore/deconvolve.cpp
  restore/restore.cpp
  restore/stack_restoration.cpp
)
beadtrack_dual_sources(beadtrack_stages fft/fftn_kernels.cpp restore/deconvolve_kernels.cpp restore/restore_kernels.cpp)
target_link_libraries(beadtrack_stages PUBLIC beadtrack_compute)
