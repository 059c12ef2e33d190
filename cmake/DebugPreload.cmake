# The tests need the preload with CUPOOL_DEBUG too: for its assertions, heap_verify() and the rule
# switches. This sets debug_core and debug_preload to targets that have those.

if(CUPOOL_DEBUG)
  set(debug_core cupool_core)
  set(debug_preload cupool)
  return()
endif()

set(debug_core cupool_core_debug)
set(debug_preload cupool-debug)
add_library(cupool_core_debug STATIC ${core_sources})
target_link_libraries(cupool_core_debug PUBLIC cupool_settings)
target_compile_definitions(cupool_core_debug PUBLIC CUPOOL_DEBUG)
target_compile_options(cupool_core_debug PUBLIC -Og ${tls_model})

add_library(cupool-debug SHARED ${hook_sources} ${api_sources})
target_link_libraries(cupool-debug PRIVATE cupool_core_debug)
target_link_options(cupool-debug PRIVATE ${preload_link_options} LINKER:--undefined=heap_verify)
set_target_properties(cupool-debug cupool_core_debug PROPERTIES C_VISIBILITY_PRESET hidden)
