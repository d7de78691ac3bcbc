if(NOT TARGET beadtrack_python)
  return()
endif()

get_target_property(interpreter beadtrack_python INTERPRETER)
execute_process(COMMAND ${interpreter} -c "import numpy, pytest" RESULT_VARIABLE missing OUTPUT_QUIET ERROR_QUIET)
if(missing)
  message(STATUS "beadtrack: Python tests left out: ${interpreter} has no pytest or no numpy")
  return()
endif()

file(GLOB tests RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS test_*.py)
foreach(file IN LISTS tests)
  string(REGEX REPLACE "^test_(.*)\\.py$" "Python.\\1" name ${file})
  add_test(NAME ${name} COMMAND ${interpreter} -B -m pytest -q ${file} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_property(TEST ${name} PROPERTY ENVIRONMENT
    PYTHONPATH=${PROJECT_BINARY_DIR}/python BEADTRACK_PROGRAM=$<TARGET_FILE:beadtrack>
    BEADTRACK_C_LIBRARY=$<TARGET_FILE:beadtrack_c>)
endforeach()
