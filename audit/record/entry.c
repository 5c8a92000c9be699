#include "audit/record/entry.h"

#include <arpa/inet.h>
#include <string.h>

/* Holds the masked copies that one entry needs: in the usual case, none. */
struct masking {
    const struct masker *masker;
    struct strv copies;
    bool masked;
};

static void masking_free(struct masking *masking)
{
    strv_free(&masking->copies);
}

static struct value keep(struct masking *masking, struct buf *text)
{
    char *copy = buf_take(text);
    strv_add_owned(&masking->copies, copy);
    return value_text(copy);
}

static struct value masked_text(struct masking *masking, enum mask_scope scope, const char *text)
{
    if (!text || !mask_finds_secret(masking->masker, scope, text))
        return value_text(text);
    struct buf copy = {0};
    masking->masked |= mask_text(masking->masker, scope, text, &copy);
    return keep(masking, &copy);
}

static struct value masked_words(struct masking *masking, const char *const *words, size_t count)
{
    if (!words)
        return value_text(NULL);
    AUTO_BUF struct buf masked = {0};
    struct buf json = {0};
    masking->masked |= mask_words(masking->masker, words, count, &masked);
    words_to_json(&masked, &json);
    return keep(masking, &json);
}

static void add_row(struct buf *out, enum table table, const struct value *columns)
{
    buf_add_char(out, (char)table);
    values_encode(out, columns, record_tables[table].columns);
}

void entry_add_event(struct buf *out, const struct masker *masker, const struct event *event)
{
    CLEANUP(masking_free) struct masking masking = {.masker = masker};
    const struct request *request = &event->request;
    char address[INET6_ADDRSTRLEN];
    const struct value call[CALL_SHAPE] = {
        [CALL_TIME] = value_number(event->time_ns),
        [CALL_PROCESS] = value_number((int64_t)event->process_id),
        [CALL_PID] = value_number(event->pid),
        [CALL_ERRNO] = value_number(event->result),
        [CALL_TARGET] = masked_text(&masking, MASK_VALUES, request->target ? request->target : ""),
    };
    struct value shape[SHAPE_COLUMNS] = {
        [SHAPE_KIND] = value_number(request->kind),
        [SHAPE_OPERATION] = value_number(request->operation),
        [SHAPE_FACTS] = value_number(request->facts),
        [SHAPE_REFUSAL] = value_number(request->refusal),
        [SHAPE_DECISION] = value_number(event->verdict.decision),
        [SHAPE_FIXED] = value_number(event->verdict.fixed),
        [SHAPE_ENFORCED] = value_number(event->enforced),
        [SHAPE_DEPTH] = value_number(request->depth),
        [SHAPE_PORT] = value_number(request->port),
        [SHAPE_SIGNAL] = value_number(request->signal),
        [SHAPE_RECIPIENT] = value_number(request->recipient),
        [SHAPE_RELATIONS] = value_number(request->relations),
        [SHAPE_POLICY] = value_number(event->verdict.policy),
        [SHAPE_OPERATION_NAME] = value_text(request_operation_name(request)),
        [SHAPE_RULE] = value_text(event->verdict.rule_name),
        [SHAPE_PROGRAM] = masked_text(&masking, MASK_VALUES, request->program),
        [SHAPE_SECOND] = masked_text(&masking, MASK_VALUES, request->second),
        [SHAPE_INTERPRETER] = masked_text(&masking, MASK_VALUES, request->interpreter),
        [SHAPE_ARGV] = masked_words(&masking, request->argv, request->argc),
    };
    shape[SHAPE_MASKED] = value_number(masking.masked);
    if (request->address.family)
        shape[SHAPE_ADDRESS] =
            value_text(inet_ntop(request->address.family, request->address.bytes, address, sizeof address));

    buf_add_char(out, TABLE_CALLS);
    values_encode(out, call, COUNT_OF(call));
    values_encode(out, &(struct value){VALUE_NUMBER, .number = event->step}, 1);
    values_encode(out, shape, COUNT_OF(shape));
}

void entry_add_image(struct buf *out, const struct masker *masker, const struct process_image *image)
{
    CLEANUP(masking_free) struct masking masking = {.masker = masker};
    const struct value columns[IMAGE_COLUMNS] = {
        [IMAGE_PROCESS] = value_number((int64_t)image->id),
        [IMAGE_PARENT] = value_number((int64_t)image->parent_id),
        [IMAGE_PID] = value_number(image->pid),
        [IMAGE_FORKED] = value_number(image->forked),
        [IMAGE_START] = value_number(image->start_ns),
        [IMAGE_PROGRAM] = masked_text(&masking, MASK_VALUES, image->program),
        [IMAGE_ARGV] = masked_words(&masking, image->argv, image->argc),
        [IMAGE_CWD] = masked_text(&masking, MASK_VALUES, image->cwd),
    };
    add_row(out, TABLE_IMAGES, columns);
}

void entry_add_exit(struct buf *out, uint64_t process, int64_t end_ns, int wait_status)
{
    const struct value columns[EXITS_COLUMNS] = {value_number((int64_t)process), value_number(end_ns),
                                                 value_number(wait_status)};
    add_row(out, TABLE_EXITS, columns);
}

static void add_remark(struct buf *out, int64_t seq, int kind, struct value first, struct value second)
{
    const struct value columns[REMARK_COLUMNS] = {value_number(seq), value_number(kind), first, second};
    add_row(out, TABLE_REMARKS, columns);
}

void entry_add_note(struct buf *out, const struct masker *masker, int64_t seq, enum note_kind kind,
                    const char *text)
{
    CLEANUP(masking_free) struct masking masking = {.masker = masker};
    enum mask_scope scope = kind == NOTE_STACK ? MASK_VALUES : MASK_COMMAND;
    add_remark(out, seq, kind, masked_text(&masking, scope, text), value_text(NULL));
}

void entry_add_result(struct buf *out, int64_t seq, int code)
{
    add_remark(out, seq, REMARK_IS_RESULT, value_number(code), value_text(NULL));
}

void entry_add_traffic(struct buf *out, int64_t seq, uint64_t sent, uint64_t received)
{
    add_remark(out, seq, REMARK_IS_TRAFFIC, value_number((int64_t)sent), value_number((int64_t)received));
}

void entry_add_row(struct buf *out, const struct masker *masker, enum mask_scope scope, enum table table,
                   const struct value *columns)
{
    CLEANUP(masking_free) struct masking masking = {.masker = masker};
    struct value masked[MOST_COLUMNS];
    for (int i = 0; i < record_tables[table].columns; i++)
        masked[i] =
            columns[i].type == VALUE_TEXT ? masked_text(&masking, scope, columns[i].text) : columns[i];
    add_row(out, table, masked);
}

void entry_add_fact(struct buf *out, const char *name, struct value value)
{
    const struct value columns[FACTS_COLUMNS] = {value_text(name), value};
    add_row(out, TABLE_FACTS, columns);
}
