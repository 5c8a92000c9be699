#include "audit/format/json.h"
#include "audit/steps/show.h"
#include "cli/command.h"
#include "cli/commands/session.h"
#include "policy/util/text.h"

#define FORMAT_VERSION 1

static const struct cli_option options[] = {
    {.name = "format", .value = "FORMAT", .choices = "text|json", .help = "Default: text"},
    {.name = "all", .help = "Cut no list and no command to fit the screen"},
    {0},
};

static void add_json(const struct step_list *list, const struct session *session, struct buf *out)
{
    json_auto_t *json =
        JSON_OBJECT_OF({"version", json_integer(FORMAT_VERSION)}, {"session", json_text(session->start.id)},
                       {"live", json_boolean(session->live)});
    steps_add_json(json, list, session, SIZE_MAX);
    json_print(json, out);
}

static int run(const struct arguments *arguments)
{
    AUTO_SESSION_ENTRY struct session_entry entry = {0};
    int status = cli_session_find(arguments_operand(arguments, 0), &entry);
    if (status != 0)
        return status;
    struct error err;
    AUTO_READER struct reader *reader = NULL;
    AUTO_STEPS struct step_list list = {0};
    if (session_open(&entry, &reader, &err) < 0 || steps_load(reader, &list, &err) < 0 ||
        steps_add_effects(reader, entry.directory, &list, &err) < 0)
        return cli_fail(EXIT_BAD_SESSION, &err);

    const struct session *session = reader_session(reader);
    AUTO_BUF struct buf out = {0};
    if (text_equal(arguments_value(arguments, "format") ?: "", "json")) {
        add_json(&list, session, &out);
    } else {
        struct page page = report_text_page(cli_text_options(arguments_flag(arguments, "all")), &out);
        steps_lay_out(&page, &list, session, false);
    }
    fputs(buf_str(&out) + strspn(buf_str(&out), "\n"), stdout);
    fflush(stdout);
    if (!list.count)
        cli_say("session %s has no steps%s", session->start.id, session->live ? " yet" : "");
    else if (*session->start.agent && !list.prompt_count)
        cli_say("no prompts are known: the agent's transcript was not found, not understood, or not read");
    cli_session_say_gaps(session);
    return 0;
}

const struct command command_steps = {
    .name = "steps",
    .operands = "[SESSION]",
    .max_operands = 1,
    .summary = "List a session's prompts, their steps, and what each step did",
    .description =
        "A step is one command of the agent with all that it started, or one run of the agent's own edits. "
        "Each is shown with the files that it changed, the hosts that it reached and the calls that were "
        "denied. The numbers are those that `diff` and `undo` take. It works while the session runs.",
    .options = {options},
    .run = run,
};
