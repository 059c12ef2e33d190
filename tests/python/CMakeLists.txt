# The interpreters aren't built with the sanitizers. test_sites.py has made-up Python frames for those.
if(CUPOOL_REPORTS AND NOT CUPOOL_SANITIZE)
  add_python_test(python sim)
endif()
