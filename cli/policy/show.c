#include "audit/mask/mask.h"
#include "cli/commands/session.h"
#include "cli/options/arguments.h"
#include "cli/policy/preview.h"
#include "policy/util/escape.h"

static void add_comment(struct buf *out, const char *label, const char *text)
{
    buf_printf(out, "# %s", label);
    escape_terminal(out, text);
    buf_add_char(out, '\n');
}

static int show_session(const struct arguments *arguments)
{
    for (size_t i = 0; i < arguments->setting_count; i++) {
        const struct setting *setting = &arguments->settings[i];
        if (setting->values.count > 0 && !setting->origin)
            return cli_failf(EXIT_USAGE, "--%s cannot change the policy that a session ran under",
                             setting->option->name);
    }
    AUTO_READER struct reader *reader = NULL;
    int status = cli_session_open(arguments_operand(arguments, 0), &reader);
    if (status != 0)
        return status;
    const struct session_start *start = &reader_session(reader)->start;
    AUTO_BUF struct buf out = {0};
    add_comment(&out, "The policy of session ", start->id);
    if (start->audit_only)
        add_comment(&out, "It was not enforced: ", "--audit-only");
    for (size_t i = 0; i < start->variables.count; i++)
        add_comment(&out, "", start->variables.items[i]);
    escape_terminal_lines(&out, start->policy);
    fputs(out.data, stdout);
    return 0;
}

static int show(const struct arguments *arguments)
{
    if (arguments_operand(arguments, 0))
        return show_session(arguments);
    AUTO_POLICY struct policy *policy = NULL;
    struct error err;
    int status = policy_preview(arguments, &policy, &err);
    if (status != 0)
        return cli_fail(status, &err);
    AUTO_BUF struct buf text = {0};
    AUTO_BUF struct buf out = {0};
    add_comment(&text, "PROJECT_ROOT=", policy_variable(policy, "PROJECT_ROOT"));
    add_comment(&text, "GIT_ROOT=", policy_variable(policy, "GIT_ROOT"));
    add_comment(&text, "HOME=", policy_variable(policy, "HOME"));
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
    .options = {policy_options, preview_options},
    .run = show,
};
