include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS rooftree)
install(TARGETS rooftree_api rooftree_headers EXPORT rooftree INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/rooftree TYPE INCLUDE)
install(DIRECTORY docs examples schemas TYPE DOC)
install(FILES README.md LICENSE TYPE DOC)

# The library is shared and hides what it uses, so its package needs no other.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/rooftree)
install(EXPORT rooftree NAMESPACE rooftree:: FILE rooftree-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(rooftree-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/rooftree-config-version.cmake DESTINATION ${package_folder})

if(NOT CMAKE_CROSSCOMPILING)
  install(CODE "execute_process(COMMAND [[$<TARGET_FILE:rooftree>]] completion bash
                OUTPUT_FILE [[${PROJECT_BINARY_DIR}/completion.bash]] COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${PROJECT_BINARY_DIR}/completion.bash RENAME rooftree
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endif()

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_CONTACT "The Rooftree project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "openssh-client, ocl-icd-libopencl1")
include(CPack)
