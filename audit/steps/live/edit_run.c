#include "audit/steps/live/edit_run.h"

#include "policy/util/alloc.h"
#include "policy/util/clock.h"

#include <sys/stat.h>

/* A model takes longer than this to answer. */
#define PAUSE_NS NS_PER_SECOND

/* The parts of one edit stay together through a stall of this length. */
#define STALL_NS (10 * NS_PER_SECOND)

/* The size alone would miss a database's log, which is written round and round. */
static int64_t mark_of(const char *path)
{
    struct stat status;
    if (!path || stat(path, &status) < 0)
        return 0;
    return status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec + status.st_size;
}

/* One edit is often several calls: make the directory, write a temporary file, set its mode, rename it. */
static bool completes_edit(const struct edit_run *run, const struct request *request)
{
    if (run->last_operation == OP_MKDIR)
        return true;
    bool finishes = request->operation == OP_RENAME || request->operation == OP_LINK ||
                    request->operation == OP_CHMOD || request->operation == OP_CHOWN ||
                    request->operation == OP_RMDIR;
    return finishes && map_get_str(&run->made, request->target);
}

bool edit_run_continues(const struct edit_run *run, const struct event *event)
{
    int64_t pause = event->time_ns - run->last_ns;
    if (completes_edit(run, &event->request))
        return pause < STALL_NS;
    return pause < PAUSE_NS && mark_of(run->transcript) == run->transcript_mark;
}

void edit_run_add(struct edit_run *run, const struct event *event)
{
    const struct request *request = &event->request;
    run->last_ns = event->time_ns;
    run->last_operation = request->operation;
    run->transcript_mark = mark_of(run->transcript);
    free(TAKE(run->last_opened));
    if (request->operation == OP_CREATE || request->operation == OP_WRITE)
        run->last_opened = xstrdup(request->target);
    if (request->operation == OP_CREATE || request->operation == OP_MKDIR)
        map_entry_str(&run->made, request->target)->value = run;
}

bool edit_run_feeds(const struct edit_run *run, int pid)
{
    struct stat file, output;
    if (!run->last_opened || stat(run->last_opened, &file) < 0)
        return false;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        AUTO_FREE char *link = xasprintf("/proc/%d/fd/%d", pid, fd);
        if (stat(link, &output) == 0 && output.st_dev == file.st_dev && output.st_ino == file.st_ino)
            return true;
    }
    return false;
}

void edit_run_reset(struct edit_run *run)
{
    free(run->last_opened);
    map_free(&run->made, NULL);
    *run = (struct edit_run){.transcript = run->transcript};
}
