/* Chooses the sessions that `prune` removes. A live session is never chosen. */
#pragma once

#include "audit/sessions/sessions.h"

struct prune_limits {
    int64_t now_ns;
    int64_t older_than_ms; /* since a session's end; -1: no limit */
    uint64_t max_bytes;    /* of all sessions together; UINT64_MAX: no limit */
};

enum prune_reason {
    PRUNE_KEEP,
    PRUNE_RETENTION, /* past the retention_days of its own policy */
    PRUNE_AGE,
    PRUNE_SIZE,
};

struct prune_verdict {
    enum prune_reason reason;
    uint64_t bytes; /* of its directory */
};

/* Returns one verdict for each session of the list. The caller frees them. */
MUST_USE struct prune_verdict *prune_choose(const struct session_list *list,
                                            const struct prune_limits *limits);
