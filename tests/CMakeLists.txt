if(CMAKE_CROSSCOMPILING)
  set(GOOGLETEST_SOURCE_DIR /usr/src/googletest CACHE PATH "GoogleTest's sources, built for the target")
  set(INSTALL_GTEST OFF)
  add_subdirectory(${GOOGLETEST_SOURCE_DIR} googletest EXCLUDE_FROM_ALL)
  if(NOT TARGET GTest::gmock_main)
    add_library(GTest::gmock_main ALIAS gmock_main)
  endif()
else()
  find_package(GTest REQUIRED)
endif()
include(GoogleTest)

add_library(unexpected_skips OBJECT support/unexpected_skips.cc)
target_link_libraries(unexpected_skips PUBLIC GTest::gmock_main)

# rooftree_tests(NAME FOLDERS folder... USES layer...): one program from the tests in those folders.
function(rooftree_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 tests "" "" "FOLDERS;USES")
  list(TRANSFORM tests_FOLDERS APPEND /*.cc)
  list(TRANSFORM tests_USES PREPEND rooftree_)
  file(GLOB sources CONFIGURE_DEPENDS ${tests_FOLDERS})
  add_executable(${name} ${sources})
  target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_definitions(${name} PRIVATE ROOFTREE_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
  set_target_properties(${name} PROPERTIES UNITY_BUILD_BATCH_SIZE 4)
  target_compile_options(${name} PRIVATE -O1) # half the compile time; the libraries do the work
  target_link_libraries(${name} PRIVATE ${tests_USES} unexpected_skips)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                       TEST_FILTER "-*/opencl:*/cuda")
endfunction()

rooftree_tests(kernel_tests FOLDERS kernels USES measure)
# This one also shows that the CPU kernels link without any other layer.
rooftree_tests(hosted_kernel_tests FOLDERS hosted_kernels USES kernels)
target_sources(hosted_kernel_tests PRIVATE runtime/heap_count.cc)

if(ROOFTREE_LINUX)
  rooftree_tests(backend_tests FOLDERS backend USES kernels ggml_ledger)
  target_sources(backend_tests PRIVATE ../src/ggml/backend/packing.cc ../src/ggml/backend/pages.cc
    ../src/ggml/backend/team.cc)
  target_link_libraries(backend_tests PRIVATE Threads::Threads)
endif()

# A sanitizer's own inline helpers are shared between objects, so its builds are not held to this.
if(NOT ROOFTREE_SANITIZE)
  get_property(instruction_sets GLOBAL PROPERTY ROOFTREE_INSTRUCTION_SETS)
  foreach(isa IN LISTS instruction_sets)
    add_test(NAME IsaSymbols.${isa} COMMAND_EXPAND_LISTS
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/kernels/check_symbols.sh ${CMAKE_NM} ${isa}
                     $<TARGET_OBJECTS:rooftree_isa_${isa}>)
  endforeach()
endif()

if(CMAKE_CROSSCOMPILING)
  return()
endif()

# Each device's tests share a process, and the kernels that it has compiled. None may be skipped.
set(device_environment POCL_CACHE_DIR=${PROJECT_BINARY_DIR}/pocl-cache
    LSAN_OPTIONS=suppressions='${CMAKE_CURRENT_SOURCE_DIR}/leaks.supp':print_suppressions=0)
function(device_tests api)
  add_test(NAME Device.${api} COMMAND kernel_tests --gtest_filter=*/${api})
  set_tests_properties(Device.${api} PROPERTIES FAIL_REGULAR_EXPRESSION SKIPPED COST 1000
                       ENVIRONMENT "${device_environment};ASAN_OPTIONS=detect_leaks=0;${ARGN}")
endfunction()
if(ROOFTREE_OPENCL)
  device_tests(opencl)
endif()
if(ROOFTREE_CUDA)
  add_subdirectory(cuda_double)
  device_tests(cuda LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/cuda_double)
endif()

rooftree_tests(unit_tests FOLDERS base ops device model importers analysis report measure tasks USES tasks report)
if(ROOFTREE_CUDA)
  target_include_directories(unit_tests SYSTEM PRIVATE ${CUDA_INCLUDE_DIR}) # for cuda_occupancy.h
endif()
add_library(fuzzed_parsers OBJECT fuzz/parsers.cc)
target_include_directories(fuzzed_parsers PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_options(fuzzed_parsers PRIVATE -O1)
target_link_libraries(fuzzed_parsers PUBLIC rooftree_tasks rooftree_report)
add_executable(replay_tests fuzz/replay_test.cc)
target_compile_definitions(replay_tests PRIVATE ROOFTREE_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_link_libraries(replay_tests PRIVATE fuzzed_parsers GTest::gmock_main)
add_test(NAME Parsers.Replay COMMAND replay_tests)
if(ROOFTREE_FUZZ)
  add_executable(fuzz fuzz/libfuzzer.cc)
  target_link_libraries(fuzz PRIVATE fuzzed_parsers)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
endif()

rooftree_tests(api_tests FOLDERS api USES api)
add_test(NAME Example.library COMMAND library_user ${CMAKE_CURRENT_SOURCE_DIR}/data/roofs-1.json)

add_library(faulty_plugin MODULE plugins/faulty.c)
target_link_libraries(faulty_plugin PRIVATE rooftree::plugin m)
rooftree_unsanitized(faulty_plugin)

# A program of its own, because it replaces operator new.
rooftree_tests(runtime_tests FOLDERS runtime USES model measure)

add_executable(draft_probe support/draft_probe.cc)
target_link_libraries(draft_probe PRIVATE rooftree_tasks)

# mock_ggml(NAME library-kind [definition...]): a program on a stand-in for ggml, to be recorded.
function(mock_ggml name kind)
  add_library(${name}_library ${kind} mock_ggml/library.cc)
  target_compile_definitions(${name}_library PUBLIC ${ARGN})
  # Clang would otherwise drop an argument that the mock ignores, and that a hook reads.
  target_compile_options(${name}_library PRIVATE -fsemantic-interposition)
  add_executable(${name} mock_ggml/program.cc)
  target_link_libraries(${name} PRIVATE ${name}_library)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/mock_ggml)
  rooftree_unsanitized(${name} ${name}_library)
endfunction()

if(TARGET rooftree_ggml_recorder)
  mock_ggml(on_shared_ggml SHARED)
  mock_ggml(on_other_layout SHARED MOCK_OTHER_LAYOUT)
  mock_ggml(on_own_ggml STATIC)
  mock_ggml(all_static STATIC)
  target_link_options(all_static PRIVATE -static)
endif()

set(ROOFTREE_TEST_PYTHON ${PROJECT_SOURCE_DIR}/.venv/bin/python CACHE FILEPATH
    "A Python with the packages of requirements/test.txt")
file(GLOB cli_tests CONFIGURE_DEPENDS cli/test_*.py)
foreach(path IN LISTS cli_tests)
  cmake_path(GET path STEM name)
  add_test(NAME Cli.${name} COMMAND ${ROOFTREE_TEST_PYTHON} -m pytest -q -p no:cacheprovider ${path})
  set_tests_properties(Cli.${name} PROPERTIES
    ENVIRONMENT "ROOFTREE=$<TARGET_FILE:rooftree>;ROOFTREE_SANITIZE=${ROOFTREE_SANITIZE};${device_environment}")
endforeach()
if(ROOFTREE_PYTHON)
  add_test(NAME Python COMMAND ${Python_EXECUTABLE} -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/python)
  set_tests_properties(Python PROPERTIES
    ENVIRONMENT "ROOFTREE=$<TARGET_FILE:rooftree>;PYTHONPATH=${PROJECT_BINARY_DIR}/python")
endif()
# These keep roofs, and those measured beside other work are not kept for long.
set_tests_properties(Cli.test_roofs Cli.test_manual PROPERTIES RUN_SERIAL ON)
