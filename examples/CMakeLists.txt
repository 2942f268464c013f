# Builds as a part of Rooftree, or alone against an installed one.
cmake_minimum_required(VERSION 3.22)
project(rooftree_examples C CXX)
if(NOT TARGET rooftree::rooftree)
  find_package(rooftree REQUIRED)
endif()

# Two builds of one plug-in, beside the policy that sets them against each other.
foreach(name old new)
  add_library(${name}_attention MODULE plugin/attention.c)
  target_link_libraries(${name}_attention PRIVATE rooftree::plugin m)
  target_compile_options(${name}_attention PRIVATE -O3)
  set_target_properties(${name}_attention PROPERTIES OUTPUT_NAME ${name} PREFIX "" SUFFIX .so)
endforeach()
target_compile_definitions(old_attention PRIVATE LANES=1)
configure_file(plugin/policy.toml policy.toml COPYONLY)

add_executable(library_user library/main.cc)
target_link_libraries(library_user PRIVATE rooftree::rooftree)
