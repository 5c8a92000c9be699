/* Mounts whose server can stop answering: FUSE, NFS and the like.
 *
 * A lookup that hangs on one would hang the loop, and with it every task. So a lookup that is about to enter
 * such a mount turns back. A scout then tries the same path on a thread of its own, and the call is parked
 * until the scout is back. The mounts on the way to the supervisor's working directory do not count: if they
 * hang, the whole session is concerned, and scouting would slow down each of its calls. */
#pragma once

#include "tracer/loop/errand.h"
#include "tracer/path/mounts.h"

struct remote_mounts {
    struct mounts table; /* only the remote ones */
    int64_t read_ns;

    /* While this is set, lookups turn back. The first to do so leaves a scout here, if there is none. */
    struct errand **scout;
    bool turned_back;
};

/* Whether a lookup of this absolute path, which has no symlink in it, must turn back. */
bool remote_bars_path(struct remote_mounts *remote, const char *path);

/* The same for a lookup of `rest` that has reached the directory `dirfd`, on `device`. */
bool remote_bars_step(struct remote_mounts *remote, dev_t device, int dirfd, const char *rest);

/* Makes lookups turn back until remote_end_watch(), which tells whether one did. */
void remote_begin_watch(struct remote_mounts *remote, struct errand **scout);
bool remote_end_watch(struct remote_mounts *remote);
