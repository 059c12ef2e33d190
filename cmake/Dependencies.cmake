# Finds everything that cupool is built against, and names all that is missing in one message.
# CUPOOL_HEADERS is then the folder of cuda.h and uthash, which are all that the libraries need.

find_program(CUPOOL_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
if(CUPOOL_NVCC)
  get_filename_component(toolkit "${CUPOOL_NVCC}" REALPATH)
  get_filename_component(toolkit "${toolkit}/../.." ABSOLUTE)
endif()

set(missing "")
set(missing_packages "")

# Calls find_path, find_library or find_file for NAME, which the Debian package PACKAGE has.
macro(find_in_package how variable package name)
  cmake_language(CALL find_${how} ${variable} ${name} ${ARGN})
  if(NOT ${variable})
    string(APPEND missing "  ${name} (${variable})\n")
    list(APPEND missing_packages ${package})
  endif()
endmacro()

find_in_package(path CUPOOL_UTHASH_INCLUDE uthash-dev uthash.h
                PATHS /usr/include NO_CMAKE_FIND_ROOT_PATH)
set(missing_for_libraries "${missing}")

if(CUPOOL_REPORTS)
  find_in_package(path CUPOOL_DW_INCLUDE libdw-dev elfutils/libdwfl.h)
  find_in_package(library CUPOOL_DW libdw-dev libdw.so)
  find_in_package(library CUPOOL_ELF libelf-dev libelf.so)
  find_in_package(path CUPOOL_JANSSON_INCLUDE libjansson-dev jansson.h)
  find_in_package(library CUPOOL_JANSSON libjansson-dev libjansson.so)
  find_in_package(file CUPOOL_CHART_JS libjs-chart.js chart.min.js
                  PATHS /usr/share/javascript/chart.js NO_CMAKE_FIND_ROOT_PATH)
  find_in_package(file CUPOOL_CHART_JS_LICENCE libjs-chart.js copyright
                  PATHS /usr/share/doc/libjs-chart.js NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
endif()

set(advice "")
if(missing)
  set(define -D)
  if(SKBUILD)
    set(define "pip's --config-settings=cmake.define.")
  endif()
  list(REMOVE_DUPLICATES missing_packages)
  list(JOIN missing_packages " " missing_packages)
  string(APPEND advice "cupool needs these files to build, and they were not found:\n${missing}"
         "On Debian or Ubuntu, this installs them:\n"
         "  sudo apt-get update && sudo apt-get install ${missing_packages}\n"
         "If you have one elsewhere, give its place with ${define}VARIABLE=PATH.\n")
  if(NOT missing STREQUAL missing_for_libraries)
    string(APPEND advice "To build with uthash alone, and without `cupool compare`, `report`, "
           "`pack` and `where`, add ${define}CUPOOL_REPORTS=OFF.\n")
  endif()
endif()

# The second suffix is where NVIDIA's Python package has it, under pip's build environment.
find_path(CUPOOL_CUDA_INCLUDE cuda.h HINTS ${toolkit} ENV CUDA_HOME ENV CUDA_PATH
          PATHS /usr/local/cuda PATH_SUFFIXES include nvidia/cu13/include NO_CMAKE_FIND_ROOT_PATH)
if(NOT CUPOOL_CUDA_INCLUDE)
  string(APPEND advice "cuda.h was not found. Install the CUDA Toolkit (12 or later), or set "
         "CUDA_HOME to its folder. `pip install .` needs no Toolkit.\n")
endif()

if(advice)
  message(FATAL_ERROR "${advice}")
endif()

# The headers are copied because their folder may be /usr/include, and a build for another
# processor or an older glibc must not see the rest of that.
set(CUPOOL_HEADERS ${PROJECT_BINARY_DIR}/headers)
configure_file(${CUPOOL_CUDA_INCLUDE}/cuda.h ${CUPOOL_HEADERS}/cuda.h COPYONLY)
configure_file(${CUPOOL_UTHASH_INCLUDE}/uthash.h ${CUPOOL_HEADERS}/uthash.h COPYONLY)
configure_file(${CUPOOL_UTHASH_INCLUDE}/utlist.h ${CUPOOL_HEADERS}/utlist.h COPYONLY)
