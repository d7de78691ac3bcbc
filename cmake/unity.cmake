# Compiles each target's C++ sources in a few unity batches, which takes under half the time of separate files.
# Sources that define the same file-scope name go to different batches, so names need not be unique.

option(BEADTRACK_UNITY "Compile sources in unity batches" ON)

# In a batch, a local name may shadow another file's without harm.
add_compile_options($<$<COMPILE_LANGUAGE:C,CXX>:$<IF:$<AND:$<BOOL:${BEADTRACK_UNITY}>,$<CXX_COMPILER_ID:GNU>>,-Wshadow=local,-Wshadow>>)

# A batch is large enough for GCC's garbage collector to take a tenth of the time, unless it may use 1 GB.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:--param=ggc-min-heapsize=1000000>)

# The names that a source declares at namespace scope, which clang-format starts in the first column.
function(get_file_scope_names source result)
  file(READ ${source} text)
  string(REGEX REPLACE "\\[\\[[a-z_]+\\]\\] |\ntemplate <[^\n]*|\n(using )?namespace[^\n]*| final" "" text "${text}")
  string(REGEX MATCHALL "\n[A-Za-z][^]\n;=[(){]*" declarations "${text}")
  list(TRANSFORM declarations REPLACE " : .*| +$" "")
  list(FILTER declarations INCLUDE REGEX "[ *&][A-Za-z0-9_]+$")
  list(TRANSFORM declarations REPLACE ".*[ *&]" "")
  list(REMOVE_ITEM declarations validate)  # which each settings type overloads
  set(${result} ${declarations} PARENT_SCOPE)
endfunction()

function(assign_unity_batches target)
  get_target_property(directory ${target} SOURCE_DIR)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "^[^/$].*\\.cpp$")
  list(FILTER sources EXCLUDE REGEX "_windows|_mingw32")  # windows.h defines common words as macros
  list(LENGTH sources source_count)
  if(source_count LESS 2)
    return()
  endif()
  list(TRANSFORM sources PREPEND ${directory}/)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS sources)
    get_file_scope_names(${source} names)
    list(JOIN names "|" pattern)
    set(batch 0)
    while(names AND ";${names_in_${batch}};" MATCHES ";(${pattern});")
      math(EXPR batch "${batch} + 1")
    endwhile()
    list(APPEND names_in_${batch} ${names})
    set_source_files_properties(${source} TARGET_DIRECTORY ${target} PROPERTIES UNITY_GROUP ${batch})
  endforeach()
endfunction()

# For every target of a directory and its subdirectories.
function(enable_unity_builds directory)
  get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    assign_unity_batches(${target})
  endforeach()
  get_directory_property(subdirectories DIRECTORY ${directory} SUBDIRECTORIES)
  foreach(subdirectory IN LISTS subdirectories)
    enable_unity_builds(${subdirectory})
  endforeach()
endfunction()
