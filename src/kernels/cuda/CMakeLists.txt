# libinlay_cuda.so, which libinlay.so loads when a program first asks for a GPU.
if(CMAKE_CUDA_COMPILER)
  set(nvcc ${CMAKE_CUDA_COMPILER})
elseif(DEFINED ENV{CUDACXX})
  set(nvcc $ENV{CUDACXX})
else()
  find_program(nvcc nvcc PATHS /usr/local/cuda/bin NO_CACHE)
endif()
if(NOT nvcc)
  message(STATUS "inlay: no nvcc, so no CUDA module")
  return()
endif()

# enable_language stops the whole build if nvcc does not work, so it is tried first, as the module will use it.
if(NOT INLAY_WORKING_NVCC STREQUAL nvcc)
  separate_arguments(user_flags NATIVE_COMMAND "$ENV{CUDAFLAGS} ${CMAKE_CUDA_FLAGS}")
  if(CMAKE_CUDA_HOST_COMPILER)
    list(APPEND user_flags -ccbin ${CMAKE_CUDA_HOST_COMPILER})
  elseif(DEFINED ENV{CUDAHOSTCXX})
    list(APPEND user_flags -ccbin $ENV{CUDAHOSTCXX})
  endif()
  set(trial ${CMAKE_CURRENT_BINARY_DIR}/trial)
  file(REMOVE ${trial})
  file(WRITE ${trial}.cu "#include <cmath>\n#include <mutex>\n#include <span>\n#include <cusolverDn.h>\n"
                         "__global__ void kernel() {}\nint main() {}\n")
  execute_process(COMMAND ${nvcc} -std=c++20 ${user_flags} ${trial}.cu -o ${trial} RESULT_VARIABLE status
                  OUTPUT_VARIABLE complaint ERROR_VARIABLE complaint)
  if(NOT status EQUAL 0 OR NOT EXISTS ${trial})
    file(WRITE ${trial}.log "${status}\n${complaint}")
    if(complaint MATCHES "(cu[A-Za-z0-9_]+\\.h)(: No such file|' file not found)")
      string(CONCAT cause "finds no ${CMAKE_MATCH_1}. Install the toolkit's development files for cuBLAS and cuSOLVER, "
                          "or name their folder with -DCMAKE_CUDA_FLAGS=-IFOLDER")
    elseif(complaint MATCHES "unsupported [A-Za-z]+ version")
      set(cause "cannot work with this host compiler. Name another with -DCMAKE_CUDA_HOST_COMPILER")
    else()
      set(cause "cannot build a small C++20 program")
    endif()
    message(NOTICE "inlay: no CUDA module, because ${nvcc} ${cause}; see ${trial}.log")
    return()
  endif()
  set(INLAY_WORKING_NVCC ${nvcc} CACHE INTERNAL "The nvcc that has passed the trial")
endif()
set(CMAKE_CUDA_COMPILER ${nvcc} CACHE FILEPATH "CUDA compiler" FORCE)

if(NOT CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES OFF)
  set(chooses_architectures ON)
endif()
enable_language(CUDA)
if(chooses_architectures)
  # PTX, which a driver as new as the toolkit compiles for any GPU from Turing on. From the same PTX comes machine code,
  # which an older driver runs too: for the GPUs in this machine, or else for Hopper.
  string(REGEX MATCHALL "[0-9]+" present "${CMAKE_CUDA_ARCHITECTURES_NATIVE}")
  execute_process(COMMAND ${nvcc} --list-gpu-code OUTPUT_VARIABLE known)
  set(machine_code "")
  foreach(architecture ${present})
    if(architecture GREATER_EQUAL 75 AND known MATCHES "sm_${architecture}\n")
      string(APPEND machine_code ",sm_${architecture}")
    endif()
  endforeach()
  if(NOT machine_code)
    set(machine_code ",sm_90")
  endif()
  set(architectures "--generate-code=arch=compute_75,code=[compute_75${machine_code}]")
endif()

# This governs only the host code of a .cu file, which just plans a launch. More makes the build much longer.
string(REPLACE -O3 -O1 CMAKE_CUDA_FLAGS_RELEASE "${CMAKE_CUDA_FLAGS_RELEASE}")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cu *.cpp)
include(fused/compiled/embed.cmake)
add_library(inlay_cuda MODULE ${sources} device_code.cpp)
target_link_libraries(inlay_cuda PRIVATE inlay_headers)
target_include_directories(inlay_cuda SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
target_compile_features(inlay_cuda PRIVATE cxx_std_20)
set_property(SOURCE module.cpp PROPERTY COMPILE_DEFINITIONS ${module_version})
# CMake knows nvcc's flag for C++20 only from 3.25.2. Without fused multiply-adds, a functor rounds as on the CPU.
set(nvcc_flags -std=c++20 ${architectures} --expt-relaxed-constexpr --fmad=false -Xfatbin=-compress-all
               $<$<BOOL:${INLAY_WERROR}>:--Werror=all-warnings>)
target_compile_options(inlay_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${nvcc_flags}>"
                                          "$<$<COMPILE_LANGUAGE:CXX>:${inlay_warnings}>")
target_link_libraries(inlay_cuda PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(inlay_cuda PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

# cuBLAS and cuSOLVER are loaded when first needed, from the toolkit that built the module or else the system's path.
# nvcc lists the folder of link-time stubs first, which has no library that can run.
set(toolkit_folders ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES})
list(FILTER toolkit_folders EXCLUDE REGEX "/stubs$")
find_library(INLAY_CUBLAS cublas HINTS ${toolkit_folders} REQUIRED)
cmake_path(GET INLAY_CUBLAS PARENT_PATH cublas_folder)
set_target_properties(inlay_cuda PROPERTIES CUDA_RUNTIME_LIBRARY Static
                      CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden
                      BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH ${cublas_folder} INSTALL_RPATH_USE_LINK_PATH OFF)

# So is NCCL, which not every toolkit has.
find_path(INLAY_NCCL_INCLUDE nccl.h HINTS ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
if(INLAY_NCCL_INCLUDE)
  target_include_directories(inlay_cuda SYSTEM PRIVATE ${INLAY_NCCL_INCLUDE})
  set_property(SOURCE nccl.cpp PROPERTY COMPILE_DEFINITIONS INLAY_HAS_NCCL)
else()
  message(STATUS "inlay: no nccl.h, so ranks on different GPUs cannot work together")
endif()
