/* One call's room in the pinned area, and having the area mapped in the first place.
 *
 * A call reserves a slot, gathers its pinned arguments with room_pin(), and writes them all at once. */
#pragma once

#include "tracer/task/task.h"

/* Whether the task has to map the area before its call can go on. */
bool room_needs_mapping(const struct task *task);

/* Turns the call in `registers` into the mmap of the area. One of the next two functions must follow. */
void room_start_mapping(struct task *task, struct registers *registers);
void room_finish_mapping(struct task *task, long result);
void room_abandon_mapping(struct task *task);

/* Reserves `size` bytes, and enough for padding and a shortcut's way back. False: the call must wait. */
MUST_USE bool room_reserve(struct task *task, size_t size);
void room_release(struct task *task);

/* The task is parked for room, and no longer is. */
void room_await(struct task *task);
void room_stop_awaiting(struct task *task);

/* Makes a new attempt at each call that is parked for room. */
void room_retry_waiting(struct tracer *tracer);

/* Adds bytes to the reserved room, and returns the address at which the kernel will find them. */
uint64_t room_pin(struct task *task, const void *bytes, size_t length);

/* Writes what was pinned into the task's memory. */
MUST_USE bool room_write(struct task *task);
