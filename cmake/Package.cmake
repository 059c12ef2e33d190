# cmake --install, and cpack for a .deb or a tarball. What is installed finds the rest by relative
# paths, since the prefix can change after the build.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
# One search path for the build folder and the prefix. CMake pads a build-only one with empty
# entries, and those make the loader look in the working folder.
set_target_properties(cupool-cli PROPERTIES BUILD_WITH_INSTALL_RPATH ON
                      INSTALL_RPATH "$ORIGIN;$ORIGIN/${bin_to_lib}")

set_target_properties(cupool PROPERTIES EXPORT_NAME preload)
set_target_properties(cupool-api PROPERTIES EXPORT_NAME api)
set_target_properties(cupool-cli PROPERTIES EXPORT_NAME cli)
if(SKBUILD)
  include(${CMAKE_CURRENT_LIST_DIR}/Wheel.cmake)
endif()
install(TARGETS cupool-api EXPORT cupool-targets LIBRARY ${namelink}
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS cupool cupool-cli EXPORT cupool-targets)
install(DIRECTORY include/cupool TYPE INCLUDE)

# The licences of what is compiled in. uthash's is the comment that its header opens with.
file(READ ${CUPOOL_HEADERS}/uthash.h uthash)
string(FIND "${uthash}" "*/" end)
string(SUBSTRING "${uthash}" 0 ${end} uthash)
file(WRITE ${PROJECT_BINARY_DIR}/uthash.licence "${uthash}*/\n")
install(FILES ${PROJECT_BINARY_DIR}/uthash.licence DESTINATION ${CMAKE_INSTALL_DOCDIR})
if(CUPOOL_REPORTS)
  install(FILES ${CUPOOL_CHART_JS_LICENCE} DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME Chart.js.licence)
endif()

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/cupool)
write_basic_package_version_file(cupool-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT cupool-targets NAMESPACE cupool:: DESTINATION ${config_folder})
install(FILES cmake/cupool-config.cmake ${PROJECT_BINARY_DIR}/cupool-config-version.cmake
        DESTINATION ${config_folder})

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/cupool.pc.in cupool.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/cupool.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(TARGET cupool_kernels)
  install(FILES kernels/matrix_multiply.cu ${PROJECT_BINARY_DIR}/kernels/kernels.ptx
          ${PROJECT_BINARY_DIR}/kernels/kernels.cubin DESTINATION ${CMAKE_INSTALL_DATADIR}/cupool)
endif()
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR} PATTERN CMakeLists.txt EXCLUDE
        PATTERN cupool.1 EXCLUDE PATTERN __pycache__ EXCLUDE)
install(FILES docs/cupool.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The cupool maintainers")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_PACKAGE_FILE_NAME cupool-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
