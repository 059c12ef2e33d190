set(CUPOOL_RMM "" CACHE PATH "Where pip has put bench/requirements.txt, to have RMM as a contender")

file(GLOB sources CONFIGURE_DEPENDS *.cu)
list(FILTER sources EXCLUDE REGEX "/rmm\\.cu$")
set(options -I${PROJECT_SOURCE_DIR}/tests -ldl)
if(CUPOOL_RMM)
  list(APPEND sources ${CMAKE_CURRENT_SOURCE_DIR}/rmm.cu)
  file(COPY ${CUPOOL_RMM}/librmm/lib64/librmm.so ${CUPOOL_RMM}/rapids_logger/lib64/librapids_logger.so
       DESTINATION .)
  # RMM comes with its own CUB and Thrust, which have to be found before the toolkit's.
  list(APPEND options -DWITH_RMM -I${CUPOOL_RMM}/librmm/include/rapids
       -isystem=${CUPOOL_RMM}/librmm/include -isystem=${CUPOOL_RMM}/rapids_logger/include
       -L. -lrmm -lrapids_logger "-Xlinker=--disable-new-dtags,-rpath,$ORIGIN")
endif()
add_nvcc_program(workloads "${sources}" ${options})
