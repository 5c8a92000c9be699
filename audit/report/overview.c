#include "audit/report/overview.h"

#include "audit/format/json.h"
#include "audit/format/phrase.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

enum {
    MAX_ROWS = 2000,
    TITLE_LIMIT = 100,
};

static const char *label_value(const struct session_start *start, const char *key)
{
    for (size_t i = 0; i < start->labels.count; i++)
        if (text_after(start->labels.items[i], key))
            return text_after(start->labels.items[i], key);
    return NULL;
}

/* The first line of the task, or else the command. A batch's helpers are named by what they are for. */
static void add_title(struct buf *out, const struct session_start *start)
{
    const char *role = label_value(start, "role="), *task = start->task + strspn(start->task, "# \t\n");
    if (role && (text_equal(role, "judge") || text_equal(role, "git")))
        buf_add_str(out, text_equal(role, "judge") ? "the judge" : "git and its hooks");
    else if (task[0])
        buf_add(out, task, strcspn(task, "\n"));
    else
        phrase_command(out, (const char *const *)start->command.items, start->command.count);
    phrase_cut(out, TITLE_LIMIT);
}

static json_t *session_entry(const struct report *report)
{
    const struct session *session = report->session;
    AUTO_BUF struct buf title = {0}, outcome = {0}, headline = {0};
    add_title(&title, &session->start);
    phrase_outcome(&outcome, session);
    report_headline(report, &headline);
    uint64_t files = 0;
    for (enum change_kind change = 0; change < CHANGE_COUNT; change++)
        files += report->files[change].count;
    bool ended = session->end.cause[0] && session->end.exit_status >= 0;
    return JSON_OBJECT_OF({"id", json_text(session->start.id)},
                          {"task", json_text(label_value(&session->start, "task="))},
                          {"role", json_text(label_value(&session->start, "role="))},
                          {"title", json_text(buf_str(&title))}, {"outcome", json_text(outcome.data)},
                          {"exit_status", ended ? json_integer(session->end.exit_status) : json_null()},
                          {"severity", json_text(severity_name(report_severity(report)))},
                          {"headline", json_text(headline.data)}, {"files", json_integer((json_int_t)files)},
                          {"not_recorded", json_texts(&session->start.not_recorded)});
}

/* An event's number means something only in its own session, so the sums have none. */
static void add_finding(struct findings *sum, const struct finding *finding)
{
    struct finding *total = &sum->items[finding->type];
    uint64_t count = total->count + finding->count, blocked = total->blocked + finding->blocked;
    findings_note(sum, finding->type, &(struct example){.severity = finding->severity});
    for (size_t i = 0; i < finding->examples.count; i++) {
        struct example example = *(const struct example *)finding->examples.rows[i];
        example.seq = 0;
        findings_note(sum, finding->type, &example);
    }
    total->count = count;
    total->blocked = blocked;
    total->examples.omitted += finding->examples.omitted;
}

static void add_denial(struct tally *rows, const struct denial *denial)
{
    struct denial *row =
        TALLY_ROW(rows, struct denial, MAX_ROWS, denial->rule, denial->operation, denial->target);
    if (!row)
        return;
    if (row->count) {
        row->count += denial->count;
        return;
    }
    *row = *denial;
    row->seq = 0;
    const char **texts[] = {&row->operation, &row->target,  &row->phrase, &row->rule, &row->program,
                            &row->flags,     &row->overlay, &row->note,   &row->tree};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = tally_keep(rows, *texts[i]);
}

static void add_host(struct tally *rows, const struct host_row *host)
{
    struct host_row *row = TALLY_ROW(rows, struct host_row, MAX_ROWS, host->name);
    if (!row)
        return;
    row->name = row->name ?: tally_keep(rows, host->name);
    row->count += host->count;
    row->denied += host->denied;
    row->failed += host->failed;
    row->sent += host->sent;
    row->received += host->received;
}

void overview_add(struct overview *overview, const struct report *report)
{
    struct report *sum = &overview->sum;
    overview->sessions = overview->sessions ?: json_array();
    json_array_append_new(overview->sessions, session_entry(report));
    for (size_t i = 0; i < report->finding_count; i++)
        add_finding(&sum->findings, &report->findings.items[i]);
    for (size_t i = 0; i < report->denials.rows.count; i++)
        add_denial(&sum->denials.rows, report->denials.rows.rows[i]);
    for (size_t i = 0; i < report->hosts.count; i++)
        add_host(&sum->hosts, report->hosts.rows[i]);
    sum->denials.blocked += report->denials.blocked;
    sum->denials.unenforced += report->denials.unenforced;
    sum->denials.rows.omitted += report->denials.rows.omitted;
    sum->hosts.omitted += report->hosts.omitted;
}

void overview_finish(struct overview *overview)
{
    overview->sum.finding_count = findings_sort(&overview->sum.findings);
    denials_sort(&overview->sum.denials);
}

static const char *text_at(const json_t *entry, const char *name)
{
    return json_string_value(json_object_get(entry, name));
}

static bool succeeded(const json_t *entry)
{
    const json_t *status = json_object_get(entry, "exit_status");
    return json_is_integer(status) && json_integer_value(status) == 0;
}

static void show_session(struct page *page, const json_t *entry)
{
    AUTO_BUF struct buf note = {0};
    if (text_at(entry, "task") && !text_at(entry, "role"))
        buf_printf(&note, "task %s, ", text_at(entry, "task"));
    buf_printf(&note, "session %s, %s", text_at(entry, "id"), text_at(entry, "outcome"));
    json_int_t files = json_integer_value(json_object_get(entry, "files"));
    if (files) {
        phrase_comma(&note);
        phrase_count(&note, (uint64_t)files, "file");
        buf_add_str(&note, " changed");
    }
    bool nested = text_at(entry, "role") != NULL;
    page->style->item(page,
                      &(struct item){succeeded(entry) ? "ok" : "not ok", text_at(entry, "title"), note.data,
                                     succeeded(entry) ? TONE_GOOD : TONE_HIGH, .nested = nested});
    if (!text_equal(text_at(entry, "severity"), severity_name(SEVERITY_NONE)) ||
        json_array_size(json_object_get(entry, "not_recorded")))
        page->style->remark(page, text_at(entry, "headline"), true);
}

static void add_headline(struct buf *out, const struct overview *overview)
{
    size_t count = json_array_size(overview->sessions), good = 0;
    for (size_t i = 0; i < count; i++)
        good += succeeded(json_array_get(overview->sessions, i));
    buf_printf(out, "%zu of ", good);
    phrase_count(out, count, "session");
    buf_add_str(out, " succeeded. ");
    report_headline(&overview->sum, out);
}

void overview_lay_out(struct page *page, const struct overview *overview)
{
    AUTO_BUF struct buf headline = {0};
    add_headline(&headline, overview);
    page->style->banner(page, severity_tone(report_severity(&overview->sum)), headline.data);
    page->style->heading(page, "Sessions", NULL);
    for (size_t i = 0; i < json_array_size(overview->sessions); i++)
        show_session(page, json_array_get(overview->sessions, i));
    page_lay_out_sum(page, &overview->sum);
}

json_t *overview_json(const struct overview *overview)
{
    AUTO_BUF struct buf headline = {0};
    add_headline(&headline, overview);
    json_t *json = report_sum_json(&overview->sum);
    json_object_set_new(json, "headline", json_text(headline.data));
    json_object_set(json, "sessions", overview->sessions);
    return json;
}

void overview_free(struct overview *overview)
{
    json_decref(overview->sessions);
    report_free(&overview->sum);
}
