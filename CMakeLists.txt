cmake_minimum_required(VERSION 3.22)
project(rooftree VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "The floor of an LLM step on this machine, and who holds the difference")

option(ROOFTREE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(ROOFTREE_HWLOC "Find cores and caches with hwloc" ON)
option(ROOFTREE_OPENSSL "Hash files with OpenSSL, for receipts, the gate and downloads" ON)
option(ROOFTREE_DOWNLOADS "Download hf: models with libcurl" ${ROOFTREE_OPENSSL})
option(ROOFTREE_TRACES "Read gzip, and traces of PyTorch and Nsight Systems, with zlib, simdjson and SQLite" ON)
option(ROOFTREE_OPENCL "Run on OpenCL devices, if OpenCL's headers are found" ON)
option(ROOFTREE_CUDA "Run on CUDA devices, if nvcc is found" ON)
include(CMakeDependentOption)
cmake_dependent_option(ROOFTREE_LINUX "Use the calls that only Linux has" ON [[CMAKE_SYSTEM_NAME STREQUAL "Linux"]] OFF)
option(ROOFTREE_PYTHON "Build the Python package, with nanobind" OFF)
option(ROOFTREE_FUZZ "Build the libFuzzer targets, with Clang" OFF)
option(ROOFTREE_WERROR "Treat compiler warnings as errors" OFF)
set(ROOFTREE_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0) # a whole layer at once, so that its templates are compiled once

find_program(ROOFTREE_CCACHE ccache)
if(ROOFTREE_CCACHE AND PROJECT_IS_TOP_LEVEL AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With paths relative to the checkout, every clone and every build folder shares one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${ROOFTREE_CCACHE})
  set(CMAKE_C_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
endif()

# Only the multiply-adds that the code asks for are fused, so that a result's bits do not depend on
# how a loop was unrolled.
add_compile_options(-Wall -Wextra -Wshadow -ffp-contract=off -fno-math-errno)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict) # GCC 12 raises it on correct uses of std::string
endif()
if(ROOFTREE_WERROR)
  add_compile_options(-Werror)
endif()
if(ROOFTREE_SANITIZE)
  add_compile_options(-fsanitize=${ROOFTREE_SANITIZE} -fno-sanitize-recover=all)
  add_compile_definitions(ROOFTREE_SANITIZED)
  add_link_options(-fsanitize=${ROOFTREE_SANITIZE})
endif()

include(cmake/dependencies.cmake)
include(cmake/layers.cmake)
include(cmake/gpu.cmake)
add_subdirectory(src)
if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  include(cmake/install.cmake)
endif()

if(ROOFTREE_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
