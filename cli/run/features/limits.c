/* Limits on the session, from the options and the policy's resource_limits. The tracer enforces them. */
#include "cli/run/run.h"
#include "cli/run/shown.h"
#include "policy/policy.h"

#include <limits.h>

enum {
    MEBIBYTE = 1 << 20
};

static const struct cli_option options[] = {
    {.name = "timeout",
     .value = "DURATION",
     .configurable = true,
     .help = "End the session after this long (90s, 30m, 2h), and exit 124"},
    {.name = "max-pids",
     .value = "N",
     .configurable = true,
     .help = "Refuse to start more than N processes at once"},
    {.name = "max-memory",
     .value = "SIZE",
     .configurable = true,
     .help = "End the session when its resident memory exceeds this (512M, 4G)"},
    {.name = "wait", .configurable = true, .help = "Wait for left-over processes instead of ending them"},
    {0},
};

/* The policy's limits count as rules, which --audit-only does not enforce. */
static void take_policy_limits(struct run *run)
{
    const struct policy_settings *settings = policy_settings(run->policy);
    run->timeout_ms = settings->session_timeout_ms;
    run->options.limits = (struct tracer_limits){
        .max_processes = settings->pids_max > UINT_MAX ? UINT_MAX : (unsigned)settings->pids_max,
        .max_memory =
            settings->max_memory_mb > UINT64_MAX / MEBIBYTE ? 0 : settings->max_memory_mb * MEBIBYTE,
        .command_timeout_ms = settings->command_timeout_ms,
        .idle_timeout_ms = settings->idle_timeout_ms,
    };
}

static int prepare(struct run *run, void *state, struct error *err)
{
    (void)state;
    if (!run->audit_only)
        take_policy_limits(run);
    run->options.wait = arguments_flag(run->arguments, "wait");

    struct tracer_limits *limits = &run->options.limits;
    int status = arguments_duration(run->arguments, "timeout", &run->timeout_ms, err);
    if (status == 0)
        status = arguments_count(run->arguments, "max-pids", &limits->max_processes, err);
    if (status == 0)
        status = arguments_size(run->arguments, "max-memory", &limits->max_memory, err);
    if (status == 0 && limits->max_memory > 0 && limits->max_memory < MEBIBYTE)
        return run_fail(EXIT_USAGE, err, 0, "--max-memory: nothing runs in %s; give a unit, as in 512M",
                        shown_size(limits->max_memory).text);
    return status;
}

static void describe(const struct run *run, void *state, struct buf *out)
{
    (void)state;
    const struct tracer_limits *limits = &run->options.limits;
    if (run->timeout_ms)
        buf_printf(out, "timeout: %s\n", shown_duration(run->timeout_ms).text);
    if (limits->command_timeout_ms)
        buf_printf(out, "command timeout: %s\n", shown_duration(limits->command_timeout_ms).text);
    if (limits->idle_timeout_ms)
        buf_printf(out, "idle timeout: %s\n", shown_duration(limits->idle_timeout_ms).text);
    if (limits->max_processes)
        buf_printf(out, "max pids: %u\n", limits->max_processes);
    if (limits->max_memory)
        buf_printf(out, "max memory: %s\n", shown_size(limits->max_memory).text);
}

const struct feature feature_limits = {
    .options = options,
    .prepare = prepare,
    .describe = describe,
};
