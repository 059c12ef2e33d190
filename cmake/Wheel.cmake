# What differs when pip builds cupool. The prefix is then the folder of the Python package.

install(DIRECTORY src/python/cupool/ DESTINATION . PATTERN __pycache__ EXCLUDE)

# A wheel can't hold a link, and a copy of the library would have pools of its own if it were
# loaded. So -lcupool-api finds a linker script.
set(namelink NAMELINK_SKIP)
file(GENERATE OUTPUT wheel/libcupool-api.so CONTENT "INPUT($<TARGET_FILE_NAME:cupool-api>)\n")
install(FILES ${PROJECT_BINARY_DIR}/wheel/libcupool-api.so TYPE LIB)

# man looks beside the bin folders on PATH.
set(CMAKE_INSTALL_MANDIR ${SKBUILD_DATA_DIR}/share/man)
