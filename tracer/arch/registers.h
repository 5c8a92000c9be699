/* A stopped task's registers.
 *
 * Only the folder of the architecture knows their names. A port adds such a folder, named as `uname -m`
 * prints it, with three files: registers.c implements this header, machine.h holds the constants, and
 * calls.inc has the rows of the syscall table that other architectures lack. */
#pragma once

#include "policy/util/cleanup.h"
#include "tracer/arch/selected.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    SYSCALL_ARGS = 6
};

/* Results that only a tracer sees: the kernel turns them into a restart or into EINTR. */
enum {
    RESTART_SYS = 512,
    RESTART_ALWAYS = 513,
    RESTART_NO_HANDLER = 514,
    RESTART_BLOCK = 516
};

/* These three fail only when the task was killed meanwhile. */
MUST_USE int registers_read(pid_t tid, struct registers *out);
MUST_USE int registers_read_result(pid_t tid, long *result);
int registers_write(pid_t tid, const struct registers *registers);

/* The call being made, or -1 outside one. */
int registers_number(const struct registers *registers);
void registers_get_args(const struct registers *registers, uint64_t args[SYSCALL_ARGS]);
long registers_result(const struct registers *registers);

void registers_set_call(struct registers *registers, int number, const uint64_t args[SYSCALL_ARGS]);
void registers_set_result(struct registers *registers, long result);

/* At the entry stop: the call does not run, and returns `result`. */
void registers_skip_call(struct registers *registers, long result);

/* From a call's entry registers: the task makes the same call again when it is resumed. */
void registers_repeat_call(struct registers *registers);

/* Whether the task only looks as if a call had just ended, because a signal's handler has returned to where
 * it was `before`. */
bool registers_back_from_handler(const struct registers *now, const struct registers *before);

/* The way back from a call that takes a shortcut; see shortcut.h. */
enum return_progress {
    RETURN_DONE,
    RETURN_SUCCEEDED,
    RETURN_FAILED
};

/* Code that restores the arguments of `entry` and goes on from there. After a failure it first
 * makes the call `number` again, in order to stop. */
void registers_make_return_code(const struct registers *entry, int number, uint8_t code[RETURN_CODE_SIZE]);
void registers_return_through(struct registers *registers, uint64_t code);
enum return_progress registers_return_progress(const struct registers *registers, uint64_t code);
