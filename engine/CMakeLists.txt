# Everything that opens no file: the C library needs no more.
add_library(beadtrack_tracking STATIC
  find/bead_finder.cpp
  find/bead_matching.cpp
  find/constellation.cpp
  find/dust.cpp
  find/float_plane.cpp
  find/ring_object.cpp
  find/symmetry_peaks.cpp
  follow/bead_search.cpp
  follow/identity_check.cpp
  follow/region_follower.cpp
  follow/region_planner.cpp
  lut/band_matrix.cpp
  lut/bead_builder.cpp
  lut/field_builder.cpp
  lut/gain_map.cpp
  lut/radial_gain.cpp
  lut/radial_sums.cpp
  lut/residual_analysis.cpp
  lut/stack_reader.cpp
  lut/stack_spool.cpp
  lut/stage_stall.cpp
  lut/surface.cpp
  lut/table_builder.cpp
  lut/table_checks.cpp
  lut/unlisted_beads.cpp
  lut/wide_region.cpp
  pipeline/make_tracker.cpp
  pipeline/neighbour_regions.cpp
  pipeline/table_provenance.cpp
  pipeline/tracking_pipeline.cpp
  lut/scratch_file_${platform}.cpp
)
target_link_libraries(beadtrack_tracking
  PUBLIC beadtrack_cputrack beadtrack_cudatrack beadtrack_store
  PRIVATE Eigen3::Eigen)
beadtrack_optimize(beadtrack_tracking LOOPS)
if(BEADTRACK_C_LIBRARY_ONLY)
  return()
endif()

find_package(ZLIB REQUIRED)
find_package(HDF5 1.10.7 REQUIRED COMPONENTS C)

add_library(beadtrack_engine STATIC
  convert/convert.cpp
  convert/profile_table.cpp
  convert/radialzlut.cpp
  convert/table_import.cpp
  find/finder_files.cpp
  lut/focus_stack.cpp
  pipeline/tracking_options.cpp
  replay/calibration_files.cpp
  replay/frame_prefetcher.cpp
  replay/merge.cpp
  replay/pixel_statistics.cpp
  replay/range_record.cpp
  replay/replay.cpp
  replay/retrack.cpp
  replay/track_to_file.cpp
  replay/warm_up.cpp
)
target_link_libraries(beadtrack_engine PUBLIC beadtrack_io beadtrack_tracking PRIVATE HDF5::HDF5 ZLIB::ZLIB)
beadtrack_optimize(beadtrack_engine LOOPS)

# What stages/volume_file.h declares. It comes with beadtrack_stages.
add_library(beadtrack_volume_file STATIC convert/volume_file.cpp)
target_link_libraries(beadtrack_volume_file PUBLIC beadtrack_compute beadtrack_io)
target_link_libraries(beadtrack_stages INTERFACE beadtrack_volume_file)
