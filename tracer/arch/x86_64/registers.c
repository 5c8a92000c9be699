#include "tracer/arch/registers.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <sys/ptrace.h>

enum {
    SYSCALL_INSTRUCTION_SIZE = 2
};

int registers_read(pid_t tid, struct registers *out)
{
    return (int)ptrace(PTRACE_GETREGS, tid, NULL, &out->raw);
}

int registers_read_result(pid_t tid, long *result)
{
    errno = 0;
    *result = ptrace(PTRACE_PEEKUSER, tid, offsetof(struct user, regs.rax), NULL);
    return errno ? -1 : 0;
}

int registers_write(pid_t tid, const struct registers *registers)
{
    return (int)ptrace(PTRACE_SETREGS, tid, NULL, &registers->raw);
}

int registers_number(const struct registers *registers)
{
    return (int)registers->raw.orig_rax;
}

void registers_get_args(const struct registers *registers, uint64_t args[SYSCALL_ARGS])
{
    args[0] = registers->raw.rdi;
    args[1] = registers->raw.rsi;
    args[2] = registers->raw.rdx;
    args[3] = registers->raw.r10;
    args[4] = registers->raw.r8;
    args[5] = registers->raw.r9;
}

long registers_result(const struct registers *registers)
{
    return (long)registers->raw.rax;
}

void registers_set_call(struct registers *registers, int number, const uint64_t args[SYSCALL_ARGS])
{
    registers->raw.orig_rax = (uint64_t)number;
    registers->raw.rdi = args[0];
    registers->raw.rsi = args[1];
    registers->raw.rdx = args[2];
    registers->raw.r10 = args[3];
    registers->raw.r8 = args[4];
    registers->raw.r9 = args[5];
}

void registers_set_result(struct registers *registers, long result)
{
    registers->raw.rax = (uint64_t)result;
}

void registers_skip_call(struct registers *registers, long result)
{
    registers->raw.orig_rax = UINT64_MAX;
    registers->raw.rax = (uint64_t)result;
}

void registers_repeat_call(struct registers *registers)
{
    registers_skip_call(registers, registers_number(registers));
    registers->raw.rip -= SYSCALL_INSTRUCTION_SIZE;
}

/* The kernel marks such a task as outside any call. */
bool registers_back_from_handler(const struct registers *now, const struct registers *before)
{
    (void)now, (void)before;
    return false;
}

/* It changes no flag, and no register but those that a system call clobbers. */
// clang-format off
static const uint8_t return_code[RETURN_CODE_SIZE] = {
    0x0f, 0x05,                          /*          syscall     (where a restart lands) */
    0x48, 0x89, 0xc1,                    /* entry:   mov rcx, rax */
    0x48, 0x0f, 0xc9,                    /*          bswap rcx */
    0x0f, 0xb6, 0xc9,                    /*          movzx ecx, cl */
    0xe3, 0x07,                          /*          jrcxz success */
    0xb8, 0, 0, 0, 0,                    /* failure: mov eax, ...  (the same call again, which stops) */
    0x0f, 0x05,                          /*          syscall */
    0x48, 0xbf, 0, 0, 0, 0, 0, 0, 0, 0,  /* success: mov rdi, ... */
    0x48, 0xbe, 0, 0, 0, 0, 0, 0, 0, 0,  /*          mov rsi, ... */
    0x48, 0xba, 0, 0, 0, 0, 0, 0, 0, 0,  /*          mov rdx, ... */
    0x49, 0xba, 0, 0, 0, 0, 0, 0, 0, 0,  /*          mov r10, ... */
    0x49, 0xb8, 0, 0, 0, 0, 0, 0, 0, 0,  /*          mov r8, ... */
    0x49, 0xb9, 0, 0, 0, 0, 0, 0, 0, 0,  /*          mov r9, ... */
    0x48, 0xb9, 0, 0, 0, 0, 0, 0, 0, 0,  /*          mov rcx, ... */
    0xff, 0xe1,                          /*          jmp rcx */
};
// clang-format on

enum {
    CODE_ENTRY = 2,
    CODE_FAILURE = 13,
    CODE_SUCCESS = 20,
    MOVE_SIZE = 10,
    OPCODE_SIZE = 2
};

void registers_make_return_code(const struct registers *entry, int number, uint8_t code[RETURN_CODE_SIZE])
{
    const uint64_t values[] = {entry->raw.rdi, entry->raw.rsi, entry->raw.rdx, entry->raw.r10,
                               entry->raw.r8,  entry->raw.r9,  entry->raw.rip};
    memcpy(code, return_code, sizeof return_code);
    memcpy(code + CODE_FAILURE + 1, &number, sizeof number);
    for (size_t i = 0; i < COUNT_OF(values); i++)
        memcpy(code + CODE_SUCCESS + i * MOVE_SIZE + OPCODE_SIZE, &values[i], sizeof values[i]);
}

void registers_return_through(struct registers *registers, uint64_t code)
{
    /* With rcx equal to rip the kernel keeps its quick way out. */
    registers->raw.rip = registers->raw.rcx = code + CODE_ENTRY;
}

enum return_progress registers_return_progress(const struct registers *registers, uint64_t code)
{
    uint64_t offset = registers->raw.rip - code;
    if (offset >= RETURN_CODE_SIZE)
        return RETURN_DONE;
    bool failing = offset < CODE_ENTRY || (offset >= CODE_FAILURE && offset < CODE_SUCCESS);
    return failing || registers_result(registers) < 0 ? RETURN_FAILED : RETURN_SUCCEEDED;
}
