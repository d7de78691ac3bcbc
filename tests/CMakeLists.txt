# A test program for each directory of the source.

add_subdirectory(bindings/c)
if(BEADTRACK_C_LIBRARY_ONLY)
  return()
endif()
add_subdirectory(bindings/python)

find_package(GTest REQUIRED)
find_package(HDF5 REQUIRED COMPONENTS C)
find_package(PNG REQUIRED)
find_package(TIFF REQUIRED)
include(GoogleTest)

add_compile_definitions(BEADTRACK_DATA="${PROJECT_SOURCE_DIR}/data" BEADTRACK_TESTS="${CMAKE_CURRENT_SOURCE_DIR}")

function(configure_test_target name)
  target_link_libraries(${name} PUBLIC GTest::gmock ${ARGN})
  beadtrack_optimize(${name} LIGHT)
endfunction()

# beadtrack_test(NAME SOURCES ... LIBRARIES ...)
function(beadtrack_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  configure_test_target(${name} GTest::gtest_main ${arg_LIBRARIES})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 TEST_PREFIX ${name}. PROPERTIES LABELS ${name})
endfunction()

add_library(tracker_fixtures STATIC core/math/rig.cpp core/queue/support.cpp)
configure_test_target(tracker_fixtures beadtrack_bench)

add_library(program_fixture STATIC apps/program.cpp)
configure_test_target(program_fixture beadtrack_io)
target_compile_definitions(program_fixture PRIVATE BEADTRACK_PROGRAM="$<TARGET_FILE:beadtrack>")
add_dependencies(program_fixture beadtrack)

add_library(gcs_mock STATIC devices/motion/gcs_mock.cpp)
configure_test_target(gcs_mock beadtrack_core)

add_library(stage_fixtures STATIC stages/support.cpp)
beadtrack_dual_sources(stage_fixtures stages/compute/launch_probes.cpp)
configure_test_target(stage_fixtures beadtrack_stages)

beadtrack_test(core_test
  SOURCES
    core/queue/bench_test.cpp
    core/queue/contract_test.cpp
    core/queue/failure_test.cpp
    core/queue/gpu_test.cpp
    core/threads/thread_test.cpp
    core/values/parse_number_test.cpp
  LIBRARIES tracker_fixtures
)

beadtrack_test(math_test
  SOURCES
    core/math/precision_test.cpp
    core/math/status_test.cpp
    engine/lut/builder_test.cpp
  LIBRARIES tracker_fixtures Eigen3::Eigen
)

beadtrack_test(stages_test
  SOURCES
    stages/align/aligner_test.cpp
    stages/align/drift_test.cpp
    stages/align/warp_test.cpp
    stages/compute/launch_test.cpp
    stages/fft/fft_test.cpp
    stages/repair/pixel_repair_test.cpp
    stages/repair/region_repair_test.cpp
    stages/restore/deconvolve_test.cpp
    stages/restore/restore_test.cpp
    stages/restore/reference_restoration.cpp
  LIBRARIES beadtrack_align stage_fixtures tracker_fixtures
)

beadtrack_test(eigen_fft_test SOURCES stages/fft/fft_test.cpp LIBRARIES stage_fixtures)
set_target_properties(eigen_fft_test PROPERTIES BEADTRACK_WITHOUT_GPL ON)

beadtrack_test(io_test
  SOURCES
    io/files/output_file_test.cpp
    io/frames/formats_test.cpp
    io/frames/frames_test.cpp
    io/frames/tiff_metadata_test.cpp
    io/frames/tiff_test.cpp
    io/interop/foreign_traces_test.cpp
    io/text/lists_test.cpp
    io/traces/export_test.cpp
    io/traces/integrity_test.cpp
    io/traces/own_traces_test.cpp
    io/traces/results_test.cpp
  LIBRARIES beadtrack_acquire tracker_fixtures HDF5::HDF5 PNG::PNG TIFF::TIFF ${TURBOJPEG_LIBRARY}
)
target_include_directories(io_test SYSTEM PRIVATE ${TURBOJPEG_INCLUDE_DIR})
target_compile_definitions(io_test PRIVATE BEADTRACK_HAS_VIDEO=$<TARGET_EXISTS:beadtrack_video>)

beadtrack_test(devices_test
  SOURCES
    devices/cameras/frame_decoding_test.cpp
    devices/motion/gcs_stage_test.cpp
    devices/open_devices_test.cpp
    devices/simulator/bead_simulator_test.cpp
    devices/simulator/simulated_experiment_test.cpp
    devices/simulator/simulated_rig_test.cpp
  LIBRARIES beadtrack_devices gcs_mock
)

beadtrack_test(analysis_test
  SOURCES
    analysis/force/fluctuations_test.cpp
    analysis/force/force_test.cpp
    analysis/force/trap_fit_test.cpp
    analysis/history/history_test.cpp
  LIBRARIES beadtrack_analysis beadtrack_devices
)

beadtrack_test(engine_test
  SOURCES
    engine/convert/tables_test.cpp
    engine/find/bead_finder_test.cpp
    engine/find/bead_matching_test.cpp
    engine/follow/region_follower_test.cpp
    engine/lut/field_scene.cpp
    engine/lut/field_test.cpp
    engine/replay/merge_test.cpp
    engine/replay/replay_test.cpp
    engine/replay/scripted_movie.cpp
    engine/replay/warm_up_test.cpp
  LIBRARIES tracker_fixtures HDF5::HDF5
)

beadtrack_test(acquire_test
  SOURCES
    acquire/accounting_test.cpp
    acquire/drift_test.cpp
    acquire/recording_test.cpp
    acquire/rig_test.cpp
  LIBRARIES beadtrack_acquire HDF5::HDF5
)

get_target_property(has_aravis beadtrack_devices HAS_ARAVIS)
if(has_aravis)
  beadtrack_test(genicam_test
    SOURCES acquire/hardware_test.cpp devices/cameras/genicam_camera_test.cpp
    LIBRARIES beadtrack_acquire gcs_mock HDF5::HDF5 PkgConfig::ARAVIS
  )
endif()

beadtrack_test(apps_test
  SOURCES
    apps/acquire_command_test.cpp
    apps/align_command_test.cpp
    apps/config_test.cpp
    apps/convert_command_test.cpp
    apps/experiment.cpp
    apps/failure_test.cpp
    apps/find_simulate_test.cpp
    apps/force_command_test.cpp
    apps/info_test.cpp
    apps/restore_command_test.cpp
    apps/sample_test.cpp
    apps/track_test.cpp
  LIBRARIES beadtrack_acquire beadtrack_align beadtrack_analysis program_fixture stage_fixtures HDF5::HDF5
)

if(TARGET beadtrack_gui)
  find_package(Qt6 REQUIRED COMPONENTS Test)
  beadtrack_test(gui_test
    SOURCES
      gui/driver.cpp
      gui/files_test.cpp
      gui/live_test.cpp
      gui/model/controller_test.cpp
    LIBRARIES beadtrack_gui program_fixture Qt6::Test
  )
  beadtrack_test(plots_test
    SOURCES
      gui/plots/force_panel_test.cpp
      gui/plots/plots_panel_test.cpp
    LIBRARIES beadtrack_gui
  )
endif()

# So that the linter sees them; scripts/fuzz.sh builds them.
add_library(fuzz_harnesses OBJECT EXCLUDE_FROM_ALL fuzz/driver.cpp fuzz/parsers.cpp)
configure_test_target(fuzz_harnesses beadtrack_io)
