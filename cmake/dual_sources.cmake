# beadtrack_dual_sources(TARGET SOURCE...) compiles each source for the CPU and, in a CUDA build, for the GPU.
# stages/compute.h says how to call the two. Call it in the directory that defines the target.
function(beadtrack_dual_sources target)
  target_sources(${target} PRIVATE ${ARGN})
  # A caller that saw their templates would instantiate the CPU's code under the GPU's name.
  set_source_files_properties(${ARGN} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  if(cuda_disabled_reason)
    return()
  endif()
  foreach(source ${ARGN})
    get_filename_component(path ${source} ABSOLUTE)
    get_filename_component(name ${source} NAME_WE)
    file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${path})
    # A namespace for each source: nvcc keeps a lambda's helpers in variables of its file, so it crashes if the linker
    # merges a header's function with another file's copy.
    file(CONFIGURE OUTPUT ${name}.cu CONTENT "#define BT_ISA cuda_${name}\n#include \"${path}\"\n")
    target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.cu)
  endforeach()
  target_link_libraries(${target} PRIVATE CUDA::cudart_static)
  # fmt 9 turns constexpr off for nvcc, and then fails to compile as C++20.
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;--extended-lambda;-DFMT_USE_CONSTEXPR=1>")
endfunction()
