/* Tells the session's changes from later ones by their ctime, which no ordinary program can set. */
#include "audit/undo/restore/plan.h"

#include "audit/undo/store/runs.h"
#include "policy/util/alloc.h"

#include <string.h>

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
            (memcmp(header.magic, JOURNAL_MAGIC, sizeof header.magic) != 0 &&
             memcmp(header.magic, JOURNAL_MAGIC_1, sizeof header.magic) != 0))
            continue;
        for (size_t run = 0; run < header.undo_count && run < UNDO_RUNS_REMEMBERED; run++)
            *ARRAY_PUSH(plan->other_undo_runs, plan->other_undo_run_count) = header.undo_runs[run];
    }
}

static bool is_after(struct undo_plan *plan, int64_t end_ns, int64_t stamp_ns, const struct node *node)
{
    if (stamp_ns <= end_ns || runs_worked_at(plan->store, stamp_ns))
        return false;
    /* Undoing a later session gives back the old mtime, and with it the state in which this one ended. */
    if (time_is_after(node->mtime, end_ns))
        return true;
    if (!plan->other_undo_runs_read)
        read_other_undo_runs(plan);
    return !time_spans_hold(plan->other_undo_runs, plan->other_undo_run_count, stamp_ns);
}

bool plan_is_later(struct undo_plan *plan, int64_t stamp_ns, const struct node *node)
{
    return !plan->store->live && is_after(plan, plan->store->header->session.until_ns, stamp_ns, node);
}

bool plan_is_foreign(struct undo_plan *plan, const char *path, const struct node *node)
{
    const struct undo_store *store = plan->store;
    if (plan_is_later(plan, node->ctime_ns, node))
        return true;
    if (store->format == 1 || plan->touches.first >= store->segment_count)
        return false;
    int64_t until_ns = touches_of(&plan->touches, path, NULL, node).until_ns
                           ?: store->segments[plan->touches.first].head.from_ns;
    /* A package manager's store may give a file further names, which moves only its ctime. */
    return is_after(plan, until_ns, node->ctime_ns, node) &&
           (node->links == 1 || time_is_after(node->mtime, until_ns));
}

bool entry_is_later(struct undo_plan *plan, const struct entry *entry)
{
    return plan_takes_whole_session(plan) ? plan_is_later(plan, entry->now.ctime_ns, &entry->now)
                                          : plan_is_foreign(plan, entry->path, &entry->now);
}

const char *plan_later_words(const struct undo_plan *plan)
{
    return plan_takes_whole_session(plan) ? "since the session ended" : "from outside the session";
}

/* A different birth time is not enough, because overlayfs gives a new one to each file that the session
 * changes. The object must also have been born after the session ended. */
bool plan_is_heir(const struct undo_plan *plan, const struct node *node, const struct stored_file *file)
{
    return node->birth_ns != file->node.birth_ns && node->birth_ns > plan->store->header->session.until_ns;
}
