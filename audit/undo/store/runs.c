#include "audit/undo/store/runs.h"

#include "policy/util/alloc.h"

#include <inttypes.h>
#include <string.h>

static const struct segment *run_numbered(const struct undo_store *store, uint32_t number)
{
    for (size_t i = 0; i < store->segment_count && number; i++)
        if (store->segments[i].run == number)
            return &store->segments[i];
    return NULL;
}

bool run_stands(const struct undo_store *store, const struct segment *run)
{
    if (!run->run || run->head.undone.scope == SCOPE_RUNS)
        return false;
    for (const struct segment *later = run; later < store->segments + store->segment_count; later++) {
        struct selection undone = later->head.undone;
        if (undone.scope == SCOPE_RUNS && run->run >= undone.first && run->run <= undone.last &&
            later->outcome && !later->outcome->skipped)
            return false;
    }
    return true;
}

bool runs_find_redo(const struct undo_store *store, struct selection *out)
{
    for (size_t i = store->segment_count; i-- > 0;) {
        const struct segment *run = &store->segments[i], *before;
        if (!run_stands(store, run))
            continue;
        *out = (struct selection){SCOPE_RUNS, run->run, run->run};
        /* An `undo` that was killed and run again is one. */
        while ((before = run_numbered(store, out->first - 1)) && !before->outcome &&
               memcmp(&before->head.undone, &run->head.undone, sizeof run->head.undone) == 0)
            out->first--;
        return true;
    }
    return false;
}

struct selection selection_steps(const struct undo_store *store, struct selection selection)
{
    const struct segment *undo = selection.scope == SCOPE_RUNS ? run_numbered(store, selection.last) : NULL;
    return undo ? undo->head.undone : selection;
}

char *selection_describe(const struct undo_store *store, struct selection selection)
{
    struct selection steps = selection_steps(store, selection);
    if (steps.scope == SCOPE_SINCE)
        return xasprintf("everything since step %u", steps.first);
    if (steps.scope != SCOPE_STEPS)
        return xstrdup("the session");
    return steps.first == steps.last ? xasprintf("step %u", steps.first)
                                     : xasprintf("steps %u to %u", steps.first, steps.last);
}

char *run_describe(const struct undo_store *store, const struct segment *run)
{
    AUTO_FREE char *what = selection_describe(store, run->head.undone);
    const char *verb = run->head.undone.scope == SCOPE_RUNS ? "redo" : "undo";
    if (!run->outcome)
        return xasprintf("%s of %s: not finished", verb, what);
    return xasprintf("%s of %s: %" PRIu64 " path%s changed, %" PRIu64 " skipped", verb, what,
                     run->outcome->changed, run->outcome->changed == 1 ? "" : "s", run->outcome->skipped);
}

bool time_spans_hold(const struct time_span *spans, size_t count, int64_t stamp_ns)
{
    for (size_t i = 0; i < count; i++)
        if (stamp_ns > spans[i].from_ns && stamp_ns <= spans[i].until_ns)
            return true;
    return false;
}

/* The session's header has the latest runs, also those that were killed or found the disk full. */
bool runs_worked_at(const struct undo_store *store, int64_t stamp_ns)
{
    for (size_t i = 1; i < store->view_count; i++)
        if (time_spans_hold(((const struct journal_header *)store->views[i].bytes)->undo_runs, 1, stamp_ns))
            return true;
    return time_spans_hold(store->header->undo_runs, UNDO_RUNS_REMEMBERED, stamp_ns);
}
