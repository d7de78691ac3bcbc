

add_library(beadtrack_devices STATIC
  cameras/camera.cpp
  cameras/file_camera.cpp
  cameras/frame_sequence.cpp
  cameras/stamped_counter.cpp
  motion/gcs_controller.cpp
  motion/gcs_stage.cpp
  motion/serial_port.cpp
  motion/stage.cpp
  registry/device_spec.cpp
  registry/open_devices.cpp
  simulator/bead_simulator.cpp
  simulator/experiment_files.cpp
  simulator/rig_clock.cpp
  simulator/ring_pattern.cpp
  simulator/sensor.cpp
  simulator/simulated_experiment.cpp
  simulator/simulated_rig.cpp
  simulator/simulated_sample.cpp
  simulator/simulated_stage.cpp
  simulator/tether.cpp
)
target_link_libraries(beadtrack_devices PUBLIC beadtrack_io PRIVATE Eigen3::Eigen)
beadtrack_optimize(beadtrack_devices LOOPS)

option(BEADTRACK_ARAVIS "Build the GenICam camera driver if Aravis is found" ON)
find_package(PkgConfig)
if(BEADTRACK_ARAVIS AND PKG_CONFIG_FOUND)
  # Without libusb's development files, pkg-config finds Aravis but not its headers. That must not be cached.
  if(NOT ARAVIS_INCLUDE_DIRS)
    unset(ARAVIS_FOUND CACHE)
  endif()
  pkg_check_modules(ARAVIS QUIET IMPORTED_TARGET GLOBAL aravis-0.8>=0.8.26)
endif()
if(TARGET PkgConfig::ARAVIS AND ARAVIS_INCLUDE_DIRS)
  message(STATUS "beadtrack: GenICam cameras through Aravis ${ARAVIS_VERSION}")
  set_target_properties(beadtrack_devices PROPERTIES HAS_ARAVIS ON)
  target_sources(beadtrack_devices PRIVATE cameras/genicam_camera.cpp)
  target_link_libraries(beadtrack_devices PRIVATE PkgConfig::ARAVIS)
else()
  message(STATUS "beadtrack: GenICam cameras omitted: they need BEADTRACK_ARAVIS=ON, Aravis 0.8.26 and libusb")
  target_sources(beadtrack_devices PRIVATE cameras/without_aravis.cpp)
endif()
