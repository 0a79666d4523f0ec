find_package(Catch2 REQUIRED)
find_package(Eigen3 NO_MODULE QUIET)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
file(GLOB_RECURSE op_cases CONFIGURE_DEPENDS *op_cases.cpp)
set_source_files_properties(${inlay_generated_dir}/tests/table_op_cases.cpp PROPERTIES GENERATED ON)
list(APPEND op_cases ${inlay_generated_dir}/tests/table_op_cases.cpp)
if(NOT Eigen3_FOUND)
  list(FILTER sources EXCLUDE REGEX /eigen_test.cpp$)
  add_test(NAME eigen COMMAND sh -c "echo 'skipped: no Eigen' && exit 77")
  set_tests_properties(eigen PROPERTIES SKIP_RETURN_CODE 77)
endif()
if(INLAY_TEST_TAG)
  # Leaves out the files that have no test case with this tag, which saves a sanitizer build most of its time.
  set(op_cases)
  foreach(source ${sources})
    file(STRINGS ${source} tagged REGEX "\\[${INLAY_TEST_TAG}\\]")
    if(NOT tagged)
      list(REMOVE_ITEM sources ${source})
    endif()
  endforeach()
endif()
if(INLAY_EXAMPLES)
  set_property(SOURCE examples/gpt2_test.cpp PROPERTY COMPILE_DEFINITIONS INLAY_GPT2_PROGRAM="$<TARGET_FILE:gpt2>")
endif()
join_by_folder(sources)
join_in_namespaces(op_cases tests/op_cases)
add_executable(inlay_tests testing.cpp indexing/reference.cpp ${sources} ${op_cases})
target_include_directories(inlay_tests PRIVATE .)
target_link_libraries(inlay_tests PRIVATE inlay_objects Catch2::Catch2 $<TARGET_NAME_IF_EXISTS:Eigen3::Eigen>)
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
# On the back end of minimal_backend.h, whose kernels are all staged.
add_suite(minimal --device minimal "op table*,[device],optimizers*")
# `cpu` uses the best instruction set that the machine has; these use the lesser ones.
foreach(target AVX2 EMU128 SCALAR)
  add_suite(cpu_${target} --simd ${target})
endforeach()

add_test(NAME reference COMMAND sh -c "diff docs/ops.md '${inlay_generated_dir}/docs/ops.md' ||
  { echo 'docs/ops.md is out of date: build the target inlay_reference' && false; }"
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

if(INLAY_EXAMPLES)
  if(NOT INLAY_TEST_TAG)
    add_dependencies(inlay_tests gpt2)
  endif()
  add_test(NAME char_model COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/examples/char_model_test.sh $<TARGET_FILE:char_model>)
endif()

include(dist/ranks.cmake)
add_subdirectory(cuda_emulation)

if(INLAY_INSTALL)
  include(shell_tests.cmake)
endif()
