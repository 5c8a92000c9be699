# Fuzzers for the gate's parsers. With CC=clang:
#   cmake --build build --target fuzz_gate_http
#   build/fuzz_gate_http -max_total_time=600 -dict=tests/fuzz/gate.dict
if(CMAKE_C_COMPILER_ID STREQUAL "Clang")
  file(GLOB parsers ${PROJECT_SOURCE_DIR}/tracer/gate/proto/*.c ${PROJECT_SOURCE_DIR}/tracer/gate/upstream.c)
  foreach(name gate_destination gate_handshake gate_http)
    add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${CMAKE_CURRENT_LIST_DIR}/${name}.c ${parsers}
                   ${PROJECT_SOURCE_DIR}/policy/util/address.c)
    target_compile_options(fuzz_${name} PRIVATE -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer,address,undefined)
    target_link_libraries(fuzz_${name} PRIVATE policy)
  endforeach()
endif()
