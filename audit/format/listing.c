#include "audit/format/listing.h"

#include "audit/format/phrase.h"
#include "policy/util/clock.h"
#include "policy/util/escape.h"
#include "policy/util/text.h"

#include <inttypes.h>

#define PROGRAM_WIDTH 12
#define DECISION_WIDTH 11
#define OPERATION_WIDTH 7

const char *const listing_columns[COLUMN_COUNT] = {
    "seq",  "time_ns",  "pid",   "program",    "kind",     "operation", "target", "detail", "decision",
    "rule", "enforced", "errno", "process_id", "approval", "policy",    "status", "step",
};

static struct cell number_cell(int64_t number)
{
    return (struct cell){.is_number = true, .number = number};
}

static struct cell text_cell(const char *text)
{
    return (struct cell){.text = text};
}

int listing_next(struct reader *reader, struct scan *scan, struct listing_row *row, struct error *err)
{
    int found = scan_next(scan, &row->event, err);
    if (found <= 0)
        return found;
    const struct recorded_event *event = row->event;
    const struct request *request = &event->request;
    bool answered = event->notes & 1U << NOTE_APPROVAL;
    if (answered && reader_note(reader, event->seq, NOTE_APPROVAL, &row->approval, err) < 0)
        return -1;
    AUTO_BUF struct buf status = {0};
    if ((event->notes & 1U << NOTE_STATUS) && reader_note(reader, event->seq, NOTE_STATUS, &status, err) < 0)
        return -1;
    row->denied = event->decision == DECISION_DENY || event->unkept ||
                  (answered && !approval_was_given(buf_str(&row->approval)));
    buf_truncate(&row->detail, 0);

    struct cell *cells = row->cells;
    cells[COLUMN_SEQ] = number_cell(event->seq);
    cells[COLUMN_TIME] = number_cell(event->time_ns);
    cells[COLUMN_PID] = number_cell(event->pid);
    cells[COLUMN_PROGRAM] = text_cell(request->program);
    cells[COLUMN_KIND] = text_cell(request_kind_name(request->kind));
    cells[COLUMN_OPERATION] = text_cell(request_operation_name(request));
    cells[COLUMN_TARGET] = text_cell(request->target);
    cells[COLUMN_DETAIL] = text_cell(request_detail(request, &row->detail) ? buf_str(&row->detail) : NULL);
    cells[COLUMN_DECISION] = text_cell(decision_name(event->decision));
    cells[COLUMN_RULE] = text_cell(event->rule);
    cells[COLUMN_ENFORCED] = number_cell(event->enforced);
    cells[COLUMN_ERRNO] = event->result == RESULT_NOT_OBSERVED ? text_cell(NULL) : number_cell(event->result);
    cells[COLUMN_PROCESS] = number_cell((int64_t)event->process_id);
    cells[COLUMN_APPROVAL] = text_cell(answered ? buf_str(&row->approval) : NULL);
    cells[COLUMN_STEP] = event->step ? number_cell(event->step) : text_cell(NULL);
    cells[COLUMN_POLICY] = number_cell(event->policy);
    cells[COLUMN_STATUS] = status.length ? number_cell(strtol(status.data, NULL, 10)) : text_cell(NULL);
    return 1;
}

void listing_row_free(struct listing_row *row)
{
    buf_free(&row->detail);
    buf_free(&row->approval);
}

void listing_jsonl(struct buf *out, const struct listing_row *row)
{
    for (int column = 0; column < COLUMN_COUNT; column++) {
        buf_add_str(out, column ? ",\"" : "{\"");
        buf_add_str(out, listing_columns[column]);
        buf_add_str(out, "\":");
        if (row->cells[column].is_number)
            phrase_digits(out, row->cells[column].number);
        else
            escape_json(out, row->cells[column].text);
    }
    buf_add_str(out, "}\n");
}

void listing_csv_header(struct buf *out)
{
    for (int column = 0; column < COLUMN_COUNT; column++)
        buf_printf(out, "%s%c", listing_columns[column], column + 1 < COLUMN_COUNT ? ',' : '\n');
}

void listing_csv(struct buf *out, const struct listing_row *row)
{
    for (int column = 0; column < COLUMN_COUNT; column++) {
        if (row->cells[column].is_number)
            phrase_digits(out, row->cells[column].number);
        else
            escape_csv(out, row->cells[column].text);
        buf_add_char(out, column + 1 < COLUMN_COUNT ? ',' : '\n');
    }
}

static void add_padded(struct buf *out, const char *text, size_t width)
{
    size_t start = out->length;
    escape_terminal(out, text);
    do
        buf_add_char(out, ' ');
    while (out->length - start <= width);
}

static void add_subject(struct buf *out, const struct request *request)
{
    escape_terminal(out, request->target);
    if (request->kind == KIND_COMMAND && request->argc > 1) {
        buf_add_char(out, ' ');
        escape_shell_words(out, request->argv + 1, request->argc - 1);
    } else if (request->kind == KIND_FILE && request->second) {
        buf_add_str(out, " -> ");
        escape_terminal(out, request->second);
    } else if (request->second &&
               (request->kind == KIND_SIGNAL || request_leaks_stand_in(request) ||
                (request->kind == KIND_NETWORK && !text_after(request->target, request->second)))) {
        buf_add_str(out, " (");
        escape_terminal(out, request->second);
        buf_add_char(out, ')');
    }
}

static void add_outcome(struct buf *out, const struct listing_row *row)
{
    const struct recorded_event *event = row->event;
    if (event->result > 0 && strerrorname_np(event->result))
        buf_printf(out, "  %s", strerrorname_np(event->result));
    else if (event->result > 0)
        buf_printf(out, "  errno %d", event->result);
    if (row->cells[COLUMN_STATUS].is_number)
        buf_printf(out, "  %" PRId64, row->cells[COLUMN_STATUS].number);
    if (event->sent || event->received)
        buf_printf(out, "  %" PRIu64 " bytes out, %" PRIu64 " in", event->sent, event->received);
    if (event->decision == DECISION_ALLOW)
        return;
    buf_add_str(out, "  [");
    escape_terminal(out, event->rule);
    if (row->cells[COLUMN_APPROVAL].text) {
        buf_add_str(out, ", answer: ");
        escape_terminal(out, row->cells[COLUMN_APPROVAL].text);
    }
    buf_add_str(out, event->enforced ? "]" : ", not enforced]");
}

void listing_text(struct buf *out, const struct listing_row *row, bool colour)
{
    const struct recorded_event *event = row->event;
    struct tm local = {0};
    localtime_r(&(time_t){event->time_ns / NS_PER_SECOND}, &local);
    buf_printf(out, "%6" PRId64 " %02d:%02d:%02d.%03d %7d ", event->seq, local.tm_hour, local.tm_min,
               local.tm_sec, (int)(event->time_ns / NS_PER_MS % 1000), event->pid);
    add_padded(out, event->request.program ? path_basename(event->request.program) : "-", PROGRAM_WIDTH);
    colour &= event->decision != DECISION_ALLOW;
    if (colour)
        buf_add_str(out, row->denied ? "\033[31m" : "\033[33m");
    add_padded(out, row->cells[COLUMN_DECISION].text, DECISION_WIDTH);
    if (colour)
        buf_add_str(out, "\033[0m");
    add_padded(out, row->cells[COLUMN_OPERATION].text, OPERATION_WIDTH);
    add_subject(out, &event->request);
    add_outcome(out, row);
    buf_add_char(out, '\n');
}
