find_package(Catch2 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp *op_cases.cpp)
if(INLAY_TEST_TAG)
  # Leaves out the files that have no test case with this tag, which saves a sanitizer build most of its time.
  foreach(source ${sources})
    file(STRINGS ${source} tagged REGEX "\\[${INLAY_TEST_TAG}\\]")
    if(NOT tagged)
      list(REMOVE_ITEM sources ${source})
    endif()
  endforeach()
endif()
add_executable(inlay_tests testing.cpp indexing/reference.cpp ${sources})
target_include_directories(inlay_tests PRIVATE .)
target_link_libraries(inlay_tests PRIVATE inlay_objects Catch2::Catch2)
# Tests spend their time in the library, so optimising them would only slow the build.
target_compile_options(inlay_tests PRIVATE ${inlay_warnings} -O0)
target_precompile_headers(inlay_tests PRIVATE testing.h)
set_source_files_properties(testing.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

function(add_suite name)
  add_test(NAME ${name} COMMAND inlay_tests ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

add_suite(cpu)
add_suite(cpu_large [large])
add_suite(cpu_all_fused)
set_tests_properties(cpu_all_fused PROPERTIES ENVIRONMENT INLAY_FUSION_THRESHOLD=0)
add_suite(cuda --device cuda "~[.],[gpu],[large]")
# `cpu` uses the best instruction set that the machine has; these use the lesser ones.
foreach(target AVX2 EMU128 SCALAR)
  add_suite(cpu_${target} --simd ${target})
endforeach()

if(INLAY_EXAMPLES)
  if(NOT INLAY_TEST_TAG)
    add_dependencies(inlay_tests gpt2)
  endif()
  set_source_files_properties(examples/gpt2_test.cpp PROPERTIES COMPILE_DEFINITIONS INLAY_GPT2_PROGRAM="$<TARGET_FILE:gpt2>")
  add_test(NAME char_model COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/examples/char_model_test.sh $<TARGET_FILE:char_model>)
endif()

add_subdirectory(cuda_emulation)

if(INLAY_INSTALL)
  include(shell_tests.cmake)
endif()
