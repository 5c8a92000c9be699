#include "audit/format/json.h"
#include "audit/read/denial.h"
#include "cli/command.h"
#include "cli/commands/session.h"
#include "cli/directories.h"
#include "policy/util/clock.h"
#include "policy/util/escape.h"
#include "policy/util/text.h"
#include "policy/util/utf8.h"

#include <inttypes.h>

#define LONGEST_COMMAND 60
#define ROW_FORMAT "%-12s  %-16s  %-11s  %4s  %8s  %6s  "

/* `session` is NULL when the record cannot be read, and `problem` then says why. */
struct row {
    const struct session_entry *entry;
    const struct session *session;
    const char *problem;
    int64_t denials;
};

static const char *state_of(const struct row *row)
{
    if (!row->session)
        return "unreadable";
    return row->session->live ? "live" : *row->session->end.cause ? row->session->end.cause : "unfinished";
}

static void add_command(struct buf *out, const struct strv *command)
{
    AUTO_BUF struct buf words = {0};
    escape_shell_words(&words, (const char *const *)command->items, command->count);
    const char *start = buf_str(&words), *end = start;
    for (int shown = 0; *end && shown < LONGEST_COMMAND; shown++)
        utf8_take(&end);
    buf_printf(out, "%.*s%s", (int)(end - start), start, *end ? "..." : "");
}

static void print_text(const struct row *row)
{
    char started[32] = "", status[24] = "-", events[24] = "-", denials[24] = "-";
    struct tm local;
    if (localtime_r(&(time_t){row->entry->start_ns / NS_PER_SECOND}, &local))
        strftime(started, sizeof started, "%Y-%m-%d %H:%M", &local);
    if (row->session) {
        snprintf(events, sizeof events, "%" PRId64, row->session->totals.events);
        snprintf(denials, sizeof denials, "%" PRId64, row->denials);
        if (row->session->end.exit_status >= 0)
            snprintf(status, sizeof status, "%" PRId64, row->session->end.exit_status);
    }
    AUTO_BUF struct buf line = {0};
    buf_printf(&line, ROW_FORMAT, row->entry->id, started, state_of(row), status, events, denials);
    const char *below_home = path_below(row->entry->workspace, directories_home());
    buf_printf(&line, "%s%s: ", below_home ? "~" : "", below_home ? below_home : row->entry->workspace);
    if (row->session)
        add_command(&line, &row->session->start.command);
    else
        buf_add_str(&line, row->problem);
    for (size_t i = 0; row->session && i < row->session->start.labels.count; i++)
        buf_printf(&line, "  [%s]", row->session->start.labels.items[i]);
    AUTO_BUF struct buf safe = {0};
    escape_terminal(&safe, line.data);
    puts(safe.data);
}

static json_t *labels_to_json(const struct strv *labels)
{
    json_t *object = json_object();
    for (size_t i = 0; i < labels->count; i++) {
        AUTO_BUF struct buf name = {0};
        escape_terminal(&name, labels->items[i]);
        buf_truncate(&name, strcspn(buf_str(&name), "="));
        const char *equals = strchr(labels->items[i], '=');
        json_object_set_new(object, buf_str(&name), json_text(equals ? equals + 1 : ""));
    }
    return object;
}

static json_t *row_to_json(const struct row *row)
{
    const struct session *session = row->session;
    json_t *object = JSON_OBJECT_OF(
        {"id", json_text(row->entry->id)}, {"state", json_text(state_of(row))},
        {"live", json_boolean(session && session->live)}, {"start_ns", json_integer(row->entry->start_ns)},
        {"workspace", json_text(row->entry->workspace)}, {"database", json_text(row->entry->database)});
    if (!session) {
        json_object_set_new(object, "error", json_text(row->problem));
        return object;
    }
    const struct session_end *end = &session->end;
    json_object_update_new(
        object,
        JSON_OBJECT_OF({"end_ns", *end->cause ? json_integer(end->end_ns) : json_null()},
                       {"exit_status", end->exit_status < 0 ? json_null() : json_integer(end->exit_status)},
                       {"command", json_texts(&session->start.command)},
                       {"labels", labels_to_json(&session->start.labels)},
                       {"not_recorded", json_texts(&session->start.not_recorded)},
                       {"events", json_integer(session->totals.events)},
                       {"denials", json_integer(row->denials)}));
    return object;
}

static int list_sessions(const struct arguments *arguments)
{
    AUTO_SESSION_LIST struct session_list list = {0};
    struct error err;
    if (sessions_list(directories_sessions(), &list, &err) < 0)
        return cli_fail(EXIT_BAD_SESSION, &err);
    const char *format = arguments_value(arguments, "format");
    json_auto_t *array = format && text_equal(format, "json") ? json_array() : NULL;
    size_t shown = 0;
    for (const struct session_entry *entry = list.items; entry != list.items + list.count; entry++) {
        if (arguments_flag(arguments, "live") && !entry->live)
            continue;
        AUTO_READER struct reader *reader = NULL;
        int64_t denials = session_open(entry, &reader, &err) == 0 ? denial_count(reader, &err) : -1;
        struct row row = {entry, denials >= 0 ? reader_session(reader) : NULL, err.message, denials};
        if (!strv_contains_all(row.session ? &row.session->start.labels : &(struct strv){0},
                               arguments_values(arguments, "label")))
            continue;
        if (!shown++ && !array)
            printf(ROW_FORMAT "%s\n", "ID", "STARTED", "STATE", "EXIT", "EVENTS", "DENIED",
                   "WORKSPACE: COMMAND");
        if (array)
            json_array_append_new(array, row_to_json(&row));
        else
            print_text(&row);
    }
    if (array) {
        AUTO_BUF struct buf text = {0};
        json_print(array, &text);
        fputs(buf_str(&text), stdout);
    } else if (!shown) {
        cli_say(list.count ? "no session matches" : "there are no sessions yet");
    }
    return 0;
}

static const struct cli_option options[] = {
    {.name = "live", .help = "Only the sessions that are running"},
    {.name = "label", .value = "K=V", .repeatable = true, .help = "Only the sessions with this label"},
    {.name = "format", .value = "FORMAT", .choices = "text|json", .help = "The output's format"},
    {0},
};

const struct command command_sessions = {
    .name = "sessions",
    .operands = "",
    .summary = "List the sessions, newest first",
    .description = "STATE is `live` while a session runs, and afterwards the cause of its end: `interrupted` "
                   "means that its supervisor was killed. Any prefix of an ID names that session.",
    .options = {options},
    .run = list_sessions,
};
