# In C99, which shows that beadtrack.h needs no more.
add_executable(camera_loop camera_loop.c)
set_target_properties(camera_loop PROPERTIES C_STANDARD 99)
target_compile_options(camera_loop PRIVATE -Wpedantic)
target_link_libraries(camera_loop PRIVATE beadtrack::beadtrack m)
