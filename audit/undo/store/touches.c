#include "audit/undo/store/touches.h"

#include "audit/undo/store/runs.h"
#include "policy/util/alloc.h"
#include "policy/util/clock.h"

#include <string.h>
#include <sys/param.h>

/* The touches of one path, of all below one path, or of one inode. */
struct trail {
    struct touches touches; /* but for `until_ns` */
    uint64_t order, end_order;
    size_t settling; /* the index that the next RECORD_SETTLED will get */
    int64_t run_ns;  /* when the last touch is a run's: its time */
};

char *actor_name(uint32_t actor)
{
    if (actor == ACTOR_OPEN)
        return xstrdup("a process that kept it open for writing");
    return actor & ACTOR_RUN ? xstrdup("an undo or redo") : xasprintf("step %u", actor);
}

static bool is_chosen(struct selection selection, const struct segment *segment, uint32_t actor)
{
    bool is_step = actor != ACTOR_OPEN && !segment->run;
    switch (selection.scope) {
    case SCOPE_STEPS:
        return is_step && actor >= selection.first && actor <= selection.last;
    case SCOPE_SINCE:
        return segment->head.step >= selection.first || (is_step && actor >= selection.first);
    case SCOPE_RUNS:
        return segment->run >= selection.first && segment->run <= selection.last;
    default:
        return true;
    }
}

/* Whether the segment is a run that only moved between states which the selection itself went through. */
static bool is_within(const struct touch_index *index, const struct segment *segment)
{
    struct selection outer = index->selection, inner = selection_steps(index->store, segment->head.undone);
    if (!segment->run)
        return false;
    if (outer.scope == SCOPE_RUNS)
        return segment->head.undone.scope == SCOPE_RUNS && segment->head.undone.last == outer.last;
    if (outer.scope == SCOPE_SINCE)
        return MAX(inner.first, 1) >= outer.first;
    return inner.scope == SCOPE_STEPS && inner.first >= outer.first && inner.last <= outer.last;
}

static void find_segments(struct touch_index *index)
{
    const struct undo_store *store = index->store;
    bool whole = index->selection.scope == SCOPE_SESSION;
    struct record record;
    index->first = whole ? 0 : store->segment_count;
    index->last = store->segment_count - whole;
    for (size_t i = 0; i < store->segment_count && !whole; i++) {
        FOR_EACH_RECORD (record, &store->segments[i]) {
            const struct touch_record *touch = (const void *)record.body;
            if (record.type != RECORD_TOUCH || touch->actor == ACTOR_NONE ||
                !is_chosen(index->selection, &store->segments[i], touch->actor))
                continue;
            index->first = MIN(index->first, i);
            index->last = i;
            break;
        }
    }
}

static struct trail *trail_at(struct map *map, const void *key, size_t length)
{
    struct map_entry *entry = map_entry(map, key, length);
    return entry->value = entry->value ?: xcalloc(1, sizeof(struct trail));
}

static void extend(struct touch_index *index, struct trail *trail, size_t at, bool within,
                   const struct touch_record *touch)
{
    const struct segment *segment = &index->store->segments[at];
    struct touches *touches = &trail->touches;
    trail->order = index->order;
    trail->settling = index->settled_count;
    trail->run_ns = segment->run ? touch->time_ns : 0;
    touches->first_ns = touches->first_ns ?: touch->time_ns;
    if (touch->actor == ACTOR_NONE)
        return;
    touches->last = touch->actor;
    touches->taken_back =
        within && (index->selection.scope == SCOPE_RUNS || segment->head.undone.scope != SCOPE_RUNS);
    if (is_chosen(index->selection, segment, touch->actor))
        touches->chosen = true;
    else if (!within && at <= index->last)
        touches->shared = touches->shared ?: touch->actor;
    else if (!within)
        touches->later = touches->later ?: touch->actor;
}

static void add_touch(struct touch_index *index, size_t at, bool within, const struct record *record)
{
    const struct touch_record *touch = (const void *)record->body;
    const char *path = record_path(record);
    extend(index, trail_at(&index->exact, path, strlen(path)), at, within, touch);
    if (touch->deep)
        extend(index, trail_at(&index->below, path, strlen(path)), at, within, touch);
    if (touch->identity.inode)
        extend(index, trail_at(&index->by_inode, &touch->identity, sizeof touch->identity), at, within,
               touch);
}

/* Notices a write from outside the session between two steps: when a later segment noted the file, it was
 * newer than the end of every earlier change to it. */
static void check_name(struct touch_index *index, const struct record *record)
{
    const struct node *node = &((const struct name_record *)record->body)->node;
    const char *path = record_path(record);
    if (!S_ISREG(node->mode) || !index->settled_count)
        return;
    int64_t until_ns = touches_of(index, path, NULL, node).until_ns;
    if (until_ns && node->ctime_ns > until_ns && time_is_after(node->mtime, until_ns) &&
        !runs_worked_at(index->store, node->ctime_ns))
        trail_at(&index->exact, path, strlen(path))->touches.interrupted = true;
}

static void read_segment(struct touch_index *index, size_t at)
{
    const struct segment *segment = &index->store->segments[at];
    bool within = is_within(index, segment);
    struct record record;
    FOR_EACH_RECORD (record, segment) {
        index->order++;
        if (record.type == RECORD_TOUCH) {
            add_touch(index, at, within, &record);
        } else if (record.type == RECORD_NAME && !segment->run) {
            check_name(index, &record);
        } else if (record.type == RECORD_SETTLED) {
            *ARRAY_PUSH(index->settled, index->settled_count) = *(const int64_t *)record.body;
        } else if (record.type == RECORD_END) {
            struct trail *trail = trail_at(&index->exact, record_path(&record), strlen(record_path(&record)));
            trail->touches.end = (const void *)record.body;
            trail->end_order = index->order;
        }
    }
}

void touch_index_read(const struct undo_store *store, struct selection selection, struct touch_index *out)
{
    *out = (struct touch_index){.store = store, .selection = selection};
    find_segments(out);
    for (size_t i = out->first; i < store->segment_count; i++)
        read_segment(out, i);
}

static void add_time(const struct touch_index *index, struct touches *sum, const struct trail *trail)
{
    if (!trail || !trail->order)
        return;
    int64_t until_ns = trail->settling < index->settled_count ? index->settled[trail->settling] : INT64_MAX;
    /* What a run did after that time is told by runs_worked_at(). */
    sum->until_ns = MAX(sum->until_ns, trail->run_ns ?: until_ns);
}

static void add_trail(const struct touch_index *index, struct touches *sum, uint64_t *order,
                      const struct trail *trail)
{
    if (!trail || !trail->order)
        return;
    add_time(index, sum, trail);
    sum->chosen |= trail->touches.chosen;
    sum->shared = sum->shared ?: trail->touches.shared;
    sum->later = sum->later ?: trail->touches.later;
    sum->first_ns = MIN(sum->first_ns ?: INT64_MAX, trail->touches.first_ns);
    if (trail->order > *order) {
        *order = trail->order;
        sum->last = trail->touches.last;
    }
}

struct touches touches_of(const struct touch_index *index, const char *path, const struct node *was,
                          const struct node *now)
{
    struct touches sum = {0};
    uint64_t order = 0;
    const struct trail *exact = map_get_str(&index->exact, path);
    add_trail(index, &sum, &order, exact);
    for (size_t length = strlen(path); length > 1;) {
        length = path_parent_length_of(path, length);
        add_trail(index, &sum, &order, map_get(&index->below, path, length));
    }
    if (exact) {
        sum.interrupted = exact->touches.interrupted;
        sum.taken_back = exact->touches.taken_back && exact->order == order;
        sum.end = exact->end_order > order ? exact->touches.end : NULL;
    }
    if (was && S_ISREG(was->mode) && was->links > 1)
        add_trail(index, &sum, &order, map_get(&index->by_inode, &was->identity, sizeof was->identity));
    if (now && now->mode && !S_ISDIR(now->mode))
        add_time(index, &sum, map_get(&index->by_inode, &now->identity, sizeof now->identity));
    return sum;
}

bool touches_left_alone(const struct touch_index *index, const struct touches *touches,
                        const struct name_record *name)
{
    const struct end_record *end = touches->end;
    /* Within one tick of the clock, a change can leave the ctime as it was. */
    return name->untouched ||
           (end && end->final && name->node.mode && identity_equal(end->identity, name->node.identity) &&
            end->ctime_ns == name->node.ctime_ns &&
            end->ctime_ns < index->store->header->session.from_ns - CLOCK_TICK_MAX_NS);
}

void touch_index_free(struct touch_index *index)
{
    map_free(&index->exact, free);
    map_free(&index->below, free);
    map_free(&index->by_inode, free);
    free(TAKE(index->settled));
}
