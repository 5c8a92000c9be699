# A fuzzer for the policy loader, the importers and the glob compiler. With CC=clang:
#   cmake --build build --target fuzz_policy && mkdir -p build/corpus
#   build/fuzz_policy -max_total_time=600 -dict=tests/fuzz/policy.dict build/corpus policy/data tests/policy/samples
if(CMAKE_C_COMPILER_ID STREQUAL "Clang")
  add_executable(fuzz_policy EXCLUDE_FROM_ALL ${CMAKE_CURRENT_LIST_DIR}/policy.c ${policy_sources}
                 ${PROJECT_BINARY_DIR}/resources.c)
  target_compile_options(fuzz_policy PRIVATE -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
  target_link_options(fuzz_policy PRIVATE -fsanitize=fuzzer,address,undefined)
  target_link_libraries(fuzz_policy PRIVATE PkgConfig::POLICY_LIBS Threads::Threads)
endif()
