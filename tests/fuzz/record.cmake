# Fuzzers for masking, and for the spool entries that recovery reads. With CC=clang:
#   cmake --build build --target fuzz_record_spool && build/fuzz_record_spool -max_total_time=600
if(CMAKE_C_COMPILER_ID STREQUAL "Clang")
  file(GLOB record_sources ${PROJECT_SOURCE_DIR}/audit/mask/*.c ${PROJECT_SOURCE_DIR}/audit/record/store.c
       ${PROJECT_SOURCE_DIR}/audit/record/value.c)
  foreach(name record_mask record_spool)
    add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${CMAKE_CURRENT_LIST_DIR}/${name}.c ${record_sources})
    target_compile_options(fuzz_${name} PRIVATE -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer,address,undefined)
    target_link_libraries(fuzz_${name} PRIVATE audit)
  endforeach()
endif()
