# What `beadtrack bench` runs.
add_library(beadtrack_bench STATIC benchmark.cpp scene.cpp trials.cpp)
target_link_libraries(beadtrack_bench PUBLIC beadtrack_devices beadtrack_engine)
beadtrack_optimize(beadtrack_bench LOOPS)

# add_benchmark(NAME SOURCE LIBRARY...)
function(add_benchmark name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

add_benchmark(align_timer align_timer.cpp beadtrack_align beadtrack_devices)
add_benchmark(repair_timer repair_timer.cpp beadtrack_align beadtrack_devices)
add_benchmark(c_api_benchmark c_api_benchmark.cpp beadtrack_bench beadtrack_c)
if(TARGET beadtrack_gui)
  add_benchmark(beadtrack-gui-bench gui_benchmark.cpp beadtrack_gui)
  add_benchmark(plots_bench plots_benchmark.cpp beadtrack_gui)
endif()

# What restore.py and deconvolve.py load.
add_library(beadtrack_stages_bench MODULE stages_entry_points.cpp)
target_link_libraries(beadtrack_stages_bench PRIVATE beadtrack_stages)
set_target_properties(beadtrack_stages_bench PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
beadtrack_embed_runtime(beadtrack_stages_bench)
