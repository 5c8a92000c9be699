/* Keeps the end of a time span in the journal's header just ahead of the clock. A change whose ctime lies
 * beyond the span was made by someone else, and that still holds, to within the lease's length, when the
 * holder was killed and could not write its end. */
#pragma once

#include "policy/util/error.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

struct lease {
    int fd;
    size_t offset; /* of the span's `until_ns` in the file */
    int64_t length_ns, renewed_ns;
    bool running, ending;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t wake;
};

MUST_USE int lease_start(struct lease *lease, int fd, size_t offset, int64_t length_ns, struct error *err);

/* Renews it if that is due. For use before a change, in case the lease's own thread is being starved. */
void lease_renew(struct lease *lease);

/* Writes the exact end. Does nothing for a zeroed lease. */
void lease_end(struct lease *lease);

/* Returns a time that is no less than the ctime of any earlier change, and less than that of any later one.
 * This can take one tick of the kernel's clock. */
int64_t ctime_boundary(void);
