add_executable(external_calls ../parity/main.c calls.c)
target_link_libraries(external_calls support)
add_dependencies(external_calls fake_nvml)
set_target_properties(external_calls PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_python_test(external sim)
if(NOT CUPOOL_SANITIZE)
  add_python_test(external gpu)
endif()
