/* What the decoders of path calls share. An operand is read, looked up, and added to the plan as a request.
 * The decoder then says that the verdict relies on it, and its `prepare` pins it. */
#pragma once

#include "tracer/task/task.h"

#include <limits.h>

enum empty_path {
    EMPTY_FAILS,
    EMPTY_IS_FD,   /* AT_EMPTY_PATH */
    NULL_IS_FD = 2 /* utimensat; combines with EMPTY_IS_FD */
};

/* Reads the operand at these positions of the syscall table, of which either may be 0. Returns 0, or an errno
 * value for plan_unreadable(). */
MUST_USE int operand_read(struct task *task, struct operand *operand, uint8_t fd_arg, uint8_t path_arg,
                          unsigned empty);

/* Fills operand->lookup. `query` needs no dirfd or path. */
void operand_look_up(struct task *task, struct operand *operand, struct lookup_query query);

/* The file request for an operation on the operand. */
struct request operand_request(const struct task *task, const struct operand *operand,
                               enum operation operation);

/* Adds a file request to the plan. When `futile` is an errno value, the call is answered with it, unless a
 * rule redirects the path. Returns true after a redirect: the operand then holds the new path, and the
 * decoder must start again from the lookup. */
MUST_USE bool operand_add(struct task *task, struct operand *operand, const struct request *request,
                          int futile);

/* Adds the premises of the call's first `count` operands, and room to pin them. Offers BY_RESOLVED_NAME if
 * the operands that need it have a direct path. */
void operands_rely(struct task *task, size_t count);

/* Whether the kernel would find the same object by lookup.direct as by the operand's own path. */
bool operand_has_direct(const struct task *task, const struct operand *operand);

/* Whether the call's route gives the kernel that direct path. */
bool operand_goes_direct(const struct task *task, const struct operand *operand);

/* Pins the path that the kernel gets, and returns its address. */
uint64_t operand_pin_path(struct task *task, struct operand *operand);

/* Does that, and points the call's argument at it. */
void operand_pin(struct task *task, struct operand *operand);
