/* What the decoders of path calls share: reading a path, choosing its route, and pinning it. */
#pragma once

#include "tracer/task/task.h"

#include <limits.h>

/* Room for two paths and a small structure. */
enum {
    PATHS_ROOM = 2 * PATH_MAX + 512
};

enum empty_path {
    EMPTY_FAILS,
    EMPTY_IS_FD,   /* AT_EMPTY_PATH */
    NULL_IS_FD = 2 /* utimensat; combines with EMPTY_IS_FD */
};

/* Reads the operand at these positions, of which either may be 0. Returns STEP_RUN when it was read. */
MUST_USE enum step operand_read(struct task *task, struct operand *operand, uint8_t fd_arg, uint8_t path_arg,
                                unsigned empty);

/* Takes the tree lock and looks the operand up; `query` needs no dirfd or path. False: the task must wait. */
MUST_USE bool operand_lookup(struct task *task, struct operand *operand, struct lookup_query query);

/* Sees to it that the kernel will find what the lookup found: by its direct path where that spares
 * a freeze, or where `prefer_direct` says so. False: the task must wait. */
MUST_USE bool operand_secure(struct task *task, struct operand *operand, bool prefer_direct);

/* The path that the kernel gets. */
uint64_t operand_pin_path(struct task *task, struct operand *operand);

/* Pins the path and points the call's argument at it. */
void operand_pin(struct task *task, struct operand *operand);

/* The file request for an operation on the operand. */
struct request operand_request(const struct task *task, const struct operand *operand,
                               enum operation operation);

/* Records that the call cannot succeed, and answers it with `code`. A refusal still comes first. */
MUST_USE enum step operand_futile(struct task *task, struct request *request, int code);

/* Judges a file request. When `futile` is an errno value, the call is answered with it, unless a rule
 * redirects the path. After a redirect the operand holds the new path, *redirected is set, and the
 * decoder starts over from the lookup. */
MUST_USE enum step operand_judge(struct task *task, struct operand *operand, struct request *request,
                                 int futile, bool *redirected);

/* A `finish` function: a direct path that fails where the task's own might not is tried again as that. */
long operand_finish(struct task *task, long result);
