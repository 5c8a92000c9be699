#include "audit/replay/replay.h"

#include "audit/read/setting.h"
#include "cli/command.h"
#include "cli/commands/session.h"
#include "policy/util/text.h"

static const struct cli_option options[] = {
    {.name = "policy",
     .value = "NAME|FILE",
     .help = "Judge by this policy (default: for each call, the one that was in force)"},
    {.name = "overlay", .value = "FILE", .repeatable = true, .help = "Merge this file on top"},
    {.name = "format", .value = "FORMAT", .choices = "text|json", .help = "Default: text"},
    {.name = "all", .help = "List every target, and every built-in rule that never matched"},
    {0},
};

/* The layers in the order that `run` gives them. */
static int add_layers(const struct arguments *arguments, const struct session *session, struct policy *policy,
                      struct error *err)
{
    const struct strv *overlays = arguments_values(arguments, "overlay");
    if (policy_add(policy, arguments_value(arguments, "policy"), err) < 0)
        return -1;
    for (size_t i = 0; i < overlays->count; i++)
        if (policy_add_file(policy, overlays->items[i], err) < 0)
            return -1;
    AUTO_POLICY struct policy *own = setting_own_policy(session);
    if (setting_add_run_rules(session, own, policy, err) < 0)
        return -1;
    return policy_finish(policy, err);
}

static int replay_one(const struct arguments *arguments, const char *name, struct replay *replay)
{
    AUTO_READER struct reader *reader = NULL;
    int status = cli_session_open(name, &reader);
    if (status != 0)
        return status;
    const struct session *session = reader_session(reader);
    AUTO_POLICY struct policy *policy = NULL;
    struct error err;
    if (setting_new_policy(session, &policy, &err) < 0)
        return cli_fail(EXIT_BAD_SESSION, &err);
    bool own = !arguments_flag(arguments, "policy");
    if (own)
        policy_free(TAKE(policy));
    if (own ? setting_load_policies(session, arguments_values(arguments, "overlay"), &policy, &err) < 0
            : add_layers(arguments, session, policy, &err) < 0)
        return cli_fail(EXIT_BAD_POLICY, &err);
    const struct strv *warnings = policy_warnings(policy);
    for (size_t i = 0; !replay->sessions.count && i < warnings->count; i++)
        cli_say("warning: %s", warnings->items[i]);
    return replay_session(replay, reader, policy, &err) < 0 ? cli_fail(EXIT_BAD_SESSION, &err) : 0;
}

static int run(const struct arguments *arguments)
{
    AUTO_REPLAY struct replay replay = {0};
    for (size_t i = 0; i == 0 || i < arguments_operands(arguments)->count; i++) {
        int status = replay_one(arguments, arguments_operand(arguments, i), &replay);
        if (status != 0)
            return status;
    }
    const char *format = arguments_value(arguments, "format");
    AUTO_BUF struct buf out = {0};
    if (format && text_equal(format, "json"))
        replay_json(&replay, &out);
    else
        replay_text(&replay, arguments_flag(arguments, "all"), &out);
    fputs(buf_str(&out), stdout);
    return replay_differs(&replay) ? EXIT_NO : 0;
}

const struct command command_replay = {
    .name = "replay",
    .operands = "[SESSION...]",
    .max_operands = -1,
    .summary = "Judge recorded sessions against another policy",
    .description =
        "Nothing is run. Each recorded call is judged again with the session's own variables and agent "
        "profile, so a database from another machine works. The result groups what would be newly "
        "denied or allowed, and lists the rules that never matched. A verdict that depends on masked "
        "text is undecidable, which is no difference. It exits 1 when a verdict would change.",
    .options = {options},
    .run = run,
};
