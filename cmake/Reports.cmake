# `cupool compare`, `report`, `pack` and `where`, the only parts of cupool that need more than libc
# and uthash.

# Like find_path and its kin, for something that the Debian package PACKAGE has.
macro(find_for_reports how variable package)
  cmake_language(CALL find_${how} ${variable} ${ARGN})
  if(NOT ${variable})
    message(FATAL_ERROR "${variable} was not found. Install ${package}, or leave out `cupool compare`, "
                        "`report` and `where` with -DCUPOOL_REPORTS=OFF.")
  endif()
endmacro()

find_for_reports(path CUPOOL_DW_INCLUDE libdw-dev elfutils/libdwfl.h)
find_for_reports(library CUPOOL_DW libdw-dev dw)
find_for_reports(library CUPOOL_ELF libelf-dev elf)
find_for_reports(path CUPOOL_JANSSON_INCLUDE libjansson-dev jansson.h)
find_for_reports(library CUPOOL_JANSSON libjansson-dev jansson)
find_for_reports(file CUPOOL_CHART_JS libjs-chart.js chart.min.js
                 PATHS /usr/share/javascript/chart.js NO_CMAKE_FIND_ROOT_PATH)
find_for_reports(file CUPOOL_CHART_JS_LICENCE libjs-chart.js copyright
                 PATHS /usr/share/doc/libjs-chart.js NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)

set(analysis ${PROJECT_SOURCE_DIR}/src/command/analysis)

include(${CMAKE_CURRENT_LIST_DIR}/Page.cmake)

file(GLOB analysis_sources CONFIGURE_DEPENDS ${analysis}/*.c)
add_library(cupool_analysis STATIC ${analysis_sources})
target_include_directories(cupool_analysis SYSTEM PUBLIC ${CUPOOL_DW_INCLUDE} ${CUPOOL_JANSSON_INCLUDE})
target_link_libraries(cupool_analysis PUBLIC cupool_reader ${CUPOOL_DW} ${CUPOOL_ELF} ${CUPOOL_JANSSON}
                      -l:libstdc++.so.6)

file(GLOB compare_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/command/compare/*.c)
target_sources(cupool-cli PRIVATE ${report_commands} ${compare_sources})
target_compile_definitions(cupool-cli PRIVATE CUPOOL_REPORTS)
target_link_libraries(cupool-cli PRIVATE cupool_analysis)
