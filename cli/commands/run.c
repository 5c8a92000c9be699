/* `agenttrace run`: plans the session, opens its record, supervises it, and tells how it ended. */
#include "audit/mask/mask.h"
#include "audit/read/denial.h"
#include "audit/record/recorder.h"
#include "audit/report/summary.h"
#include "cli/control/approvals.h"
#include "cli/control/protocol.h"
#include "cli/directories.h"
#include "cli/policy/setup.h"
#include "cli/run/headless/result.h"
#include "cli/run/plan.h"
#include "cli/tasks/batch.h"
#include "policy/profile.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

#include <jansson.h>
#include <signal.h>

static const struct cli_option options[] = {
    {.name = "audit-only", .configurable = true, .help = "Judge and record every call, but enforce no rule"},
    {.name = "stacks", .configurable = true, .help = "Record a native stack at each denial"},
    {.name = "db", .value = "FILE", .help = "Write the record to this new file"},
    {.name = "label",
     .value = "KEY=VALUE",
     .repeatable = true,
     .configurable = true,
     .help = "Keep a label with the session"},
    {.name = "fail-on",
     .value = "WHAT",
     .choices = "denied|finding",
     .configurable = true,
     .help = "Exit 1 when the command succeeds but a call was denied, or the report has a finding"},
    {.name = "result",
     .value = "FILE",
     .help = "Write the session's id, the cause of its end and the statuses as JSON"},
    {.name = "dry-run", .help = "Show the command, profile, layers and merged policy, and run nothing"},
    {.name = "quiet",
     .letter = 'q',
     .configurable = true,
     .help = "Print no notices and no summary; errors still show"},
    {0},
};

/* The variables that the policy used, as NAME=VALUE, from policy_print_bindings(). */
static void list_variables(const char *bindings, struct strv *out)
{
    json_t *root = json_loads(bindings, 0, NULL), *value = NULL;
    const char *name = NULL;
    json_object_foreach(json_object_get(root, "variables"), name, value)
    {
        if (json_is_string(value))
            strv_add_owned(out, xasprintf("%s=%s", name, json_string_value(value)));
    }
    json_decref(root);
}

static int open_record(const struct plan *plan, struct run *run, struct error *err)
{
    const struct policy_settings *settings = policy_settings(run->policy);
    AUTO_FREE char *cwd = getcwd(NULL, 0);
    AUTO_BUF struct buf policy = {0}, bindings = {0};
    policy_print(run->policy, &policy);
    policy_print_bindings(run->policy, &bindings);
    AUTO_STRV struct strv variables = {0};
    list_variables(buf_str(&bindings), &variables);

    /* Secrets come in with the caller's environment, and with what the options added to the command's. */
    AUTO_STRV struct strv environment = {0};
    for (char **entry = environ; *entry; entry++)
        strv_add(&environment, *entry);
    for (size_t i = 0; i < run->environment.count; i++)
        strv_add_unique(&environment, run->environment.items[i]);

    struct recorder_options record = {
        .sessions = directories_sessions(),
        .database = plan->database,
        .environment = environment.items,
        .secrets = run->secrets,
        .start =
            {
                .id = run->session_id,
                .command = run->argv,
                .cwd = cwd,
                .workspace = run->workspace,
                .home = directories_home(),
                .labels = *arguments_values(run->arguments, "label"),
                .agent = run->profile ? run->profile->name : NULL,
                .task = run->task,
                .audit_only = run->audit_only,
                .policy_name = policy_name(run->policy),
                .policy = policy.data,
                .variables = variables,
                .policy_state = bindings.data,
                .retention_days = (int64_t)settings->retention_days,
                .layers = run->layers,
                .not_recorded = run->not_recorded,
                .removed_variables = run->removed_variables,
                .inherited_keys = run->inherited_keys,
                .skip_allowed = !settings->log_allowed,
            },
    };
    if (recorder_create(&record, &run->recorder, err) < 0)
        return EXIT_CANNOT_RECORD;
    run->options.sink = recorder_sink(run->recorder);
    return 0;
}

static void ignore_signal(int signal)
{
    (void)signal;
}

/* A closed stderr or a file size limit must come back as an error, not end the supervisor. Unlike SIG_IGN,
 * a handler is not passed on to the command. */
static void survive_failed_writes(void)
{
    static const int signals[] = {SIGPIPE, SIGXFSZ};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct sigaction action;
        if (sigaction(signals[i], NULL, &action) == 0 && action.sa_handler == SIG_DFL)
            sigaction(signals[i], &(struct sigaction){.sa_handler = ignore_signal, .sa_flags = SA_RESTART},
                      NULL);
    }
}

static int start_session(const struct plan *plan, struct run *run, struct features *features,
                         struct error *err)
{
    if (control_inside_session())
        return run_fail(EXIT_CANNOT_ENFORCE, err, 0,
                        "this is already inside session %s, and ptrace allows only one supervisor; the "
                        "command was not started",
                        getenv(SESSION_VARIABLE));
    survive_failed_writes();
    int status = open_record(plan, run, err);
    if (status == 0)
        status = features_advance(features, PHASE_START, run, err);
    if (status == 0 && tracer_new(&run->options, &run->tracer, err) < 0)
        status = EXIT_CANNOT_ENFORCE;
    if (status != 0)
        return status;
    run->launch.argv = run->argv.items;
    run->launch.envp = run->environment.items;
    return features_advance(features, PHASE_READY, run, err);
}

static void fail(const struct run *run, struct attempts_result *ending, int status, const struct error *err)
{
    ending->status = status;
    ending->cause = status == EXIT_CANNOT_RECORD    ? "record-failed"
                    : status == EXIT_CANNOT_ENFORCE ? "cannot-enforce"
                    : status == EXIT_BAD_POLICY     ? "bad-policy"
                    : status > EXIT_SIGNAL_BASE     ? "stopped"
                                                    : "not-started";
    buf_truncate(&ending->message, 0);
    mask_text(run->masker, MASK_VALUES, err->message, &ending->message);
    cli_say("%s", buf_str(&ending->message));
}

static void close_record(const struct run *run, struct attempts_result *ending, struct session_totals *totals)
{
    struct error err;
    struct session_end end = {
        .cause = ending->cause, .exit_status = ending->status, .message = ending->message.data};
    if (recorder_finish(run->recorder, &end, totals, &err) < 0 && !text_equal(ending->cause, "record-failed"))
        fail(run, ending, EXIT_CANNOT_RECORD, &err);
}

/* Judges the record while it is still open, so that it keeps the status that the run ends with.
 * Returns whether --fail-on is met. */
static bool apply_fail_on(const struct run *run, struct attempts_result *ending)
{
    const char *condition = arguments_value(run->arguments, "fail-on");
    if (!condition || text_equal(ending->cause, "record-failed"))
        return false;
    struct summary_options summary = {
        .database = recorder_database(run->recorder), .fail_on = fail_on_parse(condition), .quiet = true};
    struct error err;
    bool met = false;
    if (recorder_flush(run->recorder, &err) < 0 || summary_print(&summary, &met, &err) < 0) {
        cli_say("cannot apply --fail-on: %s", err.message);
        if (ending->status == 0)
            ending->status = EXIT_BAD_SESSION;
    } else if (met && ending->status == 0) {
        ending->status = EXIT_NO;
        buf_printf(&ending->message, "the command succeeded, and --fail-on %s was met", condition);
    }
    return met;
}

static void summarise(const struct run *run, const struct attempts_result *ending,
                      const struct session_totals *totals)
{
    if (ending->leftovers > 0)
        run_say(run, "ended %u left-over process%s; --wait waits instead", ending->leftovers,
                ending->leftovers == 1 ? "" : "es");
    if (run->quiet)
        return;
    if (!recorder_may_hold_denial(run->recorder)) {
        summary_print_without_denials(
            &(struct session){.start = {.id = run->session_id,
                                        .not_recorded = *recorder_omissions(run->recorder),
                                        .removed_variables = run->removed_variables},
                              .totals = *totals});
        return;
    }
    struct summary_options summary = {.database = recorder_database(run->recorder)};
    struct error err;
    bool met = false;
    if (summary_print(&summary, &met, &err) < 0)
        cli_say("cannot sum up the session: %s", err.message);
}

static int64_t count_denials(const struct run *run)
{
    AUTO_READER struct reader *reader = NULL;
    struct error ignored;
    if (!recorder_may_hold_denial(run->recorder))
        return 0;
    return reader_open(recorder_database(run->recorder), &reader, &ignored) < 0
               ? -1
               : denial_count(reader, &ignored);
}

/* Closes the record, if there is one, and tells the user and --result how the run ended. */
static void conclude(const struct run *run, struct attempts_result *ending, const struct result_file *file)
{
    struct session_totals totals = {0};
    struct result result = {.run = run, .attempts = ending, .denials = -1};
    if (run->recorder) {
        result.fail_on_met = apply_fail_on(run, ending);
        close_record(run, ending, &totals);
        result.totals = &totals;
        result.denials = file->fd >= 0 ? count_denials(run) : -1;
        result.database = recorder_database(run->recorder);
        if (!text_equal(ending->cause, "record-failed") && (ending->started || totals.denials > 0))
            summarise(run, ending, &totals);
    }
    struct error err;
    if (file->fd >= 0 && result_file_write(file, &result, &err) < 0) {
        cli_say("--result: %s", err.message);
        if (ending->status == 0)
            ending->status = EXIT_CANNOT_RECORD;
    }
}

static int open_result(const struct arguments *arguments, struct result_file *file, struct error *err)
{
    const char *path = arguments_value(arguments, "result"), *database = arguments_value(arguments, "db");
    if (!path || arguments_flag(arguments, "dry-run"))
        return 0;
    AUTO_FREE char *resolved = directories_resolve(path);
    AUTO_FREE char *record = database ? directories_resolve(database) : NULL;
    if (record && text_equal(resolved, record))
        return run_fail(EXIT_USAGE, err, 0, "%s is also the --db file", path);
    return result_file_open(path, file, err) < 0 ? EXIT_CANNOT_RECORD : 0;
}

static int run_session(const struct arguments *arguments, const struct assignment *assignment)
{
    struct error err = {0};
    CLEANUP(result_file_close) struct result_file file = {.fd = -1};
    int status = open_result(arguments, &file, &err);
    if (status != 0)
        return cli_failf(status, "--result: %s", err.message);

    struct run run = {.arguments = arguments, .assignment = *assignment};
    struct plan plan = {0};
    struct features *features = features_new();
    CLEANUP(attempts_result_free) struct attempts_result ending = {.cause = "not-started"};
    status = plan_make(&plan, &run, features, &err);
    if (status == 0 && !run.dry_run)
        status = start_session(&plan, &run, features, &err);

    if (status != 0)
        fail(&run, &ending, status, &err);
    else if (run.dry_run)
        plan_print(&plan, &run, features);
    else
        attempts_run(&run, &ending);

    features_finish(features, &run);
    conclude(&run, &ending, &file);

    /* Only now: until the record is closed, the tracer's handlers keep a late signal from ending us. */
    if (run.tracer)
        tracer_free(run.tracer);
    approvals_free(run.approvals);
    recorder_free(run.recorder);
    plan_free(&plan, &run);
    return ending.status;
}

static int run_command(const struct arguments *arguments)
{
    if (!batch_is_wanted(arguments))
        return run_session(arguments, &(struct assignment){0});
    struct error err;
    CLEANUP(result_file_close) struct result_file file = {.fd = -1};
    int status = open_result(arguments, &file, &err);
    return status ? cli_failf(status, "--result: %s", err.message) : batch_run(arguments, run_session, &file);
}

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct option_group groups[] = {
    {"Most people need only these", NAMES("rw", "with", "allow", "secret", "ask")},
    {"Policy", NAMES("ro", "deny", "socket", "policy", "overlay", "workspace", "audit-only")},
    {"Questions and grants", NAMES("approval-timeout", "notify", "approver", "fixed-policy")},
    {"Network", NAMES("net", "proxy", "no-gate")},
    {"Agent and environment", NAMES("agent", "env", "clean-env", "home", "ephemeral-home")},
    {"Confinement", NAMES("nested", "fast", "user", "keep-caps", "require")},
    {"Limits and lifetime", NAMES("timeout", "max-pids", "max-memory", "wait")},
    {"Unattended runs",
     NAMES("task", "headless", "check", "check-timeout", "attempts", "fail-on", "result", "tasks", "again",
           "judge", "commit", "commit-allow", "push", "accept-git-changes")},
    {"Record and undo",
     NAMES("db", "label", "stacks", "no-transcript", "no-undo", "undo-max-size", "undo-skip")},
    {0},
};

const struct command command_run = {
    .name = "run",
    .operands = "[--] COMMAND [ARG...]",
    .min_operands = 1,
    .max_operands = -1,
    .options_end_after = 1,
    .summary = "Run a command under a policy, and record what it does",
    .description =
        "For example: agenttrace run -- codex\n\n"
        "COMMAND is started as it is given, never through a shell. Options end at '--' or at the first "
        "word that is not one. The exit status is the command's own, or 128 plus its signal; 124 after a "
        "time-out; 126 or 127 when it cannot be started; 1 when --check or --fail-on found something, or a "
        "task did not pass; 64 for bad usage; 74 when the record cannot be written; 77 when the policy "
        "cannot be enforced; and 78 for a bad policy or configuration.",
    .groups = groups,
    .options = {policy_options, options, batch_options},
    .more_options = features_options,
    .run = run_command,
};
