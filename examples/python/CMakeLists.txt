cmake_minimum_required(VERSION 3.25)
project(masked_put CXX)

set(PYBIND11_FINDPYTHON ON)
find_package(inlay REQUIRED)
find_package(pybind11 REQUIRED)

# The work is done in libinlay, so link-time optimisation, one of the extras, would only slow the build.
pybind11_add_module(_native NO_EXTRAS native.cpp)
target_link_libraries(_native PRIVATE inlay::inlay)

# The installed module finds libinlay where the build found it.
set_target_properties(_native PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
# With an RPATH in place of a RUNPATH, Python's own is searched too. A conda Python has a newer libstdc++ there, and
# PyTorch cannot be imported once the system's has been loaded.
target_link_options(_native PRIVATE LINKER:--disable-new-dtags)
install(TARGETS _native LIBRARY DESTINATION masked_put)
