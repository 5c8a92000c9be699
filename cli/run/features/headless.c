/* The options of a run that nobody attends. cli/run/headless/attempts.c acts on them. */
#include "cli/run/headless/text.h"
#include "cli/run/run.h"
#include "cli/run/shown.h"
#include "policy/revision.h"
#include "policy/util/alloc.h"

enum {
    DEFAULT_CHECK_TIMEOUT_MS = 10 * 60 * 1000,
};

static const struct cli_option options[] = {
    {.name = "task",
     .value = "TEXT|@FILE",
     .help = "Give the agent this task in its non-interactive form; implies --headless"},
    {.name = "headless",
     .configurable = true,
     .help = "Run with no terminal and no input, and deny approvals at once"},
    {.name = "check",
     .value = "COMMAND",
     .repeatable = true,
     .help = "After the command succeeds, run this shell command in the session; exit 1 if it fails"},
    {.name = "check-timeout",
     .value = "DURATION",
     .configurable = true,
     .help = "Time limit for each check, and for the judge (default: 10m)"},
    {.name = "attempts",
     .value = "N",
     .help = "Run the command up to N times, adding the failed check's output or the judge's objections to "
             "the task"},
    {0},
};

/* Agents' own sandboxes make empty files and dot directories as mount points, and remove them again. */
static const char read_only_rules[] =
    "file_rules:\n"
    "- name: judge-read-only\n"
    "  paths: &project ['${PROJECT_ROOT}/**', '${GIT_ROOT}/**', '${GIT_DIRS[@]}/**']\n"
    "  operations: [write, create, delete, rename, link, symlink, chmod, chown, mknod]\n"
    "  unless: mount_point\n"
    "  decision: deny\n"
    "  message: &message a reviewer cannot change the project\n"
    "- name: judge-read-only-directories\n"
    "  paths: *project\n"
    "  except: ['${PROJECT_ROOT}/.*']\n"
    "  operations: [mkdir, rmdir]\n"
    "  decision: deny\n"
    "  message: *message\n";

static int layers(struct run *run, void *state, struct error *err)
{
    (void)state;
    const char *value = arguments_value(run->arguments, "task");
    if (value && task_text_read(value, &run->task, err) < 0) {
        error_add_context(err, "--task");
        return EXIT_USAGE;
    }
    if (run->assignment.task)
        run->task = xstrdup(run->assignment.task);
    if (run->assignment.read_only &&
        policy_add_text(run->draft, JUDGE_SOURCE, read_only_rules, sizeof read_only_rules - 1, err) < 0)
        return EXIT_BAD_POLICY;

    run->max_attempts = 1;
    run->check_timeout_ms = DEFAULT_CHECK_TIMEOUT_MS;
    if (arguments_count(run->arguments, "attempts", &run->max_attempts, err) != 0)
        return EXIT_USAGE;
    if (run->max_attempts > 1 && !arguments_flag(run->arguments, "check") &&
        !arguments_flag(run->arguments, "judge"))
        return run_fail(EXIT_USAGE, err, 0,
                        "--attempts needs --check or --judge, which tells when to try again");
    return arguments_duration(run->arguments, "check-timeout", &run->check_timeout_ms, err);
}

static int prepare(struct run *run, void *state, struct error *err)
{
    (void)state;
    (void)err;
    if (run->task && run->task_index == 0) {
        run->task_index = run->argv.count;
        strv_add(&run->argv, run->task);
    }
    return 0;
}

static void describe(const struct run *run, void *state, struct buf *out)
{
    (void)state;
    if (run->headless)
        buf_add_str(out, "headless: no terminal, no input, approvals denied\n");
    const struct strv *checks = arguments_values(run->arguments, "check");
    for (size_t i = 0; i < checks->count; i++) {
        buf_add_str(out, "check: ");
        shown_add_text(out, run->masker, checks->items[i]);
        buf_add_char(out, '\n');
    }
    if (run->max_attempts > 1)
        buf_printf(out, "attempts: %u\n", run->max_attempts);
}

const struct feature feature_headless = {
    .options = options,
    .layers = layers,
    .prepare = prepare,
    .describe = describe,
};
