# `cupool compare`, `report`, `pack` and `where`, the only parts of cupool that need more than libc
# and uthash.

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
