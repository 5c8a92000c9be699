#include "tracer/call/rows.h"

#include "tracer/call/request_copy.h"

/* A task can give up any number of interrupted calls, and their rows are never continued. */
enum {
    KEPT_MAX = 256
};

static struct row *push(struct row_list *list, struct row row)
{
    struct row *added = ARRAY_PUSH(list->items, list->count);
    *added = row;
    return added;
}

static void empty(struct row_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i].request);
    free(list->items);
    *list = (struct row_list){0};
}

static void withdraw(struct row_list *list, const struct approval_hook *approval)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].consent == CONSENT_AWAITED && approval->withdraw)
            approval->withdraw(approval->context, list->items[i].ticket);
    empty(list);
}

bool rows_depend_on_changes(const struct rows *rows)
{
    for (size_t i = 0; i < rows->kept.count; i++)
        if (rows->kept.items[i].if_unchanged)
            return true;
    return false;
}

struct row *rows_continue(struct rows *rows, const struct event *event, uint64_t changed)
{
    for (size_t i = 0; i < rows->kept.count; i++) {
        struct row row = rows->kept.items[i];
        if ((row.if_unchanged && changed > row.ordinal) || row.process_id != event->process_id ||
            row.rule_name != event->verdict.rule_name || !request_equal(row.request, &event->request))
            continue;
        rows->kept.items[i] = rows->kept.items[--rows->kept.count];
        row.if_unchanged = false;
        return push(&rows->current, row);
    }
    return NULL;
}

struct row *rows_add(struct rows *rows, const struct event *event, int64_t seq, uint64_t ordinal)
{
    return push(&rows->current, (struct row){.request = request_copy(&event->request),
                                             .process_id = event->process_id,
                                             .rule_name = event->verdict.rule_name,
                                             .seq = seq,
                                             .ordinal = ordinal});
}

struct row *rows_latest(const struct rows *rows)
{
    return rows->current.count ? &rows->current.items[rows->current.count - 1] : NULL;
}

struct row *rows_find_ticket(const struct rows *rows, uint64_t ticket)
{
    for (size_t i = 0; i < rows->kept.count; i++)
        if (rows->kept.items[i].ticket == ticket)
            return &rows->kept.items[i];
    return NULL;
}

void rows_report(const struct rows *rows, const struct event_sink *sink, int code)
{
    for (size_t i = 0; i < rows->current.count && code != RESULT_NOT_OBSERVED; i++)
        sink->result(sink->context, rows->current.items[i].seq, code);
}

void rows_conclude(struct rows *rows, const struct event_sink *sink, int code)
{
    rows_report(rows, sink, code);
    empty(&rows->current);
}

void rows_keep(struct rows *rows, const struct approval_hook *approval, bool if_unchanged)
{
    if (rows->kept.count > KEPT_MAX)
        withdraw(&rows->kept, approval);
    for (size_t i = 0; i < rows->current.count; i++)
        push(&rows->kept, rows->current.items[i])->if_unchanged = if_unchanged;
    rows->current.count = 0;
}

void rows_free(struct rows *rows, const struct approval_hook *approval)
{
    withdraw(&rows->kept, approval);
    withdraw(&rows->current, approval);
}
