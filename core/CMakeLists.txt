add_library(beadtrack_core STATIC
  queue/backend.cpp
  queue/dispatcher.cpp
  queue/frame_work.cpp
  queue/joint_fit.cpp
  queue/queued_tracker.cpp
  queue/tracker_queue.cpp
  threads/thread_pool.cpp
  values/calibration.cpp
  values/image.cpp
  values/lookup_table.cpp
  values/packed_tables.cpp
  values/pixel_format.cpp
  values/settings.cpp
)
target_include_directories(beadtrack_core PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_features(beadtrack_core INTERFACE cxx_std_23)
target_link_libraries(beadtrack_core PUBLIC fmt::fmt Threads::Threads)
