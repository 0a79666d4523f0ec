# The tests that start several ranks.
if(NOT TARGET inlay_mpi)
  add_test(NAME ranks COMMAND sh -c "echo 'skipped: no MPI' && exit 77")
  set_tests_properties(ranks PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()
add_dependencies(inlay_tests inlay_mpi)

function(add_ranks_test name script)
  add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 PROCESSORS 2 TIMEOUT 600
                                          ENVIRONMENT CXX=${CMAKE_CXX_COMPILER})
endfunction()

set(program $<TARGET_FILE:inlay_tests>)
add_ranks_test(ranks_2 dist/ranks_test.sh tcp 2 ${program} [dist])
add_ranks_test(ranks_3 dist/ranks_test.sh tcp 3 ${program} [dist])
add_ranks_test(ranks_5 dist/ranks_test.sh shared 5 ${program} [dist])
add_ranks_test(ranks_large dist/ranks_test.sh shared 2 ${program} [dist_large])
add_ranks_test(ranks_cuda dist/ranks_test.sh shared 2 ${program} --device cuda [dist])

if(INLAY_EXAMPLES)
  add_ranks_test(ranks_char_model examples/char_model_ranks_test.sh $<TARGET_FILE:char_model>)
endif()
if(INLAY_INSTALL)
  foreach(job faulty_job host_job)
    add_executable(${job} dist/${job}.cpp)
    target_link_libraries(${job} PRIVATE inlay::inlay)
    target_compile_options(${job} PRIVATE ${inlay_warnings} -O0)
  endforeach()
  target_link_libraries(host_job PRIVATE MPI::MPI_CXX)
  add_ranks_test(ranks_faults dist/faults_test.sh $<TARGET_FILE:faulty_job> $<TARGET_FILE:host_job>
                 $<TARGET_FILE:inlay_command>)
endif()
