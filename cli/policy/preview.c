#include "cli/policy/preview.h"

#include "cli/run/network/layer.h"
#include "policy/util/alloc.h"

const struct cli_option preview_options[] = {
    {.name = "agent",
     .value = "NAME|none",
     .configurable = true,
     .help = "Add this agent's profile, as if it were the command"},
    {.name = "net",
     .value = "MODE",
     .choices = "open|allow|none",
     .configurable = true,
     .help = "Use this network mode"},
    {.name = "allow",
     .value = "HOST[:PORT]",
     .repeatable = true,
     .configurable = true,
     .help = "Allow a destination, as run does; implies --net allow"},
    {0},
};

/* In the order of a run. The home's layer holds the profile's file rules; without a profile it would only
 * add the names of one session's private directories. */
static int add_layers(struct run *run, struct error *err)
{
    AUTO_FREE void *agent = xcalloc(1, feature_profile.state_size);
    AUTO_FREE void *home = xcalloc(1, feature_home.state_size);
    int status = run->argv.count > 0 ? feature_profile.layers(run, agent, err) : 0;
    if (status == 0 && run->profile)
        status = feature_home.layers(run, home, err);
    if (status == 0)
        status = network_layer_add(run, &(struct network_choice){0}, err);
    if (status == 0)
        status = feature_optional.layers(run, NULL, err);
    feature_home.finish(run, home);
    feature_profile.finish(run, agent);
    return status;
}

int policy_preview(const struct arguments *arguments, struct policy **out, struct error *err)
{
    AUTO_POLICY struct policy *policy = NULL;
    if (policy_setup_begin(arguments, &policy, err) < 0)
        return EXIT_BAD_POLICY;
    AUTO_FREE char *workspace = xstrdup(policy_variable(policy, "PROJECT_ROOT"));
    char session_id[] = "SESSION";
    struct run run = {.arguments = arguments,
                      .dry_run = true,
                      .workspace = workspace,
                      .session_id = session_id,
                      .draft = policy};
    /* The agent's name stands for the command, so that its executables are found on PATH. */
    const char *agent = arguments_value(arguments, "agent");
    if (agent)
        strv_add(&run.argv, agent);
    int status = add_layers(&run, err);
    strv_free(&run.argv);
    if (status != 0)
        return status;
    if (policy_setup_finish(arguments, policy, false, err) < 0)
        return EXIT_BAD_POLICY;
    *out = TAKE(policy);
    return 0;
}
