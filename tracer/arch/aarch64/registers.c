/* The rest of the tracer expects a task's registers to show a call's number, its arguments and its result
 * all at once, at any stop. Here the kernel shows less:
 *
 * - the number is in a register set of its own, and is gone by the time of a signal's stop;
 * - the result overwrites the first argument;
 * - a call that is to be restarted has been rewound before the signal's stop.
 *
 * Reading puts the whole picture together again, and writing takes it apart. */
#include "tracer/arch/registers.h"

#include <elf.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

enum {
    NUMBER_REGISTER = 8,
    INSTRUCTION_SIZE = 4
};

#define SYSCALL_INSTRUCTION UINT32_C(0xd4000001) /* svc #0 */

static int transfer(int request, pid_t tid, long set, void *bytes, size_t size)
{
    return (int)ptrace(request, tid, set, &(struct iovec){bytes, size});
}

static bool is_call_at(pid_t tid, uint64_t address)
{
    /* A whole word is read, and must not cross into the next page. */
    uint64_t word = (uint64_t)ptrace(PTRACE_PEEKTEXT, tid, address & ~UINT64_C(7), NULL);
    return (uint32_t)(address & INSTRUCTION_SIZE ? word >> 32 : word) == SYSCALL_INSTRUCTION;
}

/* The kernel shows its copy of the first argument only at a call's entry. It tells the kinds of stop apart by
 * their siginfo, which a tracer may set, so for a moment this stop is made to look like the filter's. */
static int read_first_arg(pid_t tid, uint64_t *out)
{
    siginfo_t real, feigned = {.si_signo = SIGTRAP, .si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8};
    struct __ptrace_syscall_info info = {0};
    if (ptrace(PTRACE_GETSIGINFO, tid, NULL, &real) < 0 || ptrace(PTRACE_SETSIGINFO, tid, NULL, &feigned) < 0)
        return -1;
    ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof info, &info);
    *out = info.seccomp.args[0];
    return (int)ptrace(PTRACE_SETSIGINFO, tid, NULL, &real);
}

/* At the stop for a signal or an interrupt, only the code around the task tells that it is in a call. A task
 * that is just about to make one looks as if it had been rewound, and treating it so does no harm. */
static void find_broken_off_call(pid_t tid, struct registers *out)
{
    out->rewound = is_call_at(tid, out->pc);
    if (out->rewound) {
        out->pc += INSTRUCTION_SIZE;
        out->result = -RESTART_SYS;
    }
    if (out->rewound || is_call_at(tid, out->pc - INSTRUCTION_SIZE))
        out->number = (int)out->named;
}

int registers_read(pid_t tid, struct registers *out)
{
    struct user_regs_struct raw;
    struct __ptrace_syscall_info info;
    int number = -1;
    if (transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, &raw, sizeof raw) < 0 ||
        transfer(PTRACE_GETREGSET, tid, NT_ARM_SYSTEM_CALL, &number, sizeof number) < 0 ||
        ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof info, &info) < 0)
        return -1;
    *out = (struct registers){.named = raw.regs[NUMBER_REGISTER],
                              .pc = raw.pc,
                              .sp = raw.sp,
                              .number = number,
                              .result = (long)raw.regs[0]};
    memcpy(out->args, raw.regs, sizeof out->args);
    if (info.op == PTRACE_SYSCALL_INFO_ENTRY || info.op == PTRACE_SYSCALL_INFO_SECCOMP)
        return 0;
    out->has_result = true;
    if (number < 0 && info.op == PTRACE_SYSCALL_INFO_NONE)
        find_broken_off_call(tid, out);
    return out->number < 0 || out->rewound ? 0 : read_first_arg(tid, &out->args[0]);
}

int registers_read_result(pid_t tid, long *result)
{
    return transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, result, sizeof *result);
}

int registers_write(pid_t tid, const struct registers *registers)
{
    /* At a call's entry and end the kernel shows a false x7, so the other registers are taken as they are
     * now. */
    struct user_regs_struct raw;
    int number = registers->number;
    if (registers->rewound)
        return 0;
    if (transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, &raw, sizeof raw) < 0)
        return -1;
    memcpy(raw.regs, registers->args, sizeof registers->args);
    if (registers->has_result)
        raw.regs[0] = (uint64_t)registers->result;
    raw.regs[NUMBER_REGISTER] = registers->named;
    raw.pc = registers->pc;
    /* The number comes first. With -1, a newer kernel does not take a result in x0 for a new argument. */
    transfer(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, &number, sizeof number);
    return transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS, &raw, sizeof raw);
}

int registers_number(const struct registers *registers)
{
    return registers->number;
}

void registers_get_args(const struct registers *registers, uint64_t args[SYSCALL_ARGS])
{
    memcpy(args, registers->args, sizeof registers->args);
}

long registers_result(const struct registers *registers)
{
    return registers->result;
}

void registers_set_call(struct registers *registers, int number, const uint64_t args[SYSCALL_ARGS])
{
    registers->number = number;
    memcpy(registers->args, args, sizeof registers->args);
}

void registers_set_result(struct registers *registers, long result)
{
    registers->result = result;
    registers->has_result = true;
}

void registers_skip_call(struct registers *registers, long result)
{
    registers->number = -1;
    registers->rewound = false;
    registers_set_result(registers, result);
}

void registers_repeat_call(struct registers *registers)
{
    registers->named = (uint64_t)registers->number;
    registers_skip_call(registers, (long)registers->args[0]);
    registers->pc -= INSTRUCTION_SIZE;
}

/* A handler's return puts back all that can be seen, but for the kernel's copy of the first argument. */
bool registers_back_from_handler(const struct registers *now, const struct registers *before)
{
    return now->pc == before->pc && now->sp == before->sp && !now->rewound && now->args[0] != before->args[0];
}

/* No call takes a shortcut; see MACHINE_HAS_SHORTCUTS. */

void registers_make_return_code(const struct registers *entry, int number, uint8_t code[RETURN_CODE_SIZE])
{
    (void)entry, (void)number, (void)code;
    abort();
}

void registers_return_through(struct registers *registers, uint64_t code)
{
    (void)registers, (void)code;
    abort();
}

enum return_progress registers_return_progress(const struct registers *registers, uint64_t code)
{
    (void)registers, (void)code;
    abort();
}
