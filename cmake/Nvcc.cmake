# Programs that stand for a user's are built as a user would build them: by plain nvcc.

if(NOT CUPOOL_NVCC)
  message(FATAL_ERROR "nvcc was not found. Put it on PATH, or set CUDA_HOME.")
endif()

# Builds `name` in the current binary folder from a list of sources, by the target `name`_program.
# The remaining arguments go to nvcc.
function(add_nvcc_program name sources)
  set(nvcc ${CUPOOL_NVCC} -O2 -std=c++17 -Wno-deprecated-gpu-targets
      -Xcompiler=-Wall,-Wextra$<$<BOOL:${CUPOOL_WERROR}>:,-Werror>)
  foreach(source ${sources})
    get_filename_component(source ${source} ABSOLUTE)
    get_filename_component(folder ${source} DIRECTORY)
    get_filename_component(stem ${source} NAME_WE)
    file(GLOB headers ${folder}/*.h)
    add_custom_command(OUTPUT ${name}_${stem}.o DEPENDS ${source} ${headers} VERBATIM
                       COMMAND ${nvcc} -c ${source} -o ${name}_${stem}.o ${ARGN})
    list(APPEND objects ${name}_${stem}.o)
  endforeach()
  add_custom_command(OUTPUT ${name} DEPENDS ${objects} VERBATIM
                     COMMAND ${nvcc} ${objects} -o ${name} ${ARGN})
  add_custom_target(${name}_program ALL DEPENDS ${name})
endfunction()
