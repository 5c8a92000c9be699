# Each tests/fuzz/PART[_NAME].c is a libFuzzer program, fuzz_PART[_NAME], and uses PART.dict if there is one.
# `./dev fuzz [SECONDS]` builds them with clang and runs each. What they find out stays in build-sanitize/corpus.
option(AGENTTRACE_FUZZ "Build the fuzzers; needs clang and AGENTTRACE_SANITIZE" OFF)
if(AGENTTRACE_FUZZ)
  foreach(library policy audit tracer)
    target_compile_options(${library} PRIVATE -fsanitize=fuzzer-no-link)
  endforeach()
  set(policy_seeds ${PROJECT_SOURCE_DIR}/policy/data ${PROJECT_SOURCE_DIR}/tests/policy/samples)
  add_custom_target(fuzzers)
  file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
  foreach(source IN LISTS sources)
    get_filename_component(name ${source} NAME_WE)
    string(REGEX REPLACE "_.*" "" part ${name})
    add_executable(fuzz_${name} ${source})
    target_compile_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    target_link_libraries(fuzz_${name} PRIVATE audit tracer)
    add_dependencies(fuzzers fuzz_${name})

    file(GLOB dictionary ${CMAKE_CURRENT_LIST_DIR}/${part}.dict)
    list(TRANSFORM dictionary PREPEND -dict=)
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/corpus/${name})
    add_test(NAME fuzz.${name}
             COMMAND sh -c [[exec "$0" -max_total_time="${FUZZ_SECONDS:-3}" "$@"]] $<TARGET_FILE:fuzz_${name}>
                     -timeout=60 ${dictionary} corpus/${name} ${${part}_seeds}
             WORKING_DIRECTORY ${PROJECT_BINARY_DIR})
    set_tests_properties(fuzz.${name} PROPERTIES LABELS fuzz)
  endforeach()
endif()
