# The installed package, which may be moved: headers, libraries, CMake and pkg-config files, and the CPack archive.
include(CMakePackageConfigHelpers)

# What must be built before installing; `all` has the tests and the examples too.
add_custom_target(inlay_installables)
add_dependencies(inlay_installables inlay inlay_command)

install(TARGETS inlay EXPORT inlay INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
foreach(module ${inlay_modules})
  add_dependencies(inlay_installables ${module})
  install(TARGETS ${module} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endforeach()
install(DIRECTORY include/inlay ${inlay_generated_dir}/include/inlay TYPE INCLUDE)

# Every dependency is private, so the exported targets are the whole of the package's configuration.
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/inlay)
install(EXPORT inlay NAMESPACE inlay:: FILE inlayConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(inlayConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/inlayConfigVersion.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/inlay.pc.in inlay.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/inlay.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_PACKAGE_FILE_NAME inlay-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
  include(CPack)
endif()
