# The CUDA back end's own sources, compiled by GCC against a stand-in for CUDA. It shows nothing about a GPU's speed,
# and is built only on request: see "The emulation" in docs/cuda.md.
file(GLOB_RECURSE back_end CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/kernels/cuda/*.cu)
file(GLOB_RECURSE host_side CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/kernels/cuda/*.cpp)
set_source_files_properties(${host_side} PROPERTIES COMPILE_DEFINITIONS ${module_version})
set(checks -fsanitize=kernel-address,alignment,bool,bounds,shift,signed-integer-overflow,integer-divide-by-zero
           -fno-sanitize-recover=all -fsanitize-recover=kernel-address --param=asan-stack=0 --param=asan-globals=0
           --param=asan-instrumentation-with-call-threshold=0)
set_source_files_properties(${back_end} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "-O1;${checks}")

add_library(inlay_cuda_emulation MODULE EXCLUDE_FROM_ALL ${back_end} ${host_side}
            driver.cpp fourier.cpp libraries.cpp memory.cpp runtime.cpp solver.cpp threads.cpp unfinished.cpp)
set_property(SOURCE solver.cpp PROPERTY COMPILE_DEFINITIONS INLAY_OPENBLAS="${INLAY_OPENBLAS}")
include(${PROJECT_SOURCE_DIR}/src/kernels/cuda/fused/compiled/embed.cmake)
target_sources(inlay_cuda_emulation PRIVATE device_code.cpp nvrtc.cpp)
find_library(INLAY_NVRTC nvrtc PATHS /usr/local/cuda/lib64)
set_property(SOURCE nvrtc.cpp PROPERTY COMPILE_DEFINITIONS INLAY_HOST_COMPILER="${CMAKE_CXX_COMPILER}"
             INLAY_NVRTC_BUILTINS="${CMAKE_CURRENT_SOURCE_DIR}/nvrtc_builtins.h"
             INLAY_REAL_NVRTC="$<$<BOOL:${INLAY_NVRTC}>:${INLAY_NVRTC}>")
target_include_directories(inlay_cuda_emulation PRIVATE include)
target_link_libraries(inlay_cuda_emulation PRIVATE inlay_headers)
target_compile_features(inlay_cuda_emulation PRIVATE cxx_std_20)
# A fortified longjmp refuses to change stacks.
target_compile_options(inlay_cuda_emulation PRIVATE -fno-strict-aliasing -U_FORTIFY_SOURCE)
target_link_libraries(inlay_cuda_emulation PRIVATE ubsan ${CMAKE_DL_LIBS})
# Under this name, the module finds itself already loaded when it asks for cuBLAS.
target_link_options(inlay_cuda_emulation PRIVATE LINKER:-soname,libcublas.so.0
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(inlay_cuda_emulation PROPERTIES OUTPUT_NAME inlay_cuda CXX_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/emulation)

if(TARGET inlay_mpi)
  target_sources(inlay_cuda_emulation PRIVATE nccl_on_mpi.cpp)
  target_link_libraries(inlay_cuda_emulation PRIVATE MPI::MPI_CXX)
  set_property(SOURCE ${PROJECT_SOURCE_DIR}/src/kernels/cuda/nccl.cpp APPEND PROPERTY COMPILE_DEFINITIONS INLAY_HAS_NCCL)
endif()

# It is the driver, NVRTC, cuFFT, cuSOLVER and NCCL too.
add_custom_command(TARGET inlay_cuda_emulation POST_BUILD WORKING_DIRECTORY ${PROJECT_BINARY_DIR}/emulation
                   COMMAND ${CMAKE_COMMAND} -E create_symlink libinlay_cuda.so libcuda.so.1
                   COMMAND ${CMAKE_COMMAND} -E create_symlink libinlay_cuda.so libnvrtc.so.0
                   COMMAND ${CMAKE_COMMAND} -E create_symlink libinlay_cuda.so libnvrtc-builtins.so.0.0
                   COMMAND ${CMAKE_COMMAND} -E create_symlink libinlay_cuda.so libcufft.so.0
                   COMMAND ${CMAKE_COMMAND} -E create_symlink libinlay_cuda.so libcusolver.so.0
                   COMMAND ${CMAKE_COMMAND} -E create_symlink libinlay_cuda.so libnccl.so.0)

add_executable(inlay_emulation_tests EXCLUDE_FROM_ALL protocol.cpp)
target_link_libraries(inlay_emulation_tests PRIVATE inlay ${CMAKE_DL_LIBS} Threads::Threads
                      $<IF:$<VERSION_LESS:${Catch2_VERSION},3>,Catch2::Catch2,Catch2::Catch2WithMain>)
target_include_directories(inlay_emulation_tests PRIVATE ..)
target_compile_options(inlay_emulation_tests PRIVATE ${inlay_warnings} -O0)

set(emulated ${CMAKE_COMMAND} -E env LD_LIBRARY_PATH=$<TARGET_FILE_DIR:inlay_cuda_emulation>)
set(protocol $<TARGET_FILE:inlay_emulation_tests> --warn NoAssertions)
add_custom_target(test_cuda_protocol VERBATIM USES_TERMINAL WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                  COMMAND ${emulated} ${protocol}
                  COMMAND ${emulated} ${protocol} [second_gpu]
                  COMMAND ${emulated} INLAY_EMULATION_PRETEND=old_driver ${protocol} [old_driver]
                  COMMAND ${emulated} INLAY_EMULATION_PRETEND=no_pools ${protocol} [no_pools]
                  COMMAND ${emulated} INLAY_EMULATION_PRETEND=other_nvrtc ${protocol} [other_nvrtc]
                  COMMAND ${emulated} INLAY_EMULATION_PRETEND=failing_nvrtc ${protocol} [failing_nvrtc]
                  COMMAND ${emulated} INLAY_EMULATION_PRETEND=failing_jacobi ${protocol} [failing_jacobi]
                  COMMAND ${emulated} INLAY_EMULATION_PRETEND=one_gpu ${protocol} [one_gpu])
add_dependencies(test_cuda_protocol inlay_cuda_emulation inlay_emulation_tests)

add_custom_target(test_cuda_emulation VERBATIM USES_TERMINAL WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                  COMMAND ${emulated} $<TARGET_FILE:inlay_tests> --device cuda "~[.],[gpu]"
                  COMMAND ${CMAKE_COMMAND} -E echo "That was an emulation on the CPU. No GPU was tested.")
add_dependencies(test_cuda_emulation test_cuda_protocol inlay_tests)

# Ranks that share a GPU go through MPI, and ranks that each have their own through the stand-in for NCCL.
set(on_ranks ${PROJECT_SOURCE_DIR}/tests/dist/ranks_test.sh shared)
set(dist_tests $<TARGET_FILE:inlay_tests> --device cuda [dist])
add_custom_target(test_cuda_ranks VERBATIM USES_TERMINAL
                  COMMAND ${emulated} INLAY_PROGRAMS=20 ${on_ranks} 2 ${dist_tests}
                  COMMAND ${emulated} INLAY_PROGRAMS=20 INLAY_EMULATION_PRETEND=own_gpus ${on_ranks} 3 ${dist_tests})
add_dependencies(test_cuda_ranks inlay_cuda_emulation inlay_tests)
if(TARGET faulty_job)
  add_custom_command(TARGET test_cuda_ranks POST_BUILD VERBATIM USES_TERMINAL
                     COMMAND ${emulated} ${PROJECT_SOURCE_DIR}/tests/dist/nccl_faults_test.sh $<TARGET_FILE:faulty_job>)
  add_dependencies(test_cuda_ranks faulty_job)
endif()
