add_library(beadtrack_c SHARED
  arguments.cpp
  boundary.cpp
  library_calls.cpp
  recording_writer.cpp
  table_calls.cpp
  tracker_calls.cpp
  tracker_handle.cpp
)
add_library(beadtrack::beadtrack ALIAS beadtrack_c)
target_link_libraries(beadtrack_c PRIVATE beadtrack_frame_stages beadtrack_tracking)
beadtrack_embed_runtime(beadtrack_c)
target_compile_definitions(beadtrack_c PRIVATE BT_BUILDING_LIBRARY)
target_include_directories(beadtrack_c INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(beadtrack_c PROPERTIES
  BEADTRACK_WITHOUT_GPL ON
  OUTPUT_NAME beadtrack
  EXPORT_NAME beadtrack
  PUBLIC_HEADER ${CMAKE_CURRENT_SOURCE_DIR}/beadtrack.h
)

if(WIN32)
  target_sources(beadtrack_c PRIVATE stay_loaded_windows.cpp)
  if(CMAKE_SIZEOF_VOID_P EQUAL 4)
    target_sources(beadtrack_c PRIVATE aligned_new_mingw32.cpp)
  endif()
  set_target_properties(beadtrack_c PROPERTIES PREFIX "")
else()
  # SOVERSION is BT_ABI_VERSION. With nodelete, a host that unloads the library leaves its threads their code.
  set_target_properties(beadtrack_c PROPERTIES
    SOVERSION 1
    VERSION 1.${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
    LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  )
  target_link_options(beadtrack_c PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete LINKER:--as-needed)
endif()
