# The kernel analyzer in libcupool-api.so, and the cupool command.

file(GLOB analyzer_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/kernel/*.c)
target_sources(cupool-api PRIVATE ${analyzer_sources} ${PROJECT_SOURCE_DIR}/src/driver/modules.c)
# For __cxa_demangle. By its full name, it needs no C++ compiler to be installed.
target_link_libraries(cupool-api PRIVATE -l:libstdc++.so.6)

# Reads traces, for the command alone.
file(GLOB reader_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/command/reader/*.c)
add_library(cupool_reader STATIC ${reader_sources})
target_link_libraries(cupool_reader PUBLIC cupool-api cupool_core)

file(GLOB cli_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/command/cli/*.c
     ${PROJECT_SOURCE_DIR}/src/command/replay/*.c)
set(report_commands inputs.c outputs.c pack.c replacement.c report.c where.c)
list(TRANSFORM report_commands PREPEND ${PROJECT_SOURCE_DIR}/src/command/cli/)
list(REMOVE_ITEM cli_sources ${report_commands})
add_executable(cupool-cli ${cli_sources})
add_executable(cupool::cli ALIAS cupool-cli)
# conda's linker doesn't find a library's own dependency unless it is named.
target_link_libraries(cupool-cli PRIVATE cupool_reader -l:libstdc++.so.6)
# For src/command/replay/allocators.c.
target_link_options(cupool-cli PRIVATE
  LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc,--wrap=tsearch)
# To Ninja, the target `cupool` is this file, and must still build the preload.
add_dependencies(cupool-cli cupool)
target_compile_definitions(cupool-cli PRIVATE CUPOOL_VERSION_TEXT="${PROJECT_VERSION}")
set_target_properties(cupool-cli PROPERTIES OUTPUT_NAME cupool)

if(CUPOOL_REPORTS)
  include(${CMAKE_CURRENT_LIST_DIR}/Reports.cmake)
endif()
