# Lays the Python package out in the build folder as the wheel has it, for PYTHONPATH=build/module.
# The links are relative and stay within that folder, so that it can move.
set(package ${PROJECT_BINARY_DIR}/module/cupool)
file(REMOVE_RECURSE ${package})
file(MAKE_DIRECTORY ${package}/bin ${package}/lib)

function(copy_into_package folder)
  file(GLOB paths CONFIGURE_DEPENDS ${ARGN})
  foreach(path ${paths})
    get_filename_component(name ${path} NAME)
    configure_file(${path} ${package}/${folder}/${name} COPYONLY)
  endforeach()
endfunction()

copy_into_package(. cupool/*.py cupool/py.typed)
copy_into_package(include/cupool ${PROJECT_SOURCE_DIR}/include/cupool/*.h)
foreach(link bin/cupool lib/libcupool.so lib/libcupool-api.so.1)
  get_filename_component(name ${link} NAME)
  file(CREATE_LINK ../../../${name} ${package}/${link} SYMBOLIC)
endforeach()
