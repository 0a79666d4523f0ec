# Builds tools/generate and runs it on the op table. Code that includes what it writes links inlay_headers.
file(GLOB generator_sources CONFIGURE_DEPENDS tools/generate/*.cpp)
join_by_folder(generator_sources) # nearly everything waits for it
add_executable(inlay_generate ${generator_sources})
target_compile_features(inlay_generate PRIVATE cxx_std_20)
target_compile_options(inlay_generate PRIVATE ${inlay_warnings} -O0)
target_link_libraries(inlay_generate PRIVATE fmt::fmt)

set(inlay_generated_dir ${PROJECT_BINARY_DIR}/generated)
set(generated_headers operators.h tensor/methods.h tensor/names.h tensor/structs.h dist/sharded/functions.h
                      dist/sharded/methods.h dist/sharded/operators.h)
set(table)
foreach(subject constants random elementwise reductions movement indexed sorting products linalg signals fft nn functional)
  list(APPEND table ${PROJECT_SOURCE_DIR}/src/table/${subject}.ops)
  list(APPEND generated_headers ${subject}.h)
endforeach()

set(generated_sources src/api/bodies.cpp src/api/entry_points.cpp src/api/sharded.cpp)
list(TRANSFORM generated_sources PREPEND ${inlay_generated_dir}/)
list(TRANSFORM generated_headers PREPEND include/inlay/ OUTPUT_VARIABLE outputs)
list(APPEND outputs src/dist/declarations.h src/kernels/table_functors.h src/ops/declarations.h docs/ops.md
     tests/table_op_cases.cpp python/table.cpp)
list(TRANSFORM outputs PREPEND ${inlay_generated_dir}/)
add_custom_command(
  OUTPUT ${inlay_generated_dir}/stamp
  BYPRODUCTS ${outputs} ${generated_sources}
  COMMAND inlay_generate ${inlay_generated_dir} ${table}
  COMMAND ${CMAKE_COMMAND} -E touch ${inlay_generated_dir}/stamp
  DEPENDS inlay_generate ${table}
  COMMENT "Generating from the op table")
add_custom_target(inlay_generated DEPENDS ${inlay_generated_dir}/stamp)

add_library(inlay_headers INTERFACE)
add_dependencies(inlay_headers inlay_generated)
target_include_directories(inlay_headers INTERFACE include src ${inlay_generated_dir}/include ${inlay_generated_dir}/src)

# The reference is kept in the repository, where people read it. A test says when it is out of date.
add_custom_target(inlay_reference ${CMAKE_COMMAND} -E copy ${inlay_generated_dir}/docs/ops.md ${PROJECT_SOURCE_DIR}/docs)
add_dependencies(inlay_reference inlay_generated)
