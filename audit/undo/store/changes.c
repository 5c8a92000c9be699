#include "audit/undo/store/changes.h"

#include "audit/undo/store/runs.h"
#include "policy/util/alloc.h"
#include "policy/util/clock.h"

/* The changes of one step to one path, from one known state to the next. */
struct span {
    struct step_change change;
    struct span *earlier; /* of the same path */
    const struct segment *segment;
    struct node before, after;
    bool after_known;
    bool certain; /* the two states may look alike although it changed */
};

struct history {
    const struct name_record *name; /* the path's latest note, and its segment */
    const struct segment *noted_in;
    struct span *latest;
    /* For writing, when changes last paused: what it held then is not how its step left it. */
    bool still_open;
};

struct listing {
    const struct undo_store *store;
    struct map paths; /* path -> struct history */
    struct span **spans;
    size_t count;
    bool ended; /* the session's last RECORD_END are there, so a path without one was gone */
};

static struct history *history_of(struct listing *listing, const char *path)
{
    struct map_entry *entry = map_entry_str(&listing->paths, path);
    return entry->value = entry->value ?: xcalloc(1, sizeof(struct history));
}

/* Parallel steps that changed the path in one segment end in the same state. */
static void end_spans(struct span *span, const struct node *after)
{
    for (; span && !span->after_known; span = span->earlier) {
        span->after = *after;
        span->after_known = true;
    }
}

static void add_touch(struct listing *listing, const struct segment *segment, const struct record *record)
{
    const struct touch_record *touch = (const void *)record->body;
    struct history *history = history_of(listing, record_path(record));
    struct span *span = history->latest;
    bool noted = history->noted_in == segment;
    history->still_open = touch->actor == ACTOR_NONE;
    if (history->still_open)
        return;
    if (!span || span->change.step != touch->actor) {
        bool shared = span && span->segment == segment;
        if (shared)
            span->change.unattributed = true;
        span = *ARRAY_PUSH(listing->spans, listing->count) = xmalloc(sizeof *span);
        *span = (struct span){
            .change = {.step = touch->actor, .path = record_path(record), .unattributed = shared},
            .earlier = history->latest};
        if (noted)
            span->before = history->name->node;
        history->latest = span;
    }
    span->segment = segment;
    span->after_known = false;
    /* Within one tick of the clock, a change can leave the ctime as it was. */
    span->certain |=
        noted && (history->name->opaque || (S_ISREG(span->before.mode) && !span->change.unattributed &&
                                            span->before.ctime_ns > touch->time_ns - CLOCK_TICK_MAX_NS));
}

static void mark_undone(struct listing *listing, const struct segment *run, const char *path)
{
    struct selection undone = run->head.undone;
    for (struct span *span = history_of(listing, path)->latest; span; span = span->earlier)
        span->change.undone |= span->change.step >= undone.first &&
                               (undone.scope != SCOPE_STEPS || span->change.step <= undone.last);
}

static void read_segment(struct listing *listing, const struct segment *segment)
{
    bool stands = run_stands(listing->store, segment);
    struct record record;
    FOR_EACH_RECORD (record, segment) {
        if (record.type == RECORD_NAME) {
            struct history *history = history_of(listing, record_path(&record));
            history->name = (const void *)record.body;
            history->noted_in = segment;
            end_spans(history->latest, &history->name->node);
        } else if (record.type == RECORD_END && !segment->run) {
            const struct end_record *end = (const void *)record.body;
            struct history *history = history_of(listing, record_path(&record));
            listing->ended |= end->final;
            if (end->final || !history->still_open)
                end_spans(
                    history->latest,
                    &(struct node){.identity = end->identity, .mode = end->mode, .ctime_ns = end->ctime_ns});
        } else if (record.type == RECORD_TOUCH && stands) {
            mark_undone(listing, segment, record_path(&record));
        } else if (record.type == RECORD_TOUCH && !segment->run) {
            add_touch(listing, segment, &record);
        }
    }
}

/* False when nothing changed. */
static bool conclude(const struct listing *listing, struct span *span)
{
    const struct node *before = &span->before, *after = &span->after;
    if (!span->after_known && !listing->ended && node_read_path(span->change.path, &span->after) < 0)
        span->after = *before;
    span->change.kind = !before->mode ? STEP_CHANGE_ADDED
                        : after->mode ? STEP_CHANGE_MODIFIED
                                      : STEP_CHANGE_DELETED;
    span->change.directory = S_ISDIR(after->mode ?: before->mode);
    if (before->mode != after->mode || !before->mode)
        return before->mode != after->mode;
    return span->certain || !identity_equal(before->identity, after->identity) ||
           (!S_ISDIR(before->mode) && before->ctime_ns != after->ctime_ns);
}

int undo_list_changes(const char *session_dir, void (*tell)(void *context, const struct step_change *),
                      void *context, struct error *err)
{
    AUTO_UNDO_STORE struct undo_store *store = NULL;
    if (!session_dir)
        return 0;
    if (undo_store_open(session_dir, 0, &store, err) < 0)
        return err->code == ENOENT ? 0 : -1;
    struct listing listing = {.store = store};
    for (size_t i = 0; i < store->segment_count; i++)
        read_segment(&listing, &store->segments[i]);
    for (size_t i = 0; i < listing.count; i++) {
        if (listing.spans[i]->change.step != ACTOR_OPEN && conclude(&listing, listing.spans[i]))
            tell(context, &listing.spans[i]->change);
        free(listing.spans[i]);
    }
    free(listing.spans);
    map_free(&listing.paths, free);
    return 0;
}
