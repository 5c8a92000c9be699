#include "audit/mask/mask.h"
#include "cli/commands/session.h"
#include "cli/options/arguments.h"
#include "cli/policy/preview.h"
#include "policy/util/escape.h"

#include <inttypes.h>

static const struct cli_option options[] = {
    {.name = "at",
     .value = "SEQ",
     .help = "With SESSION: the policy that judged this event (default: the last one)"},
    {0},
};

static int choose_number(const struct arguments *arguments, struct reader *reader, size_t *number)
{
    const struct recorded_event *event = NULL;
    struct error err;
    unsigned seq = 0;
    if (arguments_count(arguments, "at", &seq, &err) != 0)
        return cli_fail(EXIT_USAGE, &err);
    int found = seq ? reader_event(reader, seq, &event, &err) : 1;
    if (found <= 0)
        return found < 0 ? cli_fail(EXIT_BAD_SESSION, &err)
                         : cli_failf(EXIT_NO, "the session has no event %u", seq);
    size_t count = reader_session(reader)->revision_count;
    *number = event && event->policy < count ? event->policy : count;
    return 0;
}

static void add_changes(struct buf *out, const struct session *session, size_t number)
{
    for (size_t i = 0; i < session->revision_count; i++) {
        const struct revision *revision = &session->revisions[i];
        buf_printf(out, "# %s at event %" PRId64 ": ", i < number ? "With the grant" : "Before the grant",
                   revision->seq);
        escape_shell_words(out, (const char *const *)revision->options.items, revision->options.count);
        buf_add_char(out, '\n');
    }
}

static int show_session(const struct arguments *arguments)
{
    for (size_t i = 0; i < arguments->setting_count; i++) {
        const struct setting *setting = &arguments->settings[i];
        if (setting->values.count > 0 && !setting->origin && setting->option != options)
            return cli_failf(EXIT_USAGE, "--%s cannot change the policy that a session ran under",
                             setting->option->name);
    }
    AUTO_READER struct reader *reader = NULL;
    int status = cli_session_open(arguments_operand(arguments, 0), &reader);
    size_t number = 0;
    if (status != 0 || (status = choose_number(arguments, reader, &number)) != 0)
        return status;
    const struct session *session = reader_session(reader);
    const struct session_start *start = &session->start;
    AUTO_BUF struct buf out = {0};
    escape_line(&out, "# The policy of session %s", start->id);
    add_changes(&out, session, number);
    if (start->audit_only)
        buf_add_str(&out, "# It was not enforced: --audit-only\n");
    for (size_t i = 0; i < start->variables.count; i++)
        escape_line(&out, "# %s", start->variables.items[i]);
    escape_terminal_lines(&out, number ? session->revisions[number - 1].policy : start->policy);
    fputs(out.data, stdout);
    return 0;
}

static int show(const struct arguments *arguments)
{
    if (arguments_operand(arguments, 0))
        return show_session(arguments);
    if (arguments_flag(arguments, "at"))
        return cli_failf(EXIT_USAGE, "--at needs a SESSION");
    AUTO_POLICY struct policy *policy = NULL;
    struct error err;
    int status = policy_preview(arguments, &policy, &err);
    if (status != 0)
        return cli_fail(status, &err);
    AUTO_BUF struct buf text = {0};
    AUTO_BUF struct buf out = {0};
    escape_line(&text, "# PROJECT_ROOT=%s", policy_variable(policy, "PROJECT_ROOT"));
    escape_line(&text, "# GIT_ROOT=%s", policy_variable(policy, "GIT_ROOT"));
    escape_line(&text, "# HOME=%s", policy_variable(policy, "HOME"));
    policy_print(policy, &text);

    struct masker *masker = masker_new();
    masker_add_environment(masker, environ);
    if (policy_settings(policy)->env_inject.count > 0)
        masker_add_environment(masker, policy_settings(policy)->env_inject.items);
    if (mask_text(masker, MASK_VALUES, text.data, &out))
        cli_say("warning: secrets in the policy are shown as " MASK_TEXT);
    masker_free(masker);
    fputs(out.data, stdout);
    return 0;
}

const struct command command_policy_show = {
    .name = "policy show",
    .operands = "[SESSION]",
    .max_operands = 1,
    .summary = "Print the merged policy",
    .description =
        "Prints, as YAML that loads again, the policy that the options add up to, or the one that a "
        "session really ran under. A comment says where each rule came from.",
    .options = {policy_options, preview_options, options},
    .run = show,
};
