#include "tracer/registers.h"

#include <stddef.h>
#include <sys/ptrace.h>

#if !defined(__x86_64__)
#error "agenttrace supports x86-64 only"
#endif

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

void registers_write(pid_t tid, const struct registers *registers)
{
    ptrace(PTRACE_SETREGS, tid, NULL, &registers->raw);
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
