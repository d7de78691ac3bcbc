# The C library, its package files, the manual and the .deb. The programs have their rules in their own directories.

include(CMakePackageConfigHelpers)

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/beadtrack)
install(TARGETS beadtrack_c EXPORT beadtrack)
install(EXPORT beadtrack FILE beadtrack-config.cmake NAMESPACE beadtrack:: DESTINATION ${package_directory})
write_basic_package_version_file(beadtrack-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/beadtrack-config-version.cmake DESTINATION ${package_directory})

# Relative paths, because `cmake --install --prefix` and CPack choose the prefix later.
file(RELATIVE_PATH include_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/beadtrack.pc.in beadtrack.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/beadtrack.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(FILES README.md CHANGELOG.md TYPE DOC)
install(FILES LICENSE TYPE DOC RENAME copyright)
install(DIRECTORY data docs TYPE DOC PATTERN __pycache__ EXCLUDE PATTERN CMakeLists.txt EXCLUDE PATTERN .clang-tidy EXCLUDE)

if(LINUX)
  if(TARGET beadtrack)
    # The programs share C++ objects with Qt and other libraries, so they carry the one libstdc++ of their process.
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libstdc++.so.6
      OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
    file(REAL_PATH ${runtime} runtime)
    install(PROGRAMS ${runtime} DESTINATION ${CMAKE_INSTALL_LIBDIR}/beadtrack RENAME libstdc++.so.6)
  endif()

  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The beadtrack authors")
  set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "${PROJECT_DESCRIPTION}")
  set(CPACK_PACKAGE_DESCRIPTION "Measures the x, y and z of microscopic beads from their diffraction rings.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION science)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  if(TARGET beadtrack-gui)
    # Qt loads its window system's plugin by name, where dpkg-shlibdeps cannot see it.
    set(CPACK_DEBIAN_PACKAGE_DEPENDS qt6-qpa-plugins)
  endif()
  include(CPack)
endif()
