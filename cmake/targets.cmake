# Functions that the directories define their targets with.

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)

# beadtrack_simd_source(TARGET SOURCE avx2|avx512 OPTION...) compiles a source for one of Highway's instruction sets, and
# defines BEADTRACK_AVX2 or BEADTRACK_AVX512 for the target, if the platform has that set. The source enables the set
# itself, so that inline functions that it shares with other files stay portable.
function(beadtrack_simd_source target source isa)
  if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86|AMD64|i.86" OR (isa STREQUAL "avx512" AND CMAKE_SIZEOF_VOID_P EQUAL 4))
    return()
  endif()
  string(TOUPPER ${isa} name)
  string(REPLACE AVX512 AVX3 highway_name ${name})
  add_library(${target}_${isa} OBJECT ${source})
  target_link_libraries(${target}_${isa} PRIVATE beadtrack_core hwy::hwy)
  # Highway omits AVX2 from 32-bit builds unless HWY_BROKEN_TARGETS is cleared.
  target_compile_definitions(${target}_${isa} PRIVATE BT_SIMD BT_ISA=${isa} HWY_BASELINE_TARGETS=HWY_${highway_name}
    HWY_COMPILE_ONLY_STATIC $<$<EQUAL:${CMAKE_SIZEOF_VOID_P},4>:HWY_BROKEN_TARGETS=0>)
  target_compile_options(${target}_${isa} PRIVATE -Wno-psabi ${ARGN})
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:${target}_${isa}>)
  target_compile_definitions(${target} PRIVATE BEADTRACK_${name})
endfunction()

# beadtrack_optimize(TARGET LEVEL) lowers the optimization of a release build, where -O3 costs build time and gains
# nothing. LOOPS keeps the vectorizer, LIGHT is for code without inner loops, and MINIMAL for widgets and options.
function(beadtrack_optimize target level)
  set(LOOPS -O2 $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic$<SEMICOLON>-funswitch-loops>)
  set(LIGHT -O1)
  set(MINIMAL -Og)
  target_compile_options(${target} PRIVATE "$<$<AND:$<CONFIG:Release>,$<COMPILE_LANGUAGE:CXX>>:${${level}}>")
endfunction()

# For a shared library or module, whose host may have loaded an older libstdc++ or another CUDA runtime.
function(beadtrack_embed_runtime target)
  if(LINUX AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    target_link_options(${target} PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL)
  endif()
endfunction()

# Installed programs find the video plugin and their own libstdc++ in LIBDIR/beadtrack.
file(RELATIVE_PATH private_libdir_from_bindir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/beadtrack)
function(beadtrack_install_program target)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN/${private_libdir_from_bindir})
  install(TARGETS ${target})
endfunction()
