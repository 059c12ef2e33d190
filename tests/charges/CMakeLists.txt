target_link_libraries(fake_nvml sim)

add_executable(charges ../parity/main.c charges.c)
target_link_libraries(charges support)
add_dependencies(charges fake_nvml)

add_python_test(charges sim)
if(NOT CUPOOL_SANITIZE)
  add_python_test(charges gpu)
endif()
