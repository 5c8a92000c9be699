/* What the rest of the tracer needs to know about x86-64. See ../registers.h for what a port consists of. */
#pragma once

#include <stdbool.h>
#include <sys/user.h>

#define MACHINE_CALLS "tracer/arch/x86_64/calls.inc"

struct registers {
    struct user_regs_struct raw;
};

enum {
    /* The kernel's O_LARGEFILE. The C library defines that name as 0. */
    MACHINE_O_LARGEFILE = 0100000,

    MACHINE_HAS_SHORTCUTS = true,
    RETURN_CODE_SIZE = 92, /* of a shortcut's way back; see registers_make_return_code() */

    /* Whether the kernel has a copy of a call's first argument that a tracer cannot set. */
    MACHINE_HIDES_FIRST_ARG = false,

    /* Whether registers_number() gives -1 after registers_skip_call(), until the task's next call. */
    MACHINE_MARKS_CALL_END = true,
};

/* The ptrace requests that only this processor has, as rows of the table in tracer/debug/requests.c. */
#define MACHINE_PTRACE_REQUESTS                                          \
    {PTRACE_GETREGS, DATA_OUT, sizeof(struct user_regs_struct)},         \
        {PTRACE_SETREGS, DATA_IN, sizeof(struct user_regs_struct)},      \
        {PTRACE_GETFPREGS, DATA_OUT, sizeof(struct user_fpregs_struct)}, \
        {PTRACE_SETFPREGS, DATA_IN, sizeof(struct user_fpregs_struct)},

/* Whether the kernel would run a program with this ELF header as a 32-bit one: i386, i486 or x32. */
#define MACHINE_RUNS_AS_32_BIT(header)                                     \
    ((header).e_machine == EM_386 || (header).e_machine == 6 /* i486 */ || \
     ((header).e_machine == EM_X86_64 && (header).e_ident[EI_CLASS] == ELFCLASS32))

/* Where the pinned area lies: just below the lowest place for position-independent programs. Nothing usual is
 * there. Other programs, Go's heap, valgrind and Wine use far lower addresses, as vm.mmap_min_addr does, and
 * the sanitizers count this stretch as the program's own memory. */
#define AREA_START UINT64_C(0x555100000000)

/* The kernel ignores the bits above these in an address, if the program asks it to. */
#define ADDRESS_MASK ((UINT64_C(1) << 57) - 1)
