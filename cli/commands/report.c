#include "audit/report/report.h"

#include "audit/format/json.h"
#include "audit/report/overview.h"
#include "audit/steps/effects.h"
#include "cli/command.h"
#include "cli/commands/session.h"
#include "cli/directories.h"
#include "policy/util/text.h"

static const struct cli_option options[] = {
    {.name = "format", .value = "FORMAT", .choices = "text|json|markdown|html", .help = "Default: text"},
    {.name = "all", .help = "Cut no list to fit the screen"},
    {.name = "contents", .help = "With --format html: include each step's diff, and so your files' contents"},
    {.name = "label", .value = "K=V", .repeatable = true, .help = "Sum up the sessions with this label"},
    {.name = "fail-on",
     .value = "WHAT",
     .choices = "denied|finding",
     .help = "Exit 1 if a call was denied, or on a finding of medium or high severity"},
    {0},
};

static int print(const struct arguments *arguments, const struct report *report, struct reader *reader,
                 const char *contents_from, struct error *err)
{
    const char *format = arguments_value(arguments, "format");
    bool all = arguments_flag(arguments, "all");
    AUTO_BUF struct buf out = {0};
    if (!format || text_equal(format, "text")) {
        struct text_options text = cli_text_options(all);
        report_text(report, &text, &out);
    } else if (text_equal(format, "markdown")) {
        report_markdown(report, all, &out);
    } else if (text_equal(format, "json")) {
        json_auto_t *json = report_json(report);
        json_print(json, &out);
    } else {
        return report_html(report, reader, contents_from, stdout, err);
    }
    fputs(buf_str(&out), stdout);
    return 0;
}

static int apply_fail_on(const struct arguments *arguments, const struct report *report)
{
    AUTO_BUF struct buf reason = {0};
    if (!report_fails(report, fail_on_parse(arguments_value(arguments, "fail-on")), &reason))
        return 0;
    fflush(stdout);
    return cli_failf(EXIT_NO, "%s", reason.data);
}

static int report_one(const struct arguments *arguments)
{
    bool contents = arguments_flag(arguments, "contents");
    if (contents && !text_equal(arguments_value(arguments, "format") ?: "", "html"))
        return cli_failf(EXIT_USAGE, "--contents needs --format html");
    AUTO_SESSION_ENTRY struct session_entry session = {0};
    int status = cli_session_find(arguments_operand(arguments, 0), &session);
    if (status != 0)
        return status;
    if (contents && !session.directory)
        return cli_failf(EXIT_BAD_SESSION, "%s is only a record, and holds no contents", session.database);

    struct error err;
    AUTO_READER struct reader *reader = NULL;
    AUTO_REPORT struct report report = {0};
    if (session_open(&session, &reader, &err) < 0 ||
        report_collect(reader, session.directory, &report, &err) < 0 ||
        steps_load(reader, &report.steps, &err) < 0 ||
        steps_add_effects(reader, session.directory, &report.steps, &err) < 0 ||
        print(arguments, &report, reader, contents ? session.directory : NULL, &err) < 0)
        return cli_fail(EXIT_BAD_SESSION, &err);
    return apply_fail_on(arguments, &report);
}

static int add_to_overview(const struct arguments *arguments, const struct session_entry *entry, bool named,
                           struct overview *overview)
{
    struct error err;
    AUTO_READER struct reader *reader = NULL;
    AUTO_REPORT struct report report = {0};
    /* Whether an unreadable record has the label cannot be known. */
    if (session_open(entry, &reader, &err) < 0)
        return cli_failf(named ? EXIT_BAD_SESSION : 0, "%s%s", named ? "" : "left out: ", err.message);
    if (!strv_contains_all(&reader_session(reader)->start.labels, arguments_values(arguments, "label")))
        return 0;
    if (report_collect(reader, entry->directory, &report, &err) < 0)
        return cli_fail(EXIT_BAD_SESSION, &err);
    overview_add(overview, &report);
    return 0;
}

static int gather(const struct arguments *arguments, struct overview *overview)
{
    const struct strv *names = arguments_operands(arguments);
    AUTO_SESSION_LIST struct session_list all = {0};
    struct error err;
    int status = !names->count && sessions_list(directories_sessions(), &all, &err) < 0
                     ? cli_fail(EXIT_BAD_SESSION, &err)
                     : 0;
    for (size_t i = all.count; status == 0 && i-- > 0;)
        status = add_to_overview(arguments, &all.items[i], false, overview);
    for (size_t i = 0; status == 0 && i < names->count; i++) {
        AUTO_SESSION_ENTRY struct session_entry entry = {0};
        status =
            cli_session_find(names->items[i], &entry) ?: add_to_overview(arguments, &entry, true, overview);
    }
    if (status == 0 && !overview->sessions)
        return cli_failf(EXIT_BAD_SESSION,
                         "no session has that label; `agenttrace sessions` shows the labels");
    return status;
}

static int report_several(const struct arguments *arguments)
{
    const char *format = arguments_value(arguments, "format") ?: "text";
    if (text_equal(format, "html") || arguments_flag(arguments, "contents"))
        return cli_failf(EXIT_USAGE, "the HTML page shows one session; for several, use --format markdown");
    CLEANUP(overview_free) struct overview overview = {0};
    int status = gather(arguments, &overview);
    if (status != 0)
        return status;
    overview_finish(&overview);
    AUTO_BUF struct buf out = {0};
    bool all = arguments_flag(arguments, "all");
    if (text_equal(format, "json")) {
        json_auto_t *json = overview_json(&overview);
        json_print(json, &out);
    } else {
        struct page page = text_equal(format, "text") ? report_text_page(cli_text_options(all), &out)
                                                      : report_markdown_page(all, &out);
        overview_lay_out(&page, &overview);
    }
    fputs(out.data + (out.data[0] == '\n'), stdout);
    return apply_fail_on(arguments, &overview.sum);
}

static int run(const struct arguments *arguments)
{
    bool several = arguments_operands(arguments)->count > 1 || arguments_flag(arguments, "label");
    return several ? report_several(arguments) : report_one(arguments);
}

const struct command command_report = {
    .name = "report",
    .operands = "[SESSION...]",
    .max_operands = -1,
    .summary = "Show what a session did, and what deserves a look",
    .description =
        "The report gives the outcome, what was not recorded, findings by severity, denials with the "
        "option that would allow each, each prompt with its steps, the commands that were run, the files "
        "that were created, changed and deleted, the hosts, and how often each rule decided. Several "
        "sessions, or a label, give one summary of their tasks, findings, denials and hosts.\n\n"
        "Markdown suits a pull request. HTML is one page that needs no network, with a timeline, a "
        "process tree and every event. Text is coloured on a terminal, unless NO_COLOR is set.",
    .options = {options},
    .run = run,
};
