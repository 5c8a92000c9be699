#include "audit/report/summary.h"

#include "audit/format/phrase.h"
#include "audit/read/setting.h"
#include "audit/report/coverage.h"
#include "audit/report/report.h"
#include "policy/util/escape.h"

#define MAX_SHOWN 5
#define MAX_COMMAND_WIDTH 120

/* Reads only the refused calls, through their index, and loads the policy only if there is one. */
static int collect_denials(struct reader *reader, struct denials *denials, struct error *err)
{
    const struct session *session = reader_session(reader);
    AUTO_POLICY struct policy *own = NULL;
    AUTO_SCAN struct scan *scan = NULL;
    if (scan_open(reader, &(struct scan_filter){.decisions = DECISIONS_REFUSING}, &scan, err) < 0)
        return -1;
    const struct recorded_event *event = NULL;
    int status = 0;
    while ((status = scan_next(scan, &event, err)) > 0 && (status = denial_test(reader, event, err)) >= 0) {
        if (!status)
            continue;
        if (!denials->blocked && !denials->unenforced)
            own = setting_own_policy(session);
        denials_add(denials, reader, own, event);
    }
    denials_sort(denials);
    return status;
}

static void add_cause(struct buf *out, const struct cause *cause)
{
    const struct denial *denial = cause->first;
    AUTO_BUF struct buf text = {0};
    buf_add_str(&text, denial->phrase);
    if (denial->kind == KIND_COMMAND)
        phrase_cut(&text, MAX_COMMAND_WIDTH);
    buf_add_str(&text, "  (");
    cause_phrase_details(cause, &text);
    buf_add_char(&text, ')');
    escape_line(out, "  %s", text.data);

    denial = cause->hinted;
    const char *remedy = denial->flags ? denial->flags : denial->overlay;
    buf_truncate(&text, 0);
    if (remedy)
        buf_printf(&text, "%s %s", denial->flags ? "allow with" : "allow in an --overlay:", remedy);
    if (denial->note)
        buf_printf(&text, remedy ? "  (%s)" : "%s", denial->note);
    if (text.length)
        escape_line(out, "    %s", text.data);
}

static void add_summary(struct buf *out, const struct session *session, const struct denials *denials)
{
    AUTO_BUF struct buf text = {0};
    buf_printf(&text, "session %s: ", session->start.id);
    phrase_count(&text, session->totals.events, "event");
    buf_add_str(&text, ", ");
    denials_phrase(denials, &text);
    escape_line(out, "agenttrace: %s", text.data);

    for (size_t i = 0; i < denials->cause_count && i < MAX_SHOWN; i++)
        add_cause(out, &denials->causes[i]);
    if (denials->cause_count > MAX_SHOWN)
        buf_printf(out, "  and %s%zu more: see `agenttrace report --all`\n",
                   denials->rows.omitted ? "over " : "", denials->cause_count - MAX_SHOWN);
    if (session->start.not_recorded.count) {
        AUTO_FREE char *list = strv_join(&session->start.not_recorded, "; ");
        escape_line(out, "agenttrace: not recorded: %s", list);
    }
    buf_truncate(&text, 0);
    coverage_describe_environment(session, &text);
    if (text.length)
        escape_line(out, "agenttrace: %s", text.data);
    escape_line(out, "agenttrace: digest %s", session->totals.digest);
}

void summary_print_without_denials(const struct session *session)
{
    AUTO_BUF struct buf out = {0};
    add_summary(&out, session, &(struct denials){0});
    fputs(buf_str(&out), stderr);
}

int summary_print(const struct summary_options *options, bool *failed, struct error *err)
{
    *failed = false;
    AUTO_READER struct reader *reader = NULL;
    AUTO_REPORT struct report report = {0};
    if (reader_open(options->database, &reader, err) < 0)
        return -1;
    if (options->fail_on == FAIL_ON_FINDING ? report_collect(reader, NULL, &report, err) < 0
                                            : collect_denials(reader, &report.denials, err) < 0)
        return -1;

    AUTO_BUF struct buf out = {0}, reason = {0};
    if (!options->quiet)
        add_summary(&out, reader_session(reader), &report.denials);
    *failed = report_fails(&report, options->fail_on, &reason);
    if (*failed)
        escape_line(&out, "agenttrace: %s", reason.data);
    fputs(buf_str(&out), stderr);
    return 0;
}
