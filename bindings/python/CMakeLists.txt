option(BEADTRACK_PYTHON "Build the Python package if nanobind is found" ON)

set(disabled_reason "")
if(NOT BEADTRACK_PYTHON)
  set(disabled_reason "BEADTRACK_PYTHON is off")
else()
  find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
  if(Python_FOUND)
    # Generating the stubs imports the package, and so NumPy.
    execute_process(COMMAND ${Python_EXECUTABLE} -c "import nanobind, numpy; print(nanobind.cmake_dir())"
      OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    find_package(nanobind 3.1 CONFIG QUIET)
  endif()
  if(NOT Python_FOUND)
    set(disabled_reason "Python 3.11 or later, with its headers, was not found")
  elseif(NOT nanobind_FOUND)
    set(disabled_reason "${Python_EXECUTABLE} lacks NumPy, or nanobind 3.1 or later")
  endif()
endif()
if(disabled_reason AND SKBUILD)
  message(FATAL_ERROR "beadtrack: the Python package cannot be built: ${disabled_reason}")
elseif(disabled_reason)
  message(STATUS "beadtrack: Python package omitted: ${disabled_reason}")
  return()
endif()

# The build directory holds an importable package: links to the Python files, the modules and their stubs.
set(python_path ${PROJECT_BINARY_DIR}/python)
set(package ${python_path}/beadtrack)
message(STATUS "beadtrack: Python ${Python_VERSION} package in ${python_path}")
file(MAKE_DIRECTORY ${package}/stages)
file(GLOB_RECURSE package_files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.py py.typed)
foreach(file IN LISTS package_files)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${file} ${python_path}/${file} SYMBOLIC COPY_ON_ERROR)
endforeach()

add_custom_target(beadtrack_python)
set_target_properties(beadtrack_python PROPERTIES INTERPRETER ${Python_EXECUTABLE})

# add_python_module(NAME SOURCES ... LIBRARIES ...) makes beadtrack._NAME and its stub.
function(add_python_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  set(target beadtrack_python_${name})
  nanobind_add_module(${target} NB_STATIC NB_SUPPRESS_WARNINGS NB_DOMAIN beadtrack ${arg_SOURCES})
  target_link_libraries(${target} PRIVATE ${arg_LIBRARIES})
  beadtrack_embed_runtime(${target})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME _${name} LIBRARY_OUTPUT_DIRECTORY ${package})
  nanobind_add_stub(${target}_stub MODULE beadtrack._${name} OUTPUT ${package}/_${name}.pyi PYTHON_PATH ${python_path}
    DEPENDS beadtrack_python_core ${target})
  add_dependencies(beadtrack_python ${target}_stub)
  if(SKBUILD)
    install(TARGETS ${target} LIBRARY DESTINATION beadtrack COMPONENT python)
    install(FILES ${package}/_${name}.pyi DESTINATION beadtrack COMPONENT python)
  endif()
endfunction()

add_python_module(core
  SOURCES bind_frames.cpp bind_tables.cpp bind_traces.cpp bind_tracking.cpp core_module.cpp frame_stream.cpp
  LIBRARIES beadtrack_engine
)
# FFTW and cuFFT stay out of the module that `import beadtrack` loads.
add_python_module(stages
  SOURCES bind_alignment.cpp bind_volumes.cpp stages_module.cpp
  LIBRARIES beadtrack_align beadtrack_stages
)

# The module looks for the plugin beside itself.
if(TARGET beadtrack_video)
  file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/beadtrack_video${CMAKE_SHARED_MODULE_SUFFIX}
    ${package}/beadtrack_video${CMAKE_SHARED_MODULE_SUFFIX} SYMBOLIC RESULT ignored)
  if(SKBUILD)
    install(TARGETS beadtrack_video LIBRARY DESTINATION beadtrack COMPONENT python)
  endif()
endif()

# Third-party code, so neither our warnings nor our linter apply.
set_target_properties(nanobind-static PROPERTIES EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(nanobind-static PRIVATE -w)
