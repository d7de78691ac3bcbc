# Language standards, warnings and the flags of each platform.

option(BEADTRACK_WERROR "Treat compiler warnings as errors" OFF)

# GPU hosts have GCC 13, and Debian's mingw-w64, which builds only the C library, is GCC 12.
set(min_gcc_version 13)
if(MINGW)
  set(min_gcc_version 12)
endif()
if(MSVC OR (CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS min_gcc_version))
  message(FATAL_ERROR " ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION} cannot build beadtrack: install GCC 16 (conda-forge: gxx=16) and set CC and CXX")
endif()

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()

set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_RUNTIME_LIBRARY None)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_compile_definitions(BEADTRACK_VERSION="${PROJECT_VERSION}")
# The last two let conditions and square roots vectorize; neither changes a result.
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-fno-math-errno;-fno-trapping-math>")
if(BEADTRACK_WERROR)
  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Werror>")
endif()

# Sources for one platform are named NAME_${platform}.cpp.
set(platform posix)
if(WIN32)
  set(platform windows)
  add_compile_definitions(NOMINMAX WIN32_LEAN_AND_MEAN)
  # The DLL needs no other beside it.
  add_link_options(-static)
  if(CMAKE_SIZEOF_VOID_P EQUAL 4)
    # Callers and new threads align the stack to 4 bytes only. SSE arithmetic rounds as it does in 64 bits, whatever
    # precision the host has set on the x87 unit.
    add_compile_options(-mstackrealign -msse2 -mfpmath=sse)
  else()
    # GCC cannot align the stack beyond 16 bytes here, yet spills AVX registers as if it had.
    add_compile_options(-Wa,-muse-unaligned-vector-move)
  endif()
endif()
