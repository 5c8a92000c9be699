/* One self-contained page: the template in audit/data/, with the report, the processes and the events as
 * JSON blocks. Each block of events has its own table of texts, so memory does not grow with the session. */
#include "audit/report/report.h"

#include "audit/format/json.h"
#include "audit/format/phrase.h"
#include "audit/read/request.h"
#include "audit/steps/show.h"
#include "policy/util/clock.h"
#include "policy/util/escape.h"
#include "policy/util/progress.h"
#include "policy/util/resource.h"

#include <inttypes.h>
#include <string.h>

#define BLOCK_BYTES (4u << 20)
/* What a browser holds with ease. Beyond the first, only denials are kept. */
#define MAX_ORDINARY_EVENTS 2000000
#define MAX_EVENTS 2200000
#define MAX_PROCESSES 300000

/* As LANES in report.js. */
enum lane {
    LANE_READS,
    LANE_CHANGES,
    LANE_COMMANDS,
    LANE_NETWORK,
    LANE_OTHER,
    LANE_DENIED
};

struct event_block {
    struct map index; /* text to 1 + its position */
    struct buf texts;
    struct buf rows;
    struct buf scratch;
};

static void write_block(FILE *out, const char *class, const char *json)
{
    fprintf(out, "<script type=\"application/json\" class=\"%s\">%s</script>\n", class, json);
}

static void add_cell(struct event_block *block, uint64_t value)
{
    if (block->rows.length)
        buf_add_char(&block->rows, ',');
    phrase_digits(&block->rows, (int64_t)value);
}

static void add_text_cell(struct event_block *block, const char *text)
{
    struct map_entry *entry = map_entry_str(&block->index, text ? text : "");
    if (!entry->value) {
        entry->value = (void *)(uintptr_t)block->index.count;
        buf_add_str(&block->texts, block->texts.length ? "," : "");
        escape_json(&block->texts, entry->key);
    }
    add_cell(block, (uintptr_t)entry->value - 1);
}

static enum lane lane_of(const struct request *request)
{
    if (request->kind == KIND_FILE)
        return request_only_reads(request) ? LANE_READS : LANE_CHANGES;
    if (request->kind == KIND_COMMAND)
        return LANE_COMMANDS;
    return request->kind == KIND_NETWORK || request->kind == KIND_HTTP ? LANE_NETWORK : LANE_OTHER;
}

static const char *result_of(const struct recorded_event *event, bool denied)
{
    if (denied || denial_is_expected(event))
        return event->enforced ? "denied" : "would deny";
    if (event->result <= 0)
        return decision_name(event->decision);
    const char *name = strerrorname_np(event->result);
    return name ? name : "failed";
}

/* In the order of COLUMNS in report.js. */
static void add_event(struct event_block *block, const struct recorded_event *event, bool denied,
                      int64_t start_ns)
{
    const struct request *request = &event->request;
    add_cell(block, event->seq);
    add_cell(block,
             event->time_ns > start_ns ? ((uint64_t)event->time_ns - (uint64_t)start_ns) / NS_PER_MS : 0);
    add_cell(block, event->process_id);
    add_cell(block, denied ? LANE_DENIED : lane_of(request));
    add_text_cell(block, request->program);
    add_text_cell(block, request_operation_name(request));
    add_text_cell(block, request->target);
    buf_truncate(&block->scratch, 0);
    request_detail(request, &block->scratch);
    add_text_cell(block, buf_str(&block->scratch));
    add_text_cell(block, result_of(event, denied));
    add_text_cell(block, event->rule);
}

static void flush_events(struct event_block *block, FILE *out)
{
    AUTO_BUF struct buf json = {0};
    buf_printf(&json, "{\"text\":[%s],\"rows\":[%s]}", buf_str(&block->texts), buf_str(&block->rows));
    write_block(out, "events", json.data);
    map_free(&block->index, NULL);
    buf_free(&block->texts);
    buf_free(&block->rows);
    buf_free(&block->scratch);
}

static int write_events(struct reader *reader, FILE *out, struct error *err)
{
    const struct session *session = reader_session(reader);
    AUTO_PROGRESS struct progress progress = {.label = "writing events", .total = session->totals.events};
    AUTO_SCAN struct scan *scan = NULL;
    if (scan_open(reader, NULL, &scan, err) < 0)
        return -1;

    struct event_block block = {0};
    const struct recorded_event *event = NULL;
    int status = 0;
    for (uint64_t written = 0; written < MAX_EVENTS && (status = scan_next(scan, &event, err)) > 0;) {
        if ((status = denial_test(reader, event, err)) < 0)
            break;
        if (status || written < MAX_ORDINARY_EVENTS) {
            add_event(&block, event, status, session->start.start_ns);
            written++;
        }
        if (block.rows.length + block.texts.length > BLOCK_BYTES)
            flush_events(&block, out);
        progress_update(&progress, event->seq);
    }
    flush_events(&block, out);
    return status < 0 ? -1 : 0;
}

/* [id, parent id, pid, command line or null for a mere fork, how it ended] */
static void add_process(struct buf *json, const struct recorded_process *process)
{
    const struct process_image *image = &process->image;
    AUTO_BUF struct buf command = {0}, status = {0};
    if (!image->forked) {
        phrase_command(&command, image->argv, image->argc);
        if (process->ended && process->wait_status)
            phrase_wait_status(&status, process->wait_status);
    }
    buf_printf(json, "%c[%" PRIu64 ",%" PRIu64 ",%d,", json->length ? ',' : '[', image->id, image->parent_id,
               image->pid);
    escape_json(json, image->forked ? NULL : buf_str(&command));
    buf_add_char(json, ',');
    escape_json(json, buf_str(&status));
    buf_add_char(json, ']');
}

static void flush_processes(struct buf *json, FILE *out)
{
    buf_add_str(json, json->length ? "]" : "[]");
    write_block(out, "processes", json->data);
    buf_truncate(json, 0);
}

static int write_processes(struct reader *reader, FILE *out, struct error *err)
{
    AUTO_BUF struct buf json = {0};
    const struct recorded_process *process = NULL;
    int more = 0;
    for (uint64_t id = 0, count = 0;
         count < MAX_PROCESSES && (more = reader_next_process(reader, id, &process, err)) > 0; count++) {
        id = process->image.id;
        add_process(&json, process);
        if (json.length > BLOCK_BYTES)
            flush_processes(&json, out);
    }
    if (more > 0 && reader_session(reader)->totals.processes > MAX_PROCESSES)
        buf_printf(&json, "%c[0,0,0,\"(later processes are not in this page)\",\"\"]",
                   json.length ? ',' : '[');
    flush_processes(&json, out);
    return more < 0 ? -1 : 0;
}

/* Writes the template up to the marker, and returns what follows the marker. */
static const char *write_until(const char *template, const char *marker, FILE *out)
{
    const char *at = strstr(template, marker);
    fwrite(template, 1, (size_t)(at - template), out);
    return at + strlen(marker);
}

int report_html(const struct report *report, struct reader *reader, const char *contents_from, FILE *out,
                struct error *err)
{
    AUTO_BUF struct buf text = {0};
    json_auto_t *json = report_json(report);
    if (contents_from && steps_add_diffs(json, &report->steps, contents_from, err) < 0)
        return -1;
    json_print(json, &text);

    const char *rest = write_until(resource_find("audit/data/report.html"), "{{style}}", out);
    fputs(resource_find("audit/data/report.css"), out);
    rest = write_until(rest, "{{data}}", out);
    write_block(out, "report", text.data);
    if (write_processes(reader, out, err) < 0 || write_events(reader, out, err) < 0)
        return -1;
    rest = write_until(rest, "{{script}}", out);
    fputs(resource_find("audit/data/report.js"), out);
    fputs(rest, out);
    return 0;
}
