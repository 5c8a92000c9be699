/* What the rest of the tracer needs to know about aarch64. See ../registers.h for what a port consists of. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MACHINE_CALLS "tracer/arch/aarch64/calls.inc"

/* Not the kernel's layout: see registers.c. */
struct registers {
    uint64_t args[6];
    uint64_t named;  /* x8, from which the call's instruction takes its number */
    uint64_t pc, sp; /* in a call, `pc` is just after that instruction */
    int number;      /* or -1 */
    long result;
    bool has_result; /* x0 holds `result`, and not the first argument */
    bool rewound;    /* the kernel has already moved the task back to the instruction */
};

enum {
    /* The kernel's O_LARGEFILE. The C library defines that name as 0. */
    MACHINE_O_LARGEFILE = 0400000,

    /* A way back would need a register to jump through, and a call here leaves none free. */
    MACHINE_HAS_SHORTCUTS = false,
    RETURN_CODE_SIZE = 8,

    /* x0 is both a call's first argument and its result, so the kernel keeps a copy of the argument, for the
     * filter and for a restart. A tracer cannot set that copy, and only newer kernels let it follow x0. */
    MACHINE_HIDES_FIRST_ARG = true,

    /* A call that the supervisor has ended looks the same as one that a signal has just broken off. */
    MACHINE_MARKS_CALL_END = false,
};

/* Every register is reached through PTRACE_GETREGSET. */
#define MACHINE_PTRACE_REQUESTS

#define MACHINE_RUNS_AS_32_BIT(header) ((header).e_machine == EM_ARM)

/* Where the pinned area lies. It must fit a kernel with 39-bit addresses. Go and other programs with a fixed
 * address lie far below it, and the sanitizers count this stretch as the program's own memory. */
#define AREA_START UINT64_C(0x100000000)

/* The top byte of an address is a tag, which the kernel ignores. */
#define ADDRESS_MASK ((UINT64_C(1) << 56) - 1)
