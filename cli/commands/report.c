#include "audit/report/report.h"

#include "audit/format/json.h"
#include "audit/steps/effects.h"
#include "cli/command.h"
#include "cli/commands/session.h"
#include "policy/util/text.h"

static const struct cli_option options[] = {
    {.name = "format", .value = "FORMAT", .choices = "text|json|markdown|html", .help = "Default: text"},
    {.name = "all", .help = "Cut no list to fit the screen"},
    {.name = "contents", .help = "With --format html: include each step's diff, and so your files' contents"},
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

static int run(const struct arguments *arguments)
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

    AUTO_BUF struct buf reason = {0};
    if (!report_fails(&report, fail_on_parse(arguments_value(arguments, "fail-on")), &reason))
        return 0;
    fflush(stdout);
    return cli_failf(EXIT_NO, "%s", reason.data);
}

const struct command command_report = {
    .name = "report",
    .operands = "[SESSION]",
    .max_operands = 1,
    .summary = "Show what a session did, and what deserves a look",
    .description =
        "The report gives the outcome, what was not recorded, findings by severity, denials with the "
        "option that would allow each, each prompt with its steps, the commands that were run, the files "
        "that were created, "
        "changed and deleted, the hosts, and how often each rule decided.\n\n"
        "Markdown suits a pull request. HTML is one page that needs no network, with a timeline, a "
        "process tree and every event. Text is coloured on a terminal, unless NO_COLOR is set.",
    .options = {options},
    .run = run,
};
