/* Events as OTLP log records, in the protocol's JSON encoding, where 64-bit numbers are strings. */
#include "audit/export/collector.h"

#include "audit/format/listing.h"
#include "policy/util/alloc.h"
#include "policy/util/escape.h"
#include "policy/util/progress.h"

#include <inttypes.h>
#include <jansson.h>
#include <string.h>

/* Well below the 4 MiB that collectors commonly accept. */
#define BATCH_BYTES (1 << 20)

enum severity {
    SEVERITY_INFO = 9,
    SEVERITY_WARN = 13,
};

static void add_separator(struct buf *out)
{
    if (out->data[out->length - 1] != '[')
        buf_add_char(out, ',');
}

static void add_attribute(struct buf *out, const char *prefix, const char *name, struct cell cell)
{
    if (!cell.text && !cell.is_number)
        return;
    AUTO_FREE char *key = xasprintf("%s%s", prefix, name);
    add_separator(out);
    buf_add_str(out, "{\"key\":");
    escape_json(out, key);
    if (cell.is_number) {
        buf_printf(out, ",\"value\":{\"intValue\":\"%" PRId64 "\"}}", cell.number);
    } else {
        buf_add_str(out, ",\"value\":{\"stringValue\":");
        escape_json(out, cell.text);
        buf_add_str(out, "}}");
    }
}

static void add_text(struct buf *out, const char *key, const char *text)
{
    add_attribute(out, "", key, (struct cell){.text = *text ? text : NULL});
}

static void add_resource(struct buf *out, const struct session *session)
{
    const struct session_start *start = &session->start;
    AUTO_BUF struct buf command = {0};
    escape_shell_words(&command, (const char *const *)start->command.items, start->command.count);
    AUTO_FREE char *gaps = strv_join(&start->not_recorded, "; ");
    add_text(out, "service.name", "agenttrace");
    add_text(out, "service.version", start->version);
    add_text(out, "host.name", start->hostname);
    add_text(out, "user.name", start->user);
    add_text(out, "agenttrace.session.id", start->id);
    add_text(out, "agenttrace.session.command", buf_str(&command));
    add_text(out, "agenttrace.session.workspace", start->workspace);
    add_text(out, "agenttrace.session.agent", start->agent);
    add_text(out, "agenttrace.session.policy", start->policy_name);
    add_text(out, "agenttrace.session.not_recorded", gaps);
    add_text(out, "agenttrace.session.cause", session->end.cause);
    add_text(out, "agenttrace.session.digest", session->live ? "" : session->totals.digest);
    add_attribute(
        out, "", "agenttrace.session.exit_status",
        (struct cell){.is_number = session->end.exit_status >= 0, .number = session->end.exit_status});
    for (size_t i = 0; i < start->labels.count; i++) {
        AUTO_FREE char *label = xstrdup(start->labels.items[i]);
        char *value = label, *name = strsep(&value, "=");
        add_attribute(out, "agenttrace.label.", name, (struct cell){.text = value ? value : ""});
    }
}

static void start_request(struct buf *out, const struct session *session)
{
    buf_set(out, "{\"resourceLogs\":[{\"resource\":{\"attributes\":[");
    add_resource(out, session);
    buf_add_str(out, "]},\"scopeLogs\":[{\"scope\":{\"name\":\"agenttrace\"},\"logRecords\":[");
}

static void add_record(struct buf *out, const struct listing_row *row)
{
    const struct cell *cells = row->cells;
    AUTO_FREE char *body = xasprintf("%s %s %s", cells[COLUMN_DECISION].text, cells[COLUMN_OPERATION].text,
                                     cells[COLUMN_TARGET].text);
    add_separator(out);
    buf_printf(out, "{\"timeUnixNano\":\"%" PRIu64 "\",\"severityNumber\":%d,\"severityText\":\"%s\",",
               (uint64_t)row->event->time_ns, row->denied ? SEVERITY_WARN : SEVERITY_INFO,
               row->denied ? "WARN" : "INFO");
    buf_add_str(out, "\"body\":{\"stringValue\":");
    escape_json(out, body);
    buf_add_str(out, "},\"attributes\":[");
    for (int column = 0; column < COLUMN_COUNT; column++)
        if (column != COLUMN_TIME)
            add_attribute(out, "agenttrace.", listing_columns[column], cells[column]);
    buf_add_str(out, "]}");
}

/* A request that was taken in part is never sent again. */
static void note_partial_success(const struct buf *response, int64_t count, struct otlp_outcome *outcome)
{
    json_t *root = json_loadb(buf_str(response), response->length, 0, NULL);
    const json_t *partial =
        json_object_get(root, "partialSuccess") ?: json_object_get(root, "partial_success");
    const json_t *number =
        json_object_get(partial, "rejectedLogRecords") ?: json_object_get(partial, "rejected_log_records");
    int64_t rejected =
        json_is_string(number) ? strtoll(json_string_value(number), NULL, 10) : json_integer_value(number);
    outcome->rejected += rejected < 0 ? 0 : rejected > count ? count : rejected;
    const char *message = json_string_value(json_object_get(partial, "errorMessage"));
    if (message && *message)
        snprintf(outcome->remark, sizeof outcome->remark, "%s", message);
    json_decref(root);
}

static int send_request(struct collector *collector, struct buf *request, int64_t count,
                        struct otlp_outcome *outcome, struct error *err)
{
    AUTO_BUF struct buf response = {0};
    buf_add_str(request, "]}]}]}");
    if (collector_post(collector, request, &response, err) < 0)
        return -1;
    outcome->sent += count;
    note_partial_success(&response, count, outcome);
    return 0;
}

int export_otlp(struct reader *reader, const struct otlp_options *options, struct otlp_outcome *outcome,
                struct error *err)
{
    *outcome = (struct otlp_outcome){0};
    const struct session *session = reader_session(reader);
    AUTO_COLLECTOR struct collector *collector = NULL;
    if (collector_open(options, &collector, err) < 0)
        return -1;
    AUTO_SCAN struct scan *scan = NULL;
    AUTO_LISTING_ROW struct listing_row row = {0};
    AUTO_BUF struct buf request = {0};
    AUTO_PROGRESS struct progress progress = {.label = "sending", .total = session->totals.events};
    int more = scan_open(reader, NULL, &scan, err) < 0 ? -1 : 1;
    while (more > 0) {
        int64_t count = 0;
        start_request(&request, session);
        for (size_t start = request.length; request.length - start < BATCH_BYTES; count++) {
            if ((more = listing_next(reader, scan, &row, err)) <= 0)
                break;
            add_record(&request, &row);
            progress_update(&progress, row.event->seq);
        }
        if (count && send_request(collector, &request, count, outcome, err) < 0)
            return -1;
    }
    outcome->unreadable = more < 0;
    return more;
}
