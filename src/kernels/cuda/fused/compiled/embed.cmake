# Joins the headers that NVRTC reads into one string, so that an installation needs none of them as a file.
set(device_headers
    src/kernels/cuda/fused/compiled/standard.cuh
    include/inlay/dtype.h
    src/kernels/bits.h
    src/kernels/float8.h
    src/kernels/number.h
    src/kernels/complex.h
    src/kernels/functor.h
    src/kernels/common_functors.h
    src/kernels/cuda/reduction/total.cuh
    src/kernels/cuda/reduction/reducers.cuh
    src/kernels/cuda/fused/compiled/arguments.h
    src/kernels/cuda/fused/compiled/kernels.cuh)

if(NOT CMAKE_SCRIPT_MODE_FILE)
  # Included, it adds the rule that makes device_code.cpp in the current folder.
  list(TRANSFORM device_headers PREPEND ${PROJECT_SOURCE_DIR}/)
  add_custom_command(OUTPUT device_code.cpp VERBATIM WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                     COMMAND ${CMAKE_COMMAND} -DOUT=${CMAKE_CURRENT_BINARY_DIR}/device_code.cpp -P ${CMAKE_CURRENT_LIST_FILE}
                     DEPENDS ${CMAKE_CURRENT_LIST_FILE} ${device_headers})
  return()
endif()

set(code "")
foreach(header ${device_headers})
  file(READ ${header} text)
  string(REGEX REPLACE "\n#(include|pragma once|pragma GCC)[^\n]*" "\n" text "${text}")
  string(APPEND code "#line 1 \"${header}\"\n${text}")
endforeach()
file(WRITE ${OUT} "namespace inlay::kernels::cuda::compiled {\n"
                  "const char* device_code() { return R\"code(${code})code\"; }\n}\n")
