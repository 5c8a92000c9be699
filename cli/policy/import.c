#include "policy/import.h"
#include "cli/policy/setup.h"
#include "policy/util/text.h"

#include <unistd.h>

/* What is printed must load: a path or host that means nothing here is better refused now. */
static int check_loads(const char *path, const struct import *import, struct error *err)
{
    AUTO_POLICY struct policy *policy =
        policy_new(&(struct policy_context){.workspace = "/", .home = "/", .environment = environ});
    if (policy_add_text(policy, "the converted policy", import->yaml.data, import->yaml.length, err) < 0)
        return error_prefix(err, "%s", path);
    return 0;
}

static int import_file(const struct arguments *arguments)
{
    const char *path = arguments_operand(arguments, 0);
    AUTO_YAML struct yaml_file *file = NULL;
    AUTO_IMPORT struct import import = {0};
    struct error err;
    if (text_ends_with(path, ".toml"))
        return cli_failf(
            EXIT_BAD_POLICY,
            "%s is TOML, as Codex's settings and Gemini CLI's policies are; none of those can be imported",
            path);
    if (yaml_read(path, &file, &err) < 0 || policy_import(file, &import, &err) < 0 ||
        check_loads(path, &import, &err) < 0)
        return cli_fail(EXIT_BAD_POLICY, &err);
    fputs(import.yaml.data, stdout);
    for (size_t i = 0; i < import.lost.count; i++)
        cli_say("not carried over: %s", import.lost.items[i]);
    return 0;
}

const struct command command_policy_import = {
    .name = "policy import",
    .operands = "FILE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Convert another tool's settings or policy",
    .description =
        "Takes settings of sandbox-runtime or Claude Code, or a policy of OpenShell or agentsh, and "
        "prints a policy as YAML. Whatever could not be carried over is listed on standard error, and in "
        "comments at the top. Any other format is refused, with status 78.",
    .run = import_file,
};
