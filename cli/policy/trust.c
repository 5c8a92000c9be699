#include "cli/policy/repository.h"
#include "cli/policy/setup.h"

static const struct cli_option options[] = {
    {.name = "workspace",
     .value = "DIR",
     .help = "The project's directory (default: the git root, else the current one)"},
    {.name = "revoke", .help = "Stop trusting it"},
    {0},
};

static int trust(const struct arguments *arguments)
{
    AUTO_POLICY struct policy *policy = NULL;
    AUTO_REPOSITORY_POLICY struct repository_policy file = {0};
    struct error err;
    bool trusted = !arguments_flag(arguments, "revoke");
    if (policy_new_here(arguments_value(arguments, "workspace"), &policy, &err) < 0)
        return cli_fail(EXIT_BAD_POLICY, &err);
    const char *workspace = policy_variable(policy, "PROJECT_ROOT");
    if (repository_policy_read(workspace, policy_variable(policy, "GIT_ROOT"), &file, &err) < 0)
        return cli_fail(EXIT_BAD_POLICY, &err);
    if (!file.path)
        return cli_failf(EXIT_BAD_POLICY, "there is no " REPOSITORY_POLICY " in %s", workspace);
    if ((trusted && policy_add_text(policy, file.path, buf_str(&file.text), file.text.length, &err) < 0) ||
        repository_policy_set_trust(&file, trusted, &err) < 0)
        return cli_fail(EXIT_BAD_POLICY, &err);
    if (trusted)
        cli_say("trusted %s: all of it applies, until the file changes", file.path);
    else
        cli_say("%s is no longer trusted: only its deny rules apply", file.path);
    return 0;
}

const struct command command_policy_trust = {
    .name = "policy trust",
    .operands = "",
    .summary = "Let the repository's own policy grant access",
    .description =
        "Records the hash of the workspace's .agenttrace/policy.yaml. Until then, and again after any "
        "change to the file, only its deny rules apply. Read the file first.",
    .options = {options},
    .run = trust,
};
