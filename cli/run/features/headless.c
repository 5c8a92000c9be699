/* The options of a run that nobody attends. cli/run/headless/attempts.c acts on them. */
#include "cli/run/run.h"
#include "cli/run/shown.h"
#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "policy/util/text.h"

#include <fcntl.h>

enum {
    DEFAULT_CHECK_TIMEOUT_MS = 10 * 60 * 1000,
    /* The kernel takes 128 KiB in one argument, and a retry adds a check's command and output. */
    TASK_LIMIT = 112 * 1024,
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
     .help = "Time limit for each check (default: 10m)"},
    {.name = "attempts",
     .value = "N",
     .help = "Run the command up to N times, adding the failed check's output to the task"},
    {0},
};

static int read_task(const char *value, struct buf *task, struct error *err)
{
    const char *path = text_after(value, "@");
    if (!path) {
        buf_add_str(task, value);
    } else if ((text_equal(path, "-") ? fd_read_all(STDIN_FILENO, TASK_LIMIT, task)
                                      : file_read_at(AT_FDCWD, path, TASK_LIMIT, task)) < 0 &&
               errno != EFBIG) {
        return error_set(err, errno, "cannot read %s", path);
    }
    if (task->length > TASK_LIMIT)
        return error_set(err, 0, "a task holds at most %d KiB; have it name a file for the rest",
                         TASK_LIMIT / 1024);
    if (strlen(buf_str(task)) != task->length)
        return error_set(err, 0, "%s holds a NUL byte; save it as UTF-8 text", path);
    return 0;
}

/* Without a file's byte order mark and last line break. */
static char *trimmed(const char *text)
{
    const char *after_mark = text_after(text, "\xef\xbb\xbf");
    text = after_mark ? after_mark : text;
    size_t length = strlen(text);
    while (length > 0 && strchr(" \t\r\n", text[length - 1]))
        length--;
    return xstrndup(text, length);
}

static int layers(struct run *run, void *state, struct error *err)
{
    (void)state;
    const char *value = arguments_value(run->arguments, "task");
    if (value) {
        AUTO_BUF struct buf task = {0};
        if (read_task(value, &task, err) < 0) {
            error_add_context(err, "--task");
            return EXIT_USAGE;
        }
        run->task = trimmed(buf_str(&task));
        if (run->task[0] == '\0')
            return run_fail(EXIT_USAGE, err, 0, "--task: the task is empty");
    }

    run->max_attempts = 1;
    run->check_timeout_ms = DEFAULT_CHECK_TIMEOUT_MS;
    if (arguments_count(run->arguments, "attempts", &run->max_attempts, err) != 0)
        return EXIT_USAGE;
    if (run->max_attempts > 1 && !arguments_flag(run->arguments, "check"))
        return run_fail(EXIT_USAGE, err, 0, "--attempts needs --check, which tells when to try again");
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
