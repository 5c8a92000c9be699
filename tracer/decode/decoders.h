/* The decoders, one for each class of the syscall table. Each reads the call at whose entry the task
 * stands, judges it and pins its arguments. It may run many times for one call. */
#pragma once

#include "tracer/task/task.h"

enum step decode_open(struct task *task);
enum step decode_list(struct task *task);
enum step decode_change(struct task *task);
enum step decode_move(struct task *task);
enum step decode_exec(struct task *task);
enum step decode_socket(struct task *task);
enum step decode_address(struct task *task);
enum step decode_listen(struct task *task);
enum step decode_signal(struct task *task);
enum step decode_clone(struct task *task);
enum step decode_sandbox(struct task *task);
enum step decode_memory(struct task *task);
enum step decode_control(struct task *task);

/* Judges making `owner` (a process, or a negated group) the recipient of a descriptor's signals. */
enum step judge_signal_owner(struct task *task, pid_t owner);

/* At the exec stop: takes the second look, and kills the task if it runs something that is denied. */
void exec_complete(struct task *task);
void exec_plan_free(struct exec_plan *plan);
