# The tests of the manual's recipes for launchers.
if(CUPOOL_SANITIZE OR NOT CUPOOL_REPORTS)
  return()
endif()

add_executable(launched launched.c)
target_compile_options(launched PRIVATE -g)
target_link_libraries(launched support)

add_python_test(recipes sim)
set_property(TEST recipes_sim APPEND PROPERTY LABELS slow)
