# Puts the page of `cupool report --html` together as one file, which html.c includes.

# Sets a variable to the text of some files, and has a change in them noticed.
function(read_parts variable)
  set(whole "")
  foreach(path ${ARGN})
    get_filename_component(path ${path} ABSOLUTE BASE_DIR ${analysis}/page)
    file(READ ${path} part)
    string(APPEND whole "${part}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  endforeach()
  set(${variable} "${whole}" PARENT_SCOPE)
endfunction()

read_parts(page_style page.css)
read_parts(page_script common.js history.js places.js tables.js charts.js flame.js range.js
           explorer.js page.js)
read_parts(chart_library ${CUPOOL_CHART_JS})
read_parts(chart_licence ${CUPOOL_CHART_JS_LICENCE})
string(REPLACE "<" "&lt;" chart_licence "${chart_licence}")
set(page ${PROJECT_BINARY_DIR}/page.html)
configure_file(${analysis}/page/page.html ${page} @ONLY)
set_source_files_properties(${analysis}/html.c PROPERTIES OBJECT_DEPENDS ${page}
                            COMPILE_DEFINITIONS PAGE_FILE="${page}")
