# It is linked to the simulated driver, and runs on whichever the loader finds.
add_executable(driver_loop EXCLUDE_FROM_ALL driver_loop.c)
target_link_libraries(driver_loop cupool_settings sim)
set_target_properties(driver_loop PROPERTIES SKIP_BUILD_RPATH ON)

if(CUPOOL_GPU_PROGRAMS)
  add_nvcc_program(thrust_loop thrust_loop.cu)
  add_nvcc_program(leak_and_overrun leak_and_overrun.cu -g)
endif()
