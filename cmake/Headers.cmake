# Finds the two things that the library is built against, both headers only, as CUPOOL_HEADERS.

find_program(CUPOOL_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
if(CUPOOL_NVCC)
  get_filename_component(toolkit "${CUPOOL_NVCC}" REALPATH)
  get_filename_component(toolkit "${toolkit}/../.." ABSOLUTE)
endif()

find_path(CUPOOL_CUDA_INCLUDE cuda.h HINTS ${toolkit} ENV CUDA_HOME ENV CUDA_PATH
          PATHS /usr/local/cuda PATH_SUFFIXES include NO_CMAKE_FIND_ROOT_PATH)
if(NOT CUPOOL_CUDA_INCLUDE)
  message(FATAL_ERROR "cuda.h was not found. Install the CUDA Toolkit (12 or later), or set "
                      "CUDA_HOME to its folder.")
endif()

find_path(CUPOOL_UTHASH_INCLUDE uthash.h PATHS /usr/include NO_CMAKE_FIND_ROOT_PATH)
if(NOT CUPOOL_UTHASH_INCLUDE)
  message(FATAL_ERROR "uthash.h was not found. Install uthash-dev, or set CUPOOL_UTHASH_INCLUDE "
                      "to its folder.")
endif()

# The headers are copied because their folder may be /usr/include, and a build for another
# processor or an older glibc must not see the rest of that.
set(CUPOOL_HEADERS ${PROJECT_BINARY_DIR}/headers)
configure_file(${CUPOOL_CUDA_INCLUDE}/cuda.h ${CUPOOL_HEADERS}/cuda.h COPYONLY)
configure_file(${CUPOOL_UTHASH_INCLUDE}/uthash.h ${CUPOOL_HEADERS}/uthash.h COPYONLY)
configure_file(${CUPOOL_UTHASH_INCLUDE}/utlist.h ${CUPOOL_HEADERS}/utlist.h COPYONLY)
