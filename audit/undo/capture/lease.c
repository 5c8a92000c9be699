#include "audit/undo/capture/lease.h"

#include "audit/undo/store/journal.h"
#include "policy/util/clock.h"
#include "policy/util/thread.h"

#define RENEWALS_PER_LENGTH 5

static void write_end(const struct lease *lease, int64_t until_ns)
{
    /* If this fails, the span ends too early: `undo` then skips more, and loses nothing. */
    journal_patch(lease->fd, lease->offset, &until_ns, sizeof until_ns);
}

static void renew_if_due(struct lease *lease)
{
    int64_t now = clock_wall_ns();
    if (llabs(now - lease->renewed_ns) < lease->length_ns / RENEWALS_PER_LENGTH)
        return;
    lease->renewed_ns = now;
    write_end(lease, now + lease->length_ns);
}

static void *keep_renewing(void *argument)
{
    struct lease *lease = argument;
    pthread_mutex_lock(&lease->lock);
    while (!lease->ending) {
        renew_if_due(lease);
        int64_t due = lease->renewed_ns + lease->length_ns / RENEWALS_PER_LENGTH;
        struct timespec deadline = {due / NS_PER_SECOND, due % NS_PER_SECOND};
        pthread_cond_timedwait(&lease->wake, &lease->lock, &deadline);
    }
    pthread_mutex_unlock(&lease->lock);
    return NULL;
}

int lease_start(struct lease *lease, int fd, size_t offset, int64_t length_ns, struct error *err)
{
    *lease = (struct lease){.fd = fd,
                            .offset = offset,
                            .length_ns = length_ns,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .wake = PTHREAD_COND_INITIALIZER};
    renew_if_due(lease);
    if (thread_start(&lease->thread, keep_renewing, lease, err) < 0)
        return -1;
    lease->running = true;
    return 0;
}

void lease_renew(struct lease *lease)
{
    pthread_mutex_lock(&lease->lock);
    renew_if_due(lease);
    pthread_mutex_unlock(&lease->lock);
}

void lease_end(struct lease *lease)
{
    if (!lease->running)
        return;
    pthread_mutex_lock(&lease->lock);
    lease->ending = true;
    pthread_cond_signal(&lease->wake);
    pthread_mutex_unlock(&lease->lock);
    pthread_join(lease->thread, NULL);
    lease->running = false;
    write_end(lease, ctime_boundary());
}

int64_t ctime_boundary(void)
{
    /* Files are stamped with the coarse clock or something later, and that clock lags by up to a tick. */
    int64_t now = clock_wall_ns();
    const struct timespec pause = {.tv_nsec = NS_PER_MS / 4};
    for (int i = 0; i < 100 && clock_read_ns(CLOCK_REALTIME_COARSE) <= now; i++)
        nanosleep(&pause, NULL);
    return now;
}
