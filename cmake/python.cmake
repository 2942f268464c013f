# The package `rooftree`: python/rooftree, the module, and the program. A wheel installs it. Otherwise
# it is laid out in the build folder's python/.
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(rooftree_native STABLE_ABI NB_SUPPRESS_WARNINGS python/module.cc)
foreach(library nanobind-static nanobind-static-abi3)
  if(TARGET ${library})
    target_compile_options(${library} PRIVATE -w)
    set_target_properties(${library} PROPERTIES UNITY_BUILD OFF)
  endif()
endforeach()
target_link_libraries(rooftree_native PRIVATE rooftree_python)
set(package ${PROJECT_BINARY_DIR}/python/rooftree)
set_target_properties(rooftree_native PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})

if(SKBUILD)
  install(TARGETS rooftree_native LIBRARY DESTINATION rooftree)
  install(TARGETS rooftree RUNTIME DESTINATION rooftree/bin)
  set(licences ${SKBUILD_METADATA_DIR}/licenses)
  install(FILES ${nanobind_ROOT}/../../nanobind-${nanobind_VERSION}.dist-info/licenses/LICENSE
          DESTINATION ${licences} RENAME nanobind.txt)
  if(ROOFTREE_NOTICES) # for a wheel that will be given the shared libraries
    install(CODE "execute_process(COMMAND [[${PROJECT_SOURCE_DIR}/scripts/notices]] [[$<TARGET_FILE:rooftree>]]
                  OUTPUT_FILE [[${licences}/NOTICES.txt]] COMMAND_ERROR_IS_FATAL ANY)")
  endif()
else()
  file(MAKE_DIRECTORY ${package}/bin)
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/rooftree ${package}/bin/rooftree SYMBOLIC)
  file(GLOB files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/rooftree/*.*)
  foreach(path IN LISTS files)
    cmake_path(GET path FILENAME name)
    file(CREATE_LINK ${path} ${package}/${name} SYMBOLIC)
  endforeach()
endif()
