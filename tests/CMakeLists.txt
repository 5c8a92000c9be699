# Unit tests: tests/PART/**/test_NAME.c is one cmocka program, named unit.PART.NAME.
file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support})
target_link_libraries(test_support PUBLIC audit tracer PkgConfig::CMOCKA)
add_custom_target(unit_tests)
foreach(part policy audit tracer cli)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${part}/test_*.c)
  foreach(source IN LISTS sources)
    get_filename_component(name ${source} NAME_WE)
    string(REGEX REPLACE "^test_" "unit.${part}." name ${name})
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE test_support $<$<STREQUAL:${part},cli>:cli>)
    target_compile_definitions(${name} PRIVATE TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/unit)
    add_dependencies(unit_tests ${name})
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES LABELS unit TIMEOUT 300)
  endforeach()
endforeach()

# Small programs that the end-to-end tests run under the supervisor. They race and pass bad pointers on
# purpose, so they are never sanitized.
add_custom_target(test_programs)
file(GLOB programs CONFIGURE_DEPENDS programs/*.c)
foreach(source IN LISTS programs)
  get_filename_component(name ${source} NAME_WE)
  add_executable(program_${name} ${source})
  target_link_libraries(program_${name} PRIVATE Threads::Threads)
  target_compile_options(program_${name} PRIVATE -fno-sanitize=all)
  target_link_options(program_${name} PRIVATE -fno-sanitize=all)
  add_dependencies(test_programs program_${name})
  set_target_properties(program_${name} PROPERTIES OUTPUT_NAME ${name}
                        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/programs)
endforeach()

# End-to-end tests: each tests/e2e/PART/test_NAME.py runs as an ordinary user and as root.
file(GLOB suites CONFIGURE_DEPENDS e2e/*/test_*.py)
foreach(suite IN LISTS suites)
  get_filename_component(name ${suite} NAME_WE)
  string(REGEX REPLACE "^test_" "e2e." name ${name})
  file(STRINGS ${suite} runs_agents REGEX "^(from|import) real_agents")
  string(REGEX REPLACE ".*/e2e/([^/]+)/[^/]+$" "\\1" part ${suite})
  foreach(who user root)
    add_test(NAME ${name}.${who}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/e2e/launch.py --build ${PROJECT_BINARY_DIR} --as ${who} ${suite})
    set_tests_properties(${name}.${who} PROPERTIES LABELS "e2e;${who};${part}.${who}" SKIP_RETURN_CODE 77 TIMEOUT 900)
    if(runs_agents)
      # Two codex sandboxes remove each other's mount points in /tmp.
      set_tests_properties(${name}.${who} PROPERTIES RESOURCE_LOCK real_agents)
    endif()
  endforeach()
endforeach()

# Further targets (fuzzers, test-only builds) come from tests/**/*.cmake.
file(GLOB_RECURSE extras CONFIGURE_DEPENDS *.cmake)
foreach(extra IN LISTS extras)
  include(${extra})
endforeach()
