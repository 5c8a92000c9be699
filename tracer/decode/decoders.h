/* The decoders, one for each class of the syscall table. Each reads the call at whose entry the task stands,
 * and fills in the empty plan task->call.plan. It may run many times for one call; see call/plan.h. */
#pragma once

#include "tracer/task/task.h"

/* Runs the decoder of the call's class. */
void decode(struct task *task);

/* Whether the call is likely to need the pinned area. Mapping that first saves decoding the call twice. */
bool decode_usually_pins(const struct task *task);

/* Closes the descriptors that decoding opened, and frees all that it read. */
void decode_close(struct call *call);
void decode_free(struct call *call);

void decode_open(struct task *task);
void decode_list(struct task *task);
void decode_change(struct task *task);
void decode_move(struct task *task);
void decode_exec(struct task *task);
void decode_socket(struct task *task);
void decode_address(struct task *task);
void decode_listen(struct task *task);
void decode_signal(struct task *task);
void decode_clone(struct task *task);
void decode_sandbox(struct task *task);
void decode_memory(struct task *task);
void decode_reap(struct task *task);
void decode_control(struct task *task);
void decode_ptrace(struct task *task);
void decode_memory_copy(struct task *task);

/* The call makes `owner` (a process, or a negated group) the recipient of a descriptor's signals. */
void decode_signal_owner(struct task *task, pid_t owner);

/* At the exec stop: takes the second look, and kills the task if it runs something that is denied. */
void exec_complete(struct task *task);
void exec_intent_free(struct exec_intent *intent);
