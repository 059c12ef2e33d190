add_api_program(own_pool own_pool.c)
target_link_libraries(own_pool support)

# A stand-in for JAX's plug-in, under its name and under another.
foreach(name xla_cuda_plugin other_plugin)
  add_library(${name} MODULE plugin.c)
  set_target_properties(${name} PROPERTIES PREFIX "")
endforeach()

add_python_test(inner sim)
