# The simulated driver. The demo needs it too, so it is there without the tests.
file(GLOB sim_sources CONFIGURE_DEPENDS sim/*.c)
function(add_simulated_driver name)
  add_library(${name} SHARED EXCLUDE_FROM_ALL ${sim_sources})
  target_link_libraries(${name} PRIVATE cupool_settings)
  target_include_directories(${name} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_options(${name} PRIVATE LINKER:-Bsymbolic)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${name})
endfunction()
add_simulated_driver(sim)

if(NOT CUPOOL_TESTS)
  return()
endif()

add_simulated_driver(sim_old)
target_compile_definitions(sim_old PRIVATE SIM_OLD_DRIVER)

# ---- Programs. They are linked to the simulated driver, and run on whichever the loader finds. ----

set(CMAKE_SKIP_BUILD_RPATH ON)
include_directories(.)
link_libraries(cupool_settings)

# Its path to the library is relative, so that the build folder can move, and leaves out the
# simulated driver's folder.
function(add_api_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} cupool-api)
  file(RELATIVE_PATH top ${CMAKE_CURRENT_BINARY_DIR} ${PROJECT_BINARY_DIR})
  set_target_properties(${name} PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/${top}")
endfunction()

# The C blocks of docs/PAGE.md are whole programs, built as PAGE_manual_1 and so on.
function(add_manual_programs page count)
  set(manual ${PROJECT_SOURCE_DIR}/docs/${page}.md)
  foreach(number RANGE 1 ${count})
    set(name ${page}_manual_${number})
    add_custom_command(OUTPUT ${name}.c DEPENDS ${manual} VERBATIM
      COMMAND awk "/^```/ { wanted = $0 == \"```c\" && ++n == ${number} } wanted && !/^```/ { print > \"${name}.c\" }"
              ${manual})
    add_api_program(${name} ${name}.c)
  endforeach()
endfunction()

add_library(support STATIC support/driver_program.c ../src/stats/stats.c)
target_link_libraries(support PUBLIC sim)
add_dependencies(support sim_old)

file(GLOB scenario_sources CONFIGURE_DEPENDS parity/*.c)
add_executable(scenarios ${scenario_sources})
target_link_libraries(scenarios support)
file(GLOB resource_sources CONFIGURE_DEPENDS resources/*.c)
add_api_program(resources parity/main.c ${resource_sources})
target_link_libraries(resources support)
add_manual_programs(resources 2)
add_executable(churn programs/churn.c)
target_link_libraries(churn support)
add_executable(planted programs/planted.c)
target_link_libraries(planted support)
add_executable(awkward parity/main.c programs/awkward.c)
target_link_libraries(awkward support)

add_api_program(guest parity/main.c guest/process.c guest/signals.c)
add_executable(guest_in_go parity/main.c guest/process.c)
target_compile_definitions(guest_in_go PRIVATE AS_GO)
foreach(name guest guest_in_go)
  target_link_libraries(${name} support)
  set_target_properties(${name} PROPERTIES ENABLE_EXPORTS ON)
endforeach()
add_library(forwarder SHARED programs/forwarder.c)
set_target_properties(forwarder PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/forwarder)

add_executable(routes programs/routes.c)
add_executable(routes_linked programs/routes.c)
target_compile_definitions(routes_linked PRIVATE LINKED)
target_link_libraries(routes_linked sim)
add_executable(no_cuda programs/no_cuda.c)
add_executable(lookups programs/lookups.c)
add_library(lookups_plugin MODULE programs/lookups_plugin.c)
target_link_libraries(lookups_plugin sim)

add_library(fake_nvml SHARED programs/fake_nvml.c)
set_target_properties(fake_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/sim)
add_library(many_processors MODULE programs/many_processors.c)
add_library(fake_cgroup MODULE programs/fake_cgroup.c)
if(NOT CUPOOL_SANITIZE)
  add_library(short_lived MODULE programs/short_lived.c)
  add_library(failing_malloc MODULE programs/failing_malloc.c)
  add_library(other_malloc MODULE programs/other_preload.c)
  add_library(other_dlsym MODULE programs/other_preload.c)
  target_compile_definitions(other_dlsym PRIVATE FIND_DLSYM_IN=RTLD_NEXT)
  add_library(other_circular MODULE programs/other_preload.c)
  target_compile_definitions(other_circular PRIVATE FIND_DLSYM_IN=RTLD_DEFAULT)
endif()

# ---- Tests ----

set(sanitizer_settings
  ASAN_OPTIONS=verify_asan_link_order=0 TSAN_OPTIONS=die_after_fork=0:halt_on_error=1:atexit_sleep_ms=0)
string(REPLACE ";" " " emulator "${CMAKE_CROSSCOMPILING_EMULATOR}")

function(add_python_test name driver)
  add_test(NAME ${name}_${driver} COMMAND env python3 -B ${PROJECT_SOURCE_DIR}/tests/test_${name}.py)
  set(settings TEST_BUILD=${PROJECT_BINARY_DIR} TEST_DRIVER=${driver} TEST_EMULATOR=${emulator}
      TEST_SANITIZERS=${CUPOOL_SANITIZE})
  set_tests_properties(${name}_${driver} PROPERTIES
    ENVIRONMENT "${settings};${sanitizer_settings}" SKIP_RETURN_CODE 77 LABELS ${driver} TIMEOUT 1800)
  if(driver STREQUAL gpu)
    # Several of them fill the card.
    set_tests_properties(${name}_${driver} PROPERTIES RESOURCE_LOCK gpu)
  endif()
endfunction()

add_python_test(hooks sim)
add_python_test(hooks sim_old)
if(CMAKE_CROSSCOMPILING)
  return()
endif()

foreach(name parity report dumps nvtx churn resources examples trace check replay failures guest)
  add_python_test(${name} sim)
endforeach()

if(TARGET cupool_kernels)
  add_subdirectory(kernel)
  add_python_test(kernels sim)
  if(NOT CUPOOL_SANITIZE)
    add_python_test(kernels gpu)
  endif()
endif()

foreach(area python external charges inner long_traces module recipes)
  add_subdirectory(${area})
endforeach()

if(CUPOOL_REPORTS)
  add_api_program(fuzz_report programs/fuzz_report.c)
  target_link_libraries(fuzz_report cupool_analysis)
  # The command has one thread.
  if(NOT CUPOOL_SANITIZE MATCHES thread)
    add_python_test(analysis sim)
    add_python_test(growth sim)
    add_python_test(holders sim)
    add_python_test(sites sim)
    add_python_test(stored sim)
    add_python_test(modules sim)
    add_python_test(debug_notes sim)
    add_python_test(compare sim)
    add_python_test(verdicts sim)
    add_library(fake_clock MODULE compare/fake_clock.c)
  endif()
  if(NOT CUPOOL_SANITIZE)
    add_python_test(page sim)
    add_python_test(compare gpu)
    add_python_test(jobs gpu)
  endif()
endif()

find_library(CUPOOL_CMOCKA cmocka REQUIRED)
foreach(name accounts arena async_settings blocks cache host_pages maps options)
  add_executable(test_${name} unit/test_${name}.c)
  target_link_libraries(test_${name} ${debug_core} ${CUPOOL_CMOCKA})
  add_test(NAME ${name} COMMAND test_${name})
endforeach()
add_executable(test_verdict compare/test_verdict.c ../src/command/compare/verdict.c
               ../src/command/compare/speedup.c)
target_link_libraries(test_verdict ${CUPOOL_CMOCKA} m)
add_test(NAME verdict COMMAND test_verdict)
target_compile_definitions(test_options PRIVATE OPTIONS_MANUAL="${PROJECT_SOURCE_DIR}/docs/options.md")

foreach(name pools earning neighbours limits deferred splitting async managed)
  add_executable(test_${name} preload/test_${name}.c)
  target_link_libraries(test_${name} support ${CUPOOL_CMOCKA})
  add_test(NAME ${name} COMMAND env ${sanitizer_settings} LD_PRELOAD=$<TARGET_FILE:${debug_preload}>
           LD_LIBRARY_PATH=$<TARGET_FILE_DIR:sim> $<TARGET_FILE:test_${name}>)
endforeach()

target_sources(test_pools PRIVATE programs/many_processors.c)
set_target_properties(test_managed test_neighbours test_pools PROPERTIES ENABLE_EXPORTS ON)

if(CUPOOL_SANITIZE)
  return()
endif()

add_executable(routes_with_asan programs/routes.c)
target_compile_options(routes_with_asan PRIVATE -fsanitize=address)
target_link_options(routes_with_asan PRIVATE -fsanitize=address)

add_python_test(parity sim_old)
add_python_test(package sim)
add_python_test(run sim)
add_python_test(rules sim)
foreach(name hooks parity report dumps nvtx churn resources examples trace check replay failures
        guest rules)
  add_python_test(${name} gpu)
endforeach()
# For scripts/test --all.
set_property(TEST package_sim rules_sim rules_gpu APPEND PROPERTY LABELS slow)

if(CUPOOL_GPU_PROGRAMS)
  add_nvcc_program(runtime_static software/runtime.cu)
  add_nvcc_program(runtime_shared software/runtime.cu -cudart shared)
  add_nvcc_program(runtime_per_thread software/runtime.cu -default-stream per-thread)
  find_path(CUPOOL_CUDNN_INCLUDE cudnn.h HINTS ${CUPOOL_CUDA_INCLUDE})
  if(CUPOOL_CUDNN_INCLUDE)
    set(cudnn -DWITH_CUDNN -lcudnn)
  endif()
  add_nvcc_program(libraries software/libraries.cu -lcublas -lcufft -lcusolver -lcusparse -lcurand
                   -lnvrtc -L$<TARGET_FILE_DIR:sim> -lcuda ${cudnn})
  add_dependencies(libraries_program support)
  add_python_test(runtime gpu)
  add_python_test(software gpu)
  if(CUPOOL_REPORTS)
    add_python_test(example_bugs gpu)
  endif()
endif()
