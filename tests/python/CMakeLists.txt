# The interpreters aren't built with the sanitizers. test_sites.py has made-up Python frames for those.
if(CUPOOL_REPORTS AND NOT CUPOOL_SANITIZE)
  # add_python_test() looks for the script here.
  set(CMAKE_CURRENT_SOURCE_DIR ${PROJECT_SOURCE_DIR}/tests)
  add_python_test(python sim)
endif()
