# Each C file is one program, build/bench/NAME, built by the target `benchmarks`.
add_custom_target(benchmarks)
file(GLOB programs CONFIGURE_DEPENDS *.c)
foreach(source IN LISTS programs)
  get_filename_component(name ${source} NAME_WE)
  add_executable(bench_${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(bench_${name} PRIVATE audit tracer)
  set_target_properties(bench_${name} PROPERTIES OUTPUT_NAME ${name}
                        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_dependencies(benchmarks bench_${name})
endforeach()
