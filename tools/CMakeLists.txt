# The command finds the rest of the installation relative to itself.
set(support_dir ${CMAKE_INSTALL_LIBDIR}/inlay)
file(RELATIVE_PATH lib_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH include_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})

# As one file, since most of the work of compiling each is in the same standard headers.
set(sources main.cpp cache.cpp compile.cpp dependencies.cpp diagnostics.cpp launch.cpp searches.cpp system.cpp)
list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
join_by_folder(sources)
add_executable(inlay_command ${sources})
target_compile_features(inlay_command PRIVATE cxx_std_20)
target_compile_options(inlay_command PRIVATE ${inlay_warnings} -O1)
target_compile_definitions(
  inlay_command PRIVATE INLAY_VERSION="${PROJECT_VERSION}" INLAY_INCLUDE_DIR="${include_from_bin}"
                        INLAY_LIB_DIR="${lib_from_bin}" INLAY_SUPPORT_DIR="${lib_from_bin}/inlay")
set_target_properties(inlay_command PROPERTIES OUTPUT_NAME inlay
                                               RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR})

add_executable(inlay_info info.cpp)
target_link_libraries(inlay_info PRIVATE inlay::inlay)
target_compile_options(inlay_info PRIVATE ${inlay_warnings})
set_target_properties(inlay_info PROPERTIES OUTPUT_NAME info INSTALL_RPATH $ORIGIN/..
                                            RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${support_dir})
add_dependencies(inlay_command inlay_info)

configure_file(prelude.h ${PROJECT_BINARY_DIR}/${support_dir}/prelude.h COPYONLY)

# One folder has links to the written headers and to the generated ones.
set(links ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_INCLUDEDIR})
file(REMOVE_RECURSE ${links})
function(link_headers folder)
  foreach(header ${ARGN})
    cmake_path(GET header PARENT_PATH parent)
    file(MAKE_DIRECTORY ${links}/inlay/${parent})
    file(CREATE_LINK ${folder}/${header} ${links}/inlay/${header} SYMBOLIC)
  endforeach()
endfunction()
set(written ${PROJECT_SOURCE_DIR}/include/inlay)
file(GLOB_RECURSE written_headers CONFIGURE_DEPENDS RELATIVE ${written} ${written}/*.h)
link_headers(${written} ${written_headers})
link_headers(${inlay_generated_dir}/include/inlay ${generated_headers})

install(TARGETS inlay_command)
install(TARGETS inlay_info DESTINATION ${support_dir})
install(FILES prelude.h DESTINATION ${support_dir})
