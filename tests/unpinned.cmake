# A supervisor that judges calls but does not pin them. The race tests use it to show that their races
# can be won. It is never installed.
add_executable(unpinned ${PROJECT_SOURCE_DIR}/cli/main.c ${tracer_sources} $<TARGET_OBJECTS:cli>)
target_compile_definitions(unpinned PRIVATE AGENTTRACE_TEST_UNPINNED)
target_link_libraries(unpinned PRIVATE audit filters PkgConfig::TRACER_LIBS rt)
add_dependencies(test_programs unpinned)
set_target_properties(unpinned PROPERTIES OUTPUT_NAME agenttrace-unpinned
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/programs)
