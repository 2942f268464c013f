# The package `rooftree`: python/rooftree, the module, and the program. Those two are small, and share
# one library. A wheel installs them. Otherwise they are laid out in the build folder's python/.
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)
set(package ${PROJECT_BINARY_DIR}/python/rooftree)

target_sources(rooftree_python PRIVATE cli/program.cc)
target_compile_options(rooftree_python PRIVATE -O1 -Wno-attributes) # Job's private members stay hidden
set_target_properties(rooftree_python PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})

nanobind_add_module(rooftree_native STABLE_ABI NB_SUPPRESS_WARNINGS python/module.cc)
foreach(library nanobind-static nanobind-static-abi3)
  if(TARGET ${library})
    target_compile_options(${library} PRIVATE -w)
    set_target_properties(${library} PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF) # not ours to lint
  endif()
endforeach()
target_link_libraries(rooftree_native PRIVATE rooftree_python rooftree_base nlohmann_json::nlohmann_json)
target_compile_definitions(rooftree_native PRIVATE ROOFTREE_VERSION="${PROJECT_VERSION}")
target_compile_options(rooftree_native PRIVATE -Wno-attributes)
set_target_properties(rooftree_native PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package}
                      INSTALL_RPATH $ORIGIN)

add_executable(rooftree_command cli/main.cc)
target_include_directories(rooftree_command PRIVATE .)
target_link_libraries(rooftree_command PRIVATE rooftree_python)
set_target_properties(rooftree_command PROPERTIES OUTPUT_NAME rooftree RUNTIME_OUTPUT_DIRECTORY ${package}/bin
                      INSTALL_RPATH $ORIGIN/..)
add_dependencies(rooftree_native rooftree_command)

if(SKBUILD)
  install(TARGETS rooftree_native rooftree_python rooftree_command
          LIBRARY DESTINATION rooftree RUNTIME DESTINATION rooftree/bin)
  set(licences ${SKBUILD_METADATA_DIR}/licenses)
  install(FILES ${nanobind_ROOT}/../../nanobind-${nanobind_VERSION}.dist-info/licenses/LICENSE
          DESTINATION ${licences} RENAME nanobind.txt)
  if(ROOFTREE_NOTICES) # for a wheel that will be given the shared libraries
    install(CODE "execute_process(COMMAND [[${PROJECT_SOURCE_DIR}/scripts/notices]] [[$<TARGET_FILE:rooftree_python>]]
                  OUTPUT_FILE [[${licences}/NOTICES.txt]] COMMAND_ERROR_IS_FATAL ANY)")
  endif()
else()
  file(MAKE_DIRECTORY ${package})
  file(GLOB files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/rooftree/*.*)
  foreach(path IN LISTS files)
    cmake_path(GET path FILENAME name)
    file(CREATE_LINK ${path} ${package}/${name} SYMBOLIC)
  endforeach()
endif()
