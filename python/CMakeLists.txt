# The Python package. pip builds this through pyproject.toml, and installs the component `python`.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind 3 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
join_by_folder(sources)
set(table ${inlay_generated_dir}/python/table.cpp)
set_source_files_properties(${table} PROPERTIES GENERATED ON COMPILE_OPTIONS -Os)

# The module holds the library's code itself. So its default dtype is its own, and it never meets the libinlay, perhaps
# of another version, that a user's extension has loaded.
nanobind_add_module(inlay_python NB_DOMAIN inlay NB_SUPPRESS_WARNINGS NOMINSIZE ${sources} ${table})
target_link_libraries(inlay_python PRIVATE inlay_objects)
target_include_directories(inlay_python PRIVATE native)
target_compile_definitions(inlay_python PRIVATE INLAY_VERSION="${PROJECT_VERSION}")
target_compile_options(inlay_python PRIVATE ${inlay_warnings} $<$<CONFIG:Release>:-O2>)
# With the newer RUNPATH, conda's Python would get the system's libstdc++, which may be too old for its PyTorch.
target_link_options(inlay_python PRIVATE LINKER:--disable-new-dtags
                                         LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(inlay_python PROPERTIES OUTPUT_NAME _core)
set(package_targets inlay_python ${inlay_modules})

# auditwheel bundles only the libraries that something links, and renames them. So each that is loaded on first use is
# loaded through an empty library that links it.
function(add_bundled name library)
  file(CONFIGURE OUTPUT empty.cpp CONTENT "")
  add_library(${name} MODULE ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
  target_link_options(${name} PRIVATE LINKER:--no-as-needed)
  target_link_libraries(${name} PRIVATE ${library})
  set(package_targets ${package_targets} ${name} PARENT_SCOPE)
endfunction()
if(INLAY_BUNDLE)
  add_bundled(inlay_openblas ${INLAY_OPENBLAS})
  add_bundled(inlay_zip ${INLAY_LIBZIP})
endif()

add_custom_target(inlay_package)
add_dependencies(inlay_package ${package_targets})
install(TARGETS ${package_targets} LIBRARY DESTINATION inlay COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY ${inlay_generated_dir}/python/stubs/ DESTINATION inlay/_core COMPONENT python EXCLUDE_FROM_ALL)
