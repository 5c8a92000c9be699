#include "policy/lint.h"
#include "cli/policy/setup.h"
#include "policy/import/agentsh.h"
#include "policy/util/escape.h"

static const struct cli_option options[] = {
    {.name = "workspace", .value = "DIR", .help = "What ${PROJECT_ROOT} stands for"},
    {0},
};

/* `file` may also be the name of a built-in policy, which has no differences. */
static void find_agentsh_differences(const char *file, struct strv *findings)
{
    AUTO_YAML struct yaml_file *parsed = NULL;
    const struct yaml_value *document = NULL;
    struct error ignored;
    size_t before = findings->count;
    if (yaml_read(file, &parsed, &ignored) == 0 && yaml_root(parsed, &document, &ignored) == 0)
        agentsh_list_differences(document, findings);
    if (findings->count > before)
        cli_say(AGENTSH_ADVICE);
}

static int lint(const struct arguments *arguments)
{
    const char *file = arguments_operand(arguments, 0);
    AUTO_POLICY struct policy *policy = NULL;
    struct error err;
    if (policy_new_here(arguments_value(arguments, "workspace"), &policy, &err) < 0 ||
        policy_add(policy, file, &err) < 0 || policy_finish(policy, &err) < 0)
        return cli_fail(EXIT_BAD_POLICY, &err);

    AUTO_STRV struct strv findings = {0};
    AUTO_BUF struct buf out = {0};
    policy_lint(policy, &findings);
    find_agentsh_differences(file, &findings);
    for (size_t i = 0; i < findings.count; i++)
        escape_line(&out, "%s", findings.items[i]);
    if (findings.count == 0) {
        escape_terminal(&out, file);
        buf_printf(&out, ": no problems in %zu rules\n", policy_rule_count(policy));
    }
    fputs(out.data, stdout);
    return findings.count > 0 ? EXIT_NO : 0;
}

const struct command command_policy_lint = {
    .name = "policy lint",
    .operands = "FILE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Find mistakes in a policy",
    .description = "Reports rules that can never match because an earlier one shadows them, duplicate names, "
                   "grants that expose credentials, glob-style text in a regular expression, keys that are "
                   "not enforced, and what means more in agentsh than here. Exits with 1 if it finds any, "
                   "and with 78 if the policy does not load.",
    .options = {options},
    .run = lint,
};
