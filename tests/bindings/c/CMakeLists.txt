find_package(HDF5 REQUIRED COMPONENTS C)
find_package(ZLIB REQUIRED)

add_executable(capi_test
  main.c
  misuse_test.c
  queue_test.c
  random_test.c
  recording_test.c
  support.c
  tracking_test.c
)
# A static HDF5 must precede zlib, which its imported target does not ensure.
target_link_libraries(capi_test PRIVATE beadtrack::beadtrack HDF5::HDF5 ${HDF5_C_LIBRARIES} ZLIB::ZLIB Threads::Threads m)
target_compile_definitions(capi_test PRIVATE
  BEADTRACK_TESTS="${PROJECT_SOURCE_DIR}/tests"
)
if(WIN32 AND CMAKE_SIZEOF_VOID_P EQUAL 4)
  # Call as MSVC's code does, with a stack that is aligned to 4 bytes only.
  target_compile_options(capi_test PRIVATE -mpreferred-stack-boundary=2)
endif()

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS tests.h)
file(STRINGS tests.h names REGEX "^TEST")
list(TRANSFORM names REPLACE "TEST\\((.*)\\)" "\\1")
if(WIN32)
  list(REMOVE_ITEM names full_disk)
else()
  target_sources(capi_test PRIVATE full_disk_posix.c)
endif()
foreach(name ${names} crash exit_without_release recovery)
  add_test(NAME capi.${name} COMMAND capi_test ${name})
endforeach()
set_tests_properties(capi.crash capi.exit_without_release PROPERTIES FIXTURES_SETUP cut_short)
set_tests_properties(capi.recovery PROPERTIES FIXTURES_REQUIRED cut_short)

add_executable(capi_unload_test unload_test.c)
target_include_directories(capi_unload_test PRIVATE ${PROJECT_SOURCE_DIR}/bindings/c)
target_link_libraries(capi_unload_test PRIVATE ${CMAKE_DL_LIBS} m)
add_test(NAME capi.unload COMMAND capi_unload_test $<TARGET_FILE:beadtrack_c>)
add_dependencies(capi_unload_test beadtrack_c)
# So that building this one target is enough for all the tests here.
add_dependencies(capi_test camera_loop capi_unload_test)

add_test(NAME capi.camera_loop COMMAND camera_loop camera_loop.h5)
add_test(NAME capi.exports_and_dependencies COMMAND ${CMAKE_COMMAND}
  -DLIBRARY=$<TARGET_FILE:beadtrack_c> -DHEADER=${PROJECT_SOURCE_DIR}/bindings/c/beadtrack.h
  -DNM=${CMAKE_NM} -DOBJDUMP=${CMAKE_OBJDUMP} -P ${CMAKE_CURRENT_SOURCE_DIR}/check_library.cmake)

get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES LABELS capi_test)
