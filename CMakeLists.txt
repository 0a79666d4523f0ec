cmake_minimum_required(VERSION 3.25)
project(inlay VERSION 0.2.0 DESCRIPTION "An eager C++20 tensor library with autograd" LANGUAGES CXX)

option(INLAY_CUDA "Build the CUDA module if nvcc is found" ON)
option(INLAY_MPI "Build the MPI module if MPI is found" ON)
option(INLAY_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(INLAY_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(INLAY_INSTALL "Build the inlay command, and install it with the library" ${PROJECT_IS_TOP_LEVEL})
option(INLAY_PYTHON "Build the Python package, as pip does" OFF)
option(INLAY_BUNDLE "Load OpenBLAS and libzip so that a wheel can bundle them" OFF)
option(INLAY_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

# A parent project that names no build type would otherwise get kernels that are many times slower.
add_compile_options($<$<CONFIG:>:-O3>)
add_compile_definitions($<$<CONFIG:>:NDEBUG>)

# The build folder is laid out as an installation is, so that the inlay command works in both.
include(GNUInstallDirs)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})
# libinlay loads libinlay_cuda.so and libinlay_mpi.so by name, from its own folder.
set(CMAKE_BUILD_RPATH ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
set(CMAKE_INSTALL_RPATH $ORIGIN)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

find_package(fmt 9 REQUIRED)
find_package(hwy 1.0 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)
# The OpenMP build of OpenBLAS starts no threads, and lets ours call it at once. Where several builds are installed, the default is another.
find_library(INLAY_OPENBLAS NAMES openblaso openblas PATH_SUFFIXES openblas-openmp REQUIRED)
# It is loaded at the first product, by name, from this folder or else the system's path.
cmake_path(GET INLAY_OPENBLAS PARENT_PATH openblas_folder)
cmake_path(GET INLAY_OPENBLAS STEM openblas_name)
list(APPEND CMAKE_BUILD_RPATH ${openblas_folder})
list(APPEND CMAKE_INSTALL_RPATH ${openblas_folder})
# libzip is loaded at the first archive, by the name that it gives itself.
find_library(INLAY_LIBZIP zip REQUIRED)
find_path(INLAY_LIBZIP_INCLUDE zip.h REQUIRED)
file(REAL_PATH ${INLAY_LIBZIP} libzip_file)
string(REGEX MATCH "libzip\\.so\\.[0-9]+" libzip_soname ${libzip_file})
cmake_path(GET INLAY_LIBZIP PARENT_PATH libzip_folder)
if(NOT libzip_folder IN_LIST CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES)
  list(APPEND CMAKE_BUILD_RPATH ${libzip_folder})
  list(APPEND CMAKE_INSTALL_RPATH ${libzip_folder})
endif()

set(openblas_soname ${openblas_name}.so.0)
if(INLAY_BUNDLE) # see python/CMakeLists.txt
  set(openblas_soname libinlay_openblas.so)
  set(libzip_soname libinlay_zip.so)
endif()
set_property(SOURCE src/kernels/cpu/products/blas.cpp PROPERTY COMPILE_DEFINITIONS INLAY_OPENBLAS_SONAME="${openblas_soname}")
set_property(SOURCE src/io/npz.cpp PROPERTY COMPILE_DEFINITIONS INLAY_LIBZIP_SONAME="${libzip_soname}")

# Without it, fused statements call a loop for each step.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  find_package(asmjit CONFIG)
endif()

set(inlay_warnings -Wall -Wextra -Wshadow $<$<BOOL:${INLAY_WERROR}>:-Werror>)

include(cmake/unity.cmake)
include(cmake/generate.cmake)

# The library and its modules call each other through these headers, so it checks that they had the same.
file(GLOB interface_headers CONFIGURE_DEPENDS src/kernels/*.h src/dist/communicator.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${interface_headers})
foreach(header ${interface_headers})
  file(SHA1 ${header} header_hash)
  string(SHA1 interface_hash "${interface_hash}${header_hash}")
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/table/elementwise.ops)
file(STRINGS src/table/elementwise.ops functors REGEX "functor:") # their order gives them their numbers
string(SHA1 interface_hash "${interface_hash}${functors}")
string(SUBSTRING ${interface_hash} 0 8 interface_hash)
set(module_version INLAY_MODULE_VERSION="${PROJECT_VERSION}+${interface_hash}")
set_property(SOURCE src/tensor/backends.cpp src/dist/job.cpp PROPERTY COMPILE_DEFINITIONS ${module_version})

# The tests link these objects directly, to reach what the library does not export.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER sources EXCLUDE REGEX "/src/(kernels/cuda|dist/mpi)/")
if(asmjit_FOUND)
  list(FILTER sources EXCLUDE REGEX "/not_emitted.cpp$")
else()
  list(FILTER sources EXCLUDE REGEX "/fused/x86/")
endif()
set(kernels ${sources})
set(bookkeeping ${sources})
list(FILTER kernels INCLUDE REGEX "/src/kernels/")
list(FILTER bookkeeping EXCLUDE REGEX "/src/kernels/")
# Most of the work of compiling a file is in its headers.
join_by_folder(kernels)
join_by_folder(bookkeeping)
list(APPEND bookkeeping ${generated_sources})
add_library(inlay_objects OBJECT ${bookkeeping} ${kernels})
target_include_directories(inlay_objects SYSTEM PRIVATE ${INLAY_LIBZIP_INCLUDE})
target_compile_features(inlay_objects PUBLIC cxx_std_20)
# Parsing these is over half of the work of compiling a typical file.
target_precompile_headers(inlay_objects PRIVATE <algorithm> <array> <atomic> <cmath> <functional> <map> <memory> <mutex>
                          <optional> <span> <stdexcept> <string> <vector>)
# Precompiled at -O0, fmt leaves __OPTIMIZE__ defined in g++, and the AVX-512 intrinsics then do not compile.
target_precompile_headers(inlay_objects PRIVATE
                          $<$<OR:$<CONFIG:>,$<CONFIG:Release,RelWithDebInfo,MinSizeRel>>:<fmt/format.h$<ANGLE-R>>)
target_compile_options(inlay_objects PRIVATE ${inlay_warnings} -ffp-contract=off -fno-math-errno -fno-trapping-math -fno-plt)
# Above the kernels, loops run over a few axes, and a vector load of fields that were just stored one by one stalls.
set(for_bookkeeping -fno-tree-vectorize -fno-tree-slp-vectorize $<$<CONFIG:Release>:-O2>)
set_source_files_properties(${bookkeeping} PROPERTIES COMPILE_OPTIONS "${for_bookkeeping}")
target_compile_definitions(inlay_objects PRIVATE INLAY_VERSION="${PROJECT_VERSION}")
target_link_libraries(inlay_objects PUBLIC inlay_headers fmt::fmt hwy::hwy hwy::hwy_contrib nlohmann_json::nlohmann_json
                                           OpenMP::OpenMP_CXX Threads::Threads ${CMAKE_DL_LIBS}
                                           $<TARGET_NAME_IF_EXISTS:asmjit::asmjit>)
set_target_properties(inlay_objects PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                                               VISIBILITY_INLINES_HIDDEN ON CXX_EXTENSIONS OFF)

add_library(inlay SHARED)
add_library(inlay::inlay ALIAS inlay)
target_link_libraries(inlay PRIVATE inlay_objects)
target_link_options(inlay PRIVATE LINKER:-Bsymbolic-functions
                                  LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
target_compile_features(inlay PUBLIC cxx_std_20)
target_include_directories(inlay PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                        $<BUILD_INTERFACE:${inlay_generated_dir}/include>)
set_target_properties(inlay PROPERTIES VERSION ${PROJECT_VERSION}
                                       SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

if(INLAY_CUDA)
  add_subdirectory(src/kernels/cuda)
endif()
if(INLAY_MPI)
  add_subdirectory(src/dist/mpi)
endif()
set(inlay_modules)
foreach(module inlay_cuda inlay_mpi)
  if(TARGET ${module})
    list(APPEND inlay_modules ${module})
  endif()
endforeach()
# A parent project may build only its own targets, and none of them links a module.
if(inlay_modules AND NOT PROJECT_IS_TOP_LEVEL)
  add_dependencies(inlay ${inlay_modules})
endif()
if(INLAY_INSTALL)
  add_subdirectory(tools)
  include(cmake/install.cmake)
endif()
if(INLAY_PYTHON)
  add_subdirectory(python)
endif()
if(INLAY_EXAMPLES)
  add_subdirectory(examples)
endif()
if(INLAY_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(fuzz)
endif()
# The benchmarks run scripts through the inlay command.
if(INLAY_TESTS AND INLAY_INSTALL)
  add_subdirectory(bench)
endif()
