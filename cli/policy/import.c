#include "policy/import.h"
#include "cli/policy/setup.h"

/* What is printed must load: a path or host that means nothing here is better refused now. */
static int check_loads(const char *path, const struct import *import, struct error *err)
{
    AUTO_POLICY struct policy *policy = policy_new(&(struct policy_context){.workspace = "/", .home = "/"});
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
    .summary = "Convert sandbox-runtime settings or an OpenShell policy",
    .description =
        "Prints the policy as YAML. Whatever could not be carried over is listed on standard error, "
        "and in comments at the top. An agentsh policy needs no import.",
    .run = import_file,
};
