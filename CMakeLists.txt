cmake_minimum_required(VERSION 3.22)
project(beadtrack VERSION 0.1.0 LANGUAGES C CXX)

option(BEADTRACK_CUDA "Build the CUDA tracker if a CUDA compiler is found" ON)
option(BEADTRACK_TESTS "Build the tests" ON)
option(BEADTRACK_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT MSVC)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-fno-math-errno>")
  if(BEADTRACK_WERROR)
    add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Werror>")
  endif()
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 sees overlapping copies in plain string concatenation.
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict>")
endif()

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
include(cudatrack/find_cuda.cmake)

foreach(part core cputrack cudatrack lutbuild io devices stages analysis engine acquire legacy ranges bench apps
             capi python gui)
  add_subdirectory(${part})
endforeach()

if(BEADTRACK_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
