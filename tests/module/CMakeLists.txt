# Python can't load a sanitized library.
if(NOT CUPOOL_SANITIZE)
  add_python_test(module sim)
endif()
if(CUPOOL_REPORTS AND NOT CUPOOL_SANITIZE)
  add_python_test(perfetto sim)
  add_python_test(perfetto gpu)
endif()
