add_executable(stacks stacks.c)
target_link_libraries(stacks support)
add_executable(stacks_with_frame_pointers stacks.c)
target_compile_options(stacks_with_frame_pointers PRIVATE -fno-omit-frame-pointer)
target_link_libraries(stacks_with_frame_pointers support)
foreach(name stacks stacks_with_frame_pointers)
  set_target_properties(${name} PROPERTIES ENABLE_EXPORTS ON)
endforeach()

add_executable(long_job long_job.c)
target_link_libraries(long_job ${debug_core})

add_python_test(long_traces sim)
