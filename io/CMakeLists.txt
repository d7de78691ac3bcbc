find_package(ZLIB REQUIRED)
find_package(HDF5 1.10.7 REQUIRED COMPONENTS C)

# Our own files: traces, journals and tables. The C library needs no more, so this part builds on Windows too.
add_library(beadtrack_store STATIC
  files/hdf5_object.cpp
  files/hdf5_text.cpp
  files/input_claim.cpp
  files/input_file.cpp
  files/output_file.cpp
  files/paths.cpp
  journal/async_sink.cpp
  journal/journal.cpp
  journal/record_codec.cpp
  journal/recorder.cpp
  journal/recording.cpp
  journal/recording_file.cpp
  tables/table_file.cpp
  text/utc_time.cpp
  traces/csv_sink.cpp
  traces/hdf5_sink.cpp
  traces/trace_sink.cpp
  files/system_file_${platform}.cpp
)
target_link_libraries(beadtrack_store PUBLIC beadtrack_core PRIVATE HDF5::HDF5 ZLIB::ZLIB)
beadtrack_optimize(beadtrack_store LOOPS)
if(BEADTRACK_C_LIBRARY_ONLY)
  return()
endif()

find_package(TIFF 4.5 REQUIRED)
find_package(PNG REQUIRED)
find_package(pugixml REQUIRED)
find_package(simdjson REQUIRED)
find_package(tomlplusplus REQUIRED)
find_path(TURBOJPEG_INCLUDE_DIR turbojpeg.h REQUIRED)
find_library(TURBOJPEG_LIBRARY turbojpeg REQUIRED)

add_library(beadtrack_io STATIC
  frames/bmp_source.cpp
  frames/file_series.cpp
  frames/format_table.cpp
  frames/frame_source.cpp
  frames/frame_writer.cpp
  frames/jpeg_source.cpp
  frames/labview_source.cpp
  frames/mrc_file.cpp
  frames/norpix_source.cpp
  frames/open_frames.cpp
  frames/png_encoder.cpp
  frames/png_source.cpp
  frames/raw_source.cpp
  frames/samples.cpp
  frames/spider_file.cpp
  frames/strided_source.cpp
  frames/tiff/imagej_metadata.cpp
  frames/tiff/json_metadata.cpp
  frames/tiff/ome_metadata.cpp
  frames/tiff/tiff_chain.cpp
  frames/tiff/tiff_encoder.cpp
  frames/tiff/tiff_handle.cpp
  frames/tiff/tiff_metadata.cpp
  frames/tiff/tiff_pages.cpp
  frames/tiff/tiff_source.cpp
  frames/video_source.cpp
  interop/beadtracker_settings.cpp
  interop/magscope_traces.cpp
  interop/motor_script.cpp
  interop/qtrk_binary.cpp
  interop/qtrk_export.cpp
  interop/text_traces.cpp
  interop/trace_import.cpp
  text/config_file.cpp
  text/list_files.cpp
  text/lists.cpp
  text/options.cpp
  text/text_lines.cpp
  text/text_table.cpp
  traces/csv_traces.cpp
  traces/hdf5_traces.cpp
  traces/reference_mean.cpp
  traces/spooled_traces.cpp
  traces/trace_export.cpp
  traces/trace_source.cpp
)
target_include_directories(beadtrack_io SYSTEM PRIVATE ${TURBOJPEG_INCLUDE_DIR})
beadtrack_optimize(beadtrack_io LOOPS)
target_link_libraries(beadtrack_io PUBLIC beadtrack_store PRIVATE
  HDF5::HDF5 PNG::PNG TIFF::TIFF ZLIB::ZLIB pugixml::pugixml simdjson::simdjson tomlplusplus::tomlplusplus
  ${TURBOJPEG_LIBRARY} ${CMAKE_DL_LIBS})

# The video plugin lies beside the programs in the build tree, and in LIBDIR/beadtrack when installed.
option(BEADTRACK_VIDEO "Build the plugin that reads video if OpenCV is found" ON)
target_compile_definitions(beadtrack_io PRIVATE
  BEADTRACK_VIDEO_PLUGIN="beadtrack_video${CMAKE_SHARED_MODULE_SUFFIX}"
  BEADTRACK_PLUGINS_FROM_BINDIR="${private_libdir_from_bindir}"
)
# Debian has OpenCV's CMake files only in the package of all its modules.
find_path(OPENCV_INCLUDE_DIR opencv2/videoio.hpp PATH_SUFFIXES opencv4)
find_library(OPENCV_CORE_LIBRARY opencv_core)
find_library(OPENCV_VIDEOIO_LIBRARY opencv_videoio)
if(NOT (BEADTRACK_VIDEO AND OPENCV_INCLUDE_DIR AND OPENCV_CORE_LIBRARY AND OPENCV_VIDEOIO_LIBRARY))
  message(STATUS "beadtrack: video omitted: it needs BEADTRACK_VIDEO=ON and OpenCV's videoio")
  return()
endif()
message(STATUS "beadtrack: video through OpenCV")
add_library(beadtrack_video MODULE frames/video_plugin.cpp)
target_include_directories(beadtrack_video PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(beadtrack_video SYSTEM PRIVATE ${OPENCV_INCLUDE_DIR})
target_link_libraries(beadtrack_video PRIVATE ${OPENCV_VIDEOIO_LIBRARY} ${OPENCV_CORE_LIBRARY})
set_target_properties(beadtrack_video PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
beadtrack_embed_runtime(beadtrack_video)
add_dependencies(beadtrack_io beadtrack_video)
install(TARGETS beadtrack_video LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/beadtrack)
