if(cuda_disabled_reason)
  add_library(beadtrack_cudatrack STATIC without_cuda.cpp)
  target_link_libraries(beadtrack_cudatrack PUBLIC beadtrack_core)
  return()
endif()

add_library(beadtrack_cudatrack STATIC
  cuda_backend.cpp
  cuda_executor.cpp
  device.cpp
  kernel_classic.cu
  kernel_fit.cu
  runtime.cpp
)
# The static runtime loads the driver only when asked for a GPU, so the programs start without one.
target_link_libraries(beadtrack_cudatrack PUBLIC beadtrack_core PRIVATE CUDA::cudart_static)
target_compile_options(beadtrack_cudatrack PRIVATE
  "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;--ftz=true;--prec-div=false;--prec-sqrt=false;-DBT_ISA=cuda_block>")
