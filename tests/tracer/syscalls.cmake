# Lists every call that the installed kernel headers know, for test_syscalls.c.
file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/unistd_probe.c CONTENT "#include <asm/unistd.h>\n")
execute_process(COMMAND ${CMAKE_C_COMPILER} -E -dM ${CMAKE_CURRENT_BINARY_DIR}/unistd_probe.c
                OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "__NR_[a-z0-9_]+ [0-9]+" calls "${macros}")
list(TRANSFORM calls REPLACE "__NR_([a-z0-9_]+) ([0-9]+)" "{\"\\1\", \\2},")
list(JOIN calls "\n" calls)
file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/generated/kernel_calls.inc CONTENT "${calls}\n")
target_include_directories(unit.tracer.syscalls PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
