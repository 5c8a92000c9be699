#include "audit/report/coverage.h"

#include "audit/format/phrase.h"
#include "audit/undo/store/status.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

#define MAX_GAPS 5
#define MAX_VARIABLES 6

void coverage_describe_environment(const struct session *session, struct buf *out)
{
    const struct strv *names = &session->start.removed_variables;
    for (size_t i = 0; i < names->count && i < MAX_VARIABLES; i++)
        buf_printf(out, "%s %s", i ? "," : "removed from the environment:", names->items[i]);
    if (names->count > MAX_VARIABLES)
        buf_printf(out, ", and %zu more", names->count - MAX_VARIABLES);
    if (names->count)
        buf_add_str(out, " (--env NAME passes one)");
}

void coverage_describe(const struct session *session, struct strv *out)
{
    const struct session_start *start = &session->start;
    const char *cause = session->end.cause;
    size_t before = out->count;
    if (start->not_recorded.count) {
        AUTO_FREE char *list = strv_join(&start->not_recorded, "; ");
        strv_add_owned(out, xasprintf("Not recorded: %s.", list));
    }
    if (session->live || text_equal(cause, CAUSE_SNAPSHOT))
        strv_add(out, "The session had not ended: this is the record so far.");
    else if (!cause[0] || text_equal(cause, CAUSE_INTERRUPTED))
        strv_add(out, "The supervisor died, which ended the session: the last calls may have no result.");
    if (out->count == before)
        strv_add(out, "Every supervised call was recorded.");
    if (start->audit_only)
        strv_add(out, "Rules were not enforced (--audit-only): what they deny did happen.");
    AUTO_BUF struct buf removed = {0};
    coverage_describe_environment(session, &removed);
    if (removed.length)
        strv_add_owned(out, xasprintf("Variables %s.", removed.data));
    AUTO_FREE char *keys = strv_join(&start->inherited_keys, ", ");
    if (*keys)
        strv_add_owned(
            out,
            xasprintf("The agent's commands inherited the real %s; --secret agent gives them a stand-in.",
                      keys));
}

static void describe_gaps(const struct undo_status *status, struct strv *out)
{
    AUTO_BUF struct buf line = {0};
    for (size_t i = 0; i < status->gap_count && i < MAX_GAPS; i++)
        buf_printf(&line, "%s %s (%s)", i ? "," : "Not undoable:", status->gaps[i].path,
                   status->gaps[i].reason);
    if (status->gap_count > MAX_GAPS)
        buf_printf(&line, ", and %zu more", status->gap_count - MAX_GAPS);
    if (line.length)
        strv_add_owned(out, xasprintf("%s.", line.data));
}

void coverage_describe_undo(const struct session *session, const char *directory, struct strv *out)
{
    struct undo_status status = {0};
    struct error err;
    const char *id = session->start.id;
    if (undo_status_read(directory, &status, &err) < 0)
        strv_add_owned(out, xasprintf("The undo store cannot be read: %s.", err.message));
    else if (!status.present)
        strv_add(out, "Not undoable: this record has no undo store.");
    else if (status.has_changes)
        strv_add_owned(out, xasprintf("To see the changes: agenttrace diff %s (undo takes them back)", id));
    describe_gaps(&status, out);
    for (size_t i = 0; i < status.run_count; i++) {
        AUTO_BUF struct buf time = {0};
        phrase_time(&time, status.runs[i].time_ns);
        strv_add_owned(out, xasprintf("At %s, %s.", time.data, status.runs[i].text));
    }
    undo_status_free(&status);
}
