# Programs that stand for a user's are built as a user would build them: by plain nvcc.

if(NOT CUPOOL_NVCC)
  message(FATAL_ERROR "nvcc was not found. Put it on PATH, or set CUDA_HOME.")
endif()

# Builds `name` in the current binary folder, by the target `name`_program. The remaining arguments
# go to nvcc.
function(add_nvcc_program name source)
  get_filename_component(source ${source} ABSOLUTE)
  get_filename_component(folder ${source} DIRECTORY)
  file(GLOB headers ${folder}/*.h)
  add_custom_command(OUTPUT ${name} DEPENDS ${source} ${headers} VERBATIM
    COMMAND ${CUPOOL_NVCC} -O2 -std=c++17 -Wno-deprecated-gpu-targets
            -Xcompiler=-Wall,-Wextra$<$<BOOL:${CUPOOL_WERROR}>:,-Werror> ${source} -o ${name} ${ARGN})
  add_custom_target(${name}_program ALL DEPENDS ${name})
endfunction()
