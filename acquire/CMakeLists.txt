add_library(beadtrack_acquire STATIC
  acquisition.cpp
  capture_queue.cpp
  drift.cpp
  experiment.cpp
  live_tracking.cpp
  procedures.cpp
  protocol.cpp
  rig_config.cpp
)
target_link_libraries(beadtrack_acquire PUBLIC beadtrack_devices beadtrack_engine)
beadtrack_optimize(beadtrack_acquire LIGHT)
