# scripts/fuzz.sh adds this to an instrumented build through CMAKE_PROJECT_INCLUDE.

function(add_fuzz_target)
  add_executable(beadtrack_fuzz EXCLUDE_FROM_ALL tests/fuzz/driver.cpp tests/fuzz/parsers.cpp)
  target_link_libraries(beadtrack_fuzz PRIVATE beadtrack_acquire)
  target_link_options(beadtrack_fuzz PRIVATE -fsanitize=fuzzer -fuse-ld=lld LINKER:--wrap=crc32_z)
endfunction()
cmake_language(DEFER CALL add_fuzz_target)
