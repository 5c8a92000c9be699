/* Where a task's working directory and descriptors lead.
 *
 * Most of the cost of reading /proc/PID/cwd is the way there. So the links that are read most often are kept
 * open. Only the link is kept, never its text: the kernel works that out afresh at each read. */
#pragma once

#include "policy/util/buf.h"

#include <stdint.h>
#include <sys/types.h>

enum {
    PLACES_MAX = 512
};

struct places {
    unsigned count; /* of the links that may be used */
    struct place_link {
        pid_t tid; /* 0: not in use */
        int dirfd;
        int link; /* -1 until it is asked for a second time */
    } links[PLACES_MAX];
};

/* Keeps at most a small part of the supervisor's `descriptors` for links. */
void places_init(struct places *places, uint64_t descriptors);

/* Replaces `out` with the kernel's name for the descriptor, or for the working directory with AT_FDCWD. */
MUST_USE int places_read(struct places *places, pid_t tid, int dirfd, struct buf *out);

void places_free(struct places *places);
