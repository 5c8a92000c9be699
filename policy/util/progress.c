#include "policy/util/progress.h"

#include "policy/util/clock.h"

#define CALLS_PER_CHECK 4096
#define FIRST_DELAY_NS (400 * NS_PER_MS)
#define INTERVAL_NS (100 * NS_PER_MS)

void progress_update(struct progress *progress, uint64_t done)
{
    if (progress->calls++ % CALLS_PER_CHECK)
        return;
    int64_t now = clock_steady_ns();
    if (!progress->next_ns)
        progress->next_ns = isatty(STDERR_FILENO) ? now + FIRST_DELAY_NS : INT64_MAX;
    if (now < progress->next_ns)
        return;
    progress->next_ns = now + INTERVAL_NS;
    progress->shown = true;
    double share = done < progress->total ? (double)done / (double)progress->total : 1;
    fprintf(stderr, "\r%s: %.0f%%\033[K", progress->label, 100 * share);
}

void progress_end(struct progress *progress)
{
    if (progress->shown)
        fputs("\r\033[K", stderr);
    progress->shown = false;
}
