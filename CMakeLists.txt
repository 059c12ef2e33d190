cmake_minimum_required(VERSION 3.18)
project(cupool VERSION 0.1.0 LANGUAGES C ASM
        DESCRIPTION "Memory pools for unmodified CUDA programs, by LD_PRELOAD")

option(CUPOOL_TESTS "Build the tests, which need cmocka and Python" OFF)
option(CUPOOL_GPU_PROGRAMS "Build the examples, benchmarks and tests that need nvcc" OFF)
option(CUPOOL_DEBUG "Assert the heap's invariants, as Debug and sanitizer builds always do" OFF)
option(CUPOOL_WERROR "Treat warnings as errors" OFF)
set(CUPOOL_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

string(COMPARE EQUAL "${PROJECT_SOURCE_DIR}" "${CMAKE_SOURCE_DIR}" top_level)
option(CUPOOL_REPORTS "Build cupool compare, report, pack and where, which need libdw, Jansson and Chart.js"
       ${top_level})
if(top_level)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

include(cmake/Dependencies.cmake)

add_library(cupool_settings INTERFACE)
target_compile_definitions(cupool_settings INTERFACE _GNU_SOURCE)
target_include_directories(cupool_settings INTERFACE src include)
target_include_directories(cupool_settings SYSTEM INTERFACE ${CUPOOL_HEADERS})
# The code is GNU C, and a project that embeds it may pass -pedantic down.
target_compile_options(cupool_settings INTERFACE
  "$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wconversion;-Wshadow;-Wno-pedantic>"
  $<$<BOOL:${CUPOOL_WERROR}>:-Werror>)
target_link_libraries(cupool_settings INTERFACE pthread dl)
if(CUPOOL_SANITIZE OR CMAKE_BUILD_TYPE STREQUAL Debug)
  set(CUPOOL_DEBUG ON)
endif()
if(CUPOOL_DEBUG)
  target_compile_definitions(cupool_settings INTERFACE CUPOOL_DEBUG)
endif()
if(CUPOOL_SANITIZE)
  target_compile_options(cupool_settings INTERFACE
    -fsanitize=${CUPOOL_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_link_options(cupool_settings INTERFACE -fsanitize=${CUPOOL_SANITIZE})
endif()

# Everything below the hooks.
file(GLOB core_sources CONFIGURE_DEPENDS
  src/check/*.c src/containers/*.c src/driver/*.c src/driver/*.S src/external/*.c src/gpu/*.c
  src/heap/*.c src/options/*.c src/os/*.c src/report/*.c src/stats/*.c src/trace/*.c)
set_source_files_properties(src/driver/scan_ptx.S PROPERTIES
                            OBJECT_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/find_damage.ptx)
list(FILTER core_sources EXCLUDE REGEX "/driver/modules\\.c$") # the analyzer's
add_library(cupool_core STATIC ${core_sources})
target_link_libraries(cupool_core PUBLIC cupool_settings)
# By default each use of a thread's variable is a call into the loader. The price of this model is
# that a library which is dlopened has room for only a few hundred bytes of such variables.
set(tls_model -ftls-model=initial-exec)
target_compile_options(cupool_core PUBLIC ${tls_model})

# The cupool_* functions of both libraries. They are objects, since nothing there calls them.
file(GLOB api_sources CONFIGURE_DEPENDS src/api/*.c)
add_library(cupool_functions OBJECT ${api_sources})
target_link_libraries(cupool_functions PUBLIC cupool_core)

file(GLOB hook_sources CONFIGURE_DEPENDS src/hook/*.c src/hook/*.S)
add_library(cupool SHARED ${hook_sources})
add_library(cupool::preload ALIAS cupool)
target_link_libraries(cupool PRIVATE cupool_functions)
# Bsymbolic: the hook table must hold cupool's own functions, whoever else exports those names.
# nodelete: the exit handlers and the thread outlive any dlclose.
set(preload_link_options LINKER:--version-script=${PROJECT_SOURCE_DIR}/src/hook/exports.map
                         LINKER:-Bsymbolic LINKER:-z,nodelete LINKER:-z,defs)
target_link_options(cupool PRIVATE ${preload_link_options}
                    $<$<BOOL:${CUPOOL_DEBUG}>:LINKER:--undefined=heap_verify>)

# No Bsymbolic here: under the preload, the analyzer's messages must go where the program reads them.
add_library(cupool-api SHARED)
add_library(cupool::api ALIAS cupool-api)
target_link_libraries(cupool-api PRIVATE cupool_functions)
target_include_directories(cupool-api INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_options(cupool-api PRIVATE LINKER:-z,nodelete LINKER:-z,defs)
set_target_properties(cupool-api PROPERTIES SOVERSION 1)

set_target_properties(cupool cupool-api cupool_functions cupool_core PROPERTIES
                      C_VISIBILITY_PRESET hidden)

# The path of one allocation crosses several small files. Only GCC links such objects into
# targets that aren't optimized this way themselves.
if(CMAKE_C_COMPILER_ID STREQUAL "GNU" AND NOT CUPOOL_DEBUG)
  set_target_properties(cupool cupool_core PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
  # These declare functions with other types than the rest of the library does.
  set_source_files_properties(src/hook/route.c src/hook/unwrapped.c PROPERTIES
                              COMPILE_OPTIONS -fno-lto)
endif()

include(cmake/Analyzer.cmake)

# A project that embeds cupool gets the libraries and the command, and nothing else.
if(NOT top_level)
  return()
endif()

if(CUPOOL_NVCC)
  add_subdirectory(kernels)
endif()
if(CUPOOL_GPU_PROGRAMS)
  include(cmake/Nvcc.cmake)
  add_subdirectory(bench)
endif()
if(CUPOOL_TESTS)
  enable_testing()
  include(cmake/DebugPreload.cmake)
endif()
add_subdirectory(src/python)
add_subdirectory(tests)
add_subdirectory(examples)

include(cmake/Package.cmake)
