# A project of its own, which run.sh builds against an installed inlay.
cmake_minimum_required(VERSION 3.25)
project(inlay_python_tests CXX)

set(PYBIND11_FINDPYTHON ON)
find_package(inlay REQUIRED)
find_package(pybind11 REQUIRED)
find_package(dlpack REQUIRED)

add_compile_options(-O0 -Wall -Wextra -Wshadow -Werror)
# Warnings in inlay's headers count too.
set_target_properties(inlay::inlay PROPERTIES SYSTEM OFF)

foreach(module extension neighbour)
  pybind11_add_module(${module} NO_EXTRAS ${module}.cpp)
  target_link_libraries(${module} PRIVATE inlay::inlay)
  target_link_options(${module} PRIVATE LINKER:--disable-new-dtags) # as in the example
endforeach()

add_executable(dlpack_layout ../neighbours/dlpack_layout.cpp)
target_include_directories(dlpack_layout PRIVATE ../../src)
target_link_libraries(dlpack_layout PRIVATE inlay::inlay dlpack::dlpack)
