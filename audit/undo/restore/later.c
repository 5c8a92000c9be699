/* Tells the session's changes from later ones by their ctime, which no ordinary program can set. */
#include "audit/undo/restore/plan.h"

#include "policy/util/alloc.h"
#include "policy/util/clock.h"

#include <string.h>

static bool is_within(int64_t stamp_ns, const struct time_span *spans, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (stamp_ns > spans[i].from_ns && stamp_ns <= spans[i].until_ns)
            return true;
    return false;
}

static void read_other_undo_runs(struct undo_plan *plan)
{
    AUTO_STRV struct strv sessions = {0};
    plan->other_undo_runs_read = true;
    if (node_list((struct place){plan->store->folder, "../.."}, &sessions) < 0)
        return;
    for (size_t i = 0; i < sessions.count; i++) {
        AUTO_FREE char *path = xasprintf("../../%s/" UNDO_FOLDER "/journal", sessions.items[i]);
        AUTO_CLOSE int fd = openat(plan->store->folder, path, O_RDONLY | O_CLOEXEC);
        struct journal_header header;
        if (fd < 0 || read(fd, &header, sizeof header) != sizeof header ||
            memcmp(header.magic, JOURNAL_MAGIC, sizeof header.magic) != 0)
            continue;
        for (size_t run = 0; run < header.undo_count && run < UNDO_RUNS_REMEMBERED; run++)
            *ARRAY_PUSH(plan->other_undo_runs, plan->other_undo_run_count) = header.undo_runs[run];
    }
}

bool plan_is_later(struct undo_plan *plan, int64_t stamp_ns, const struct node *node)
{
    const struct journal_header *header = plan->store->header;
    int64_t end_ns = header->session.until_ns;
    if (plan->store->live || stamp_ns <= end_ns ||
        is_within(stamp_ns, header->undo_runs, UNDO_RUNS_REMEMBERED))
        return false;
    /* Undoing a later session gives back the old mtime, and with it the state in which this one ended. */
    const struct timespec end = {end_ns / NS_PER_SECOND, end_ns % NS_PER_SECOND};
    if (node->mtime.tv_sec > end.tv_sec ||
        (node->mtime.tv_sec == end.tv_sec && node->mtime.tv_nsec > end.tv_nsec))
        return true;
    if (!plan->other_undo_runs_read)
        read_other_undo_runs(plan);
    return !is_within(stamp_ns, plan->other_undo_runs, plan->other_undo_run_count);
}

/* Another birth time alone proves nothing: overlayfs gives one to each file that the session changes. */
bool plan_is_heir(const struct undo_plan *plan, const struct node *node, const struct stored_file *file)
{
    return node->birth_ns != file->node.birth_ns && node->birth_ns > plan->store->header->session.until_ns;
}
