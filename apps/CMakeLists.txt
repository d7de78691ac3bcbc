find_package(CLI11 REQUIRED)

add_executable(beadtrack
  acquire_command.cpp
  align_command.cpp
  bench_command.cpp
  capture_command.cpp
  command_line.cpp
  common_options.cpp
  convert_command.cpp
  deconvolve_command.cpp
  find_command.cpp
  force_command.cpp
  info_command.cpp
  live_options.cpp
  lut_command.cpp
  main.cpp
  merge_command.cpp
  recording_commands.cpp
  repair_command.cpp
  restore_command.cpp
  simulate_command.cpp
  table_report.cpp
  terminal.cpp
  track_command.cpp
)
target_link_libraries(beadtrack PRIVATE
  beadtrack_acquire beadtrack_align beadtrack_analysis beadtrack_bench beadtrack_stages CLI11::CLI11)
beadtrack_optimize(beadtrack MINIMAL)
# CLI11 runs once, and optimizing it takes longer than compiling the rest of the program.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)
beadtrack_install_program(beadtrack)
