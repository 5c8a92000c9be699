#include "cli/run/headless/attempts.h"

#include "audit/record/recorder.h"
#include "cli/run/headless/capture.h"
#include "cli/run/shown.h"
#include "policy/util/alloc.h"
#include "policy/util/clock.h"
#include "policy/util/program.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum {
    QUOTED_CHECK_LIMIT = 4096,
};

struct attempts {
    struct run *run;
    struct attempts_result *result;
    const struct strv *checks;
    int null_device;
    int64_t deadline_ms; /* 0: none */
    struct buf feedback; /* what the next attempt is told */
};

/* Returns false, for the callers that tell whether the session goes on. */
static bool conclude(struct attempts *attempts, const char *cause, int status, const char *message)
{
    struct attempts_result *result = attempts->result;
    result->cause = cause;
    result->status = status;
    buf_truncate(&result->message, 0);
    if (message) {
        shown_add_text(&result->message, attempts->run->masker, message);
        cli_say("%s", result->message.data);
    }
    return false;
}

static bool conclude_at_limit(struct attempts *attempts, const char *cause, int status, const char *format,
                              const char *limit)
{
    AUTO_FREE char *message = xasprintf(format, limit);
    return conclude(attempts, cause, status, message);
}

static bool conclude_stopped(struct attempts *attempts, int signal)
{
    AUTO_FREE char *message = xasprintf("the session was ended by %s", signal_name(signal));
    return conclude(attempts, "stopped", EXIT_SIGNAL_BASE + signal, message);
}

/* Whether the command came to an end of its own. If not, this concludes the session. */
static bool ended_by_itself(struct attempts *attempts, const struct outcome *outcome, const struct error *err)
{
    const struct run *run = attempts->run;
    switch (outcome->cause) {
    case END_EXITED:
        return true;
    case END_NOT_FOUND:
        return conclude(attempts, "not-found", EXIT_NOT_FOUND, err->message);
    case END_NOT_EXECUTABLE:
        return conclude(attempts, "not-executable", EXIT_NOT_EXECUTABLE, err->message);
    case END_RECORD_FAILED:
        return conclude(attempts, "record-failed", EXIT_CANNOT_RECORD, err->message);
    case END_TIMEOUT:
        return conclude_at_limit(attempts, "timeout", EXIT_TIMED_OUT, "the session timed out after %s",
                                 shown_duration(run->timeout_ms).text);
    case END_IDLE:
        return conclude_at_limit(attempts, "idle", EXIT_TIMED_OUT,
                                 "the session timed out after being idle for %s",
                                 shown_duration(run->options.limits.idle_timeout_ms).text);
    case END_MEMORY:
        return conclude_at_limit(attempts, "memory", EXIT_SIGNAL_BASE + SIGKILL,
                                 "the session was ended for exceeding its memory limit of %s",
                                 shown_size(run->options.limits.max_memory).text);
    case END_STOPPED:
        return conclude_stopped(attempts, outcome->signal ? outcome->signal : SIGTERM);
    case END_CANNOT_ENFORCE:
        break;
    }
    return conclude(attempts, "cannot-enforce", EXIT_CANNOT_ENFORCE, err->message);
}

/* What is left of the session's time: 0 without a limit, and never less than 1 with one. */
static int64_t time_left_ms(const struct attempts *attempts)
{
    if (attempts->deadline_ms == 0)
        return 0;
    int64_t left = attempts->deadline_ms - clock_steady_ns() / NS_PER_MS;
    return left > 0 ? left : 1;
}

/* Returns whether the command started and its wait status is known. */
static bool launch_command(struct attempts *attempts, const struct launch *launch, struct outcome *outcome,
                           struct error *err)
{
    *outcome = (struct outcome){.cause = END_CANNOT_ENFORCE};
    bool ran = tracer_run(attempts->run->tracer, launch, outcome, err) == 0;
    attempts->result->leftovers += outcome->leftovers;
    return ran;
}

/* The same with no way to a terminal. Output that leads to one goes through a pipe: otherwise a program would
 * start a pager, which reads its keys from there. */
static bool launch_headless(struct attempts *attempts, const struct launch *plain, struct outcome *outcome,
                            struct error *err)
{
    struct launch launch = *plain;
    launch.detached = true;
    launch.stdio[STDIN_FILENO] = attempts->null_device;
    struct capture *capture = NULL;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        if (!isatty(fd))
            continue;
        if (!capture && capture_start(fd, &capture, err) < 0) {
            *outcome = (struct outcome){.cause = END_CANNOT_ENFORCE};
            return false;
        }
        launch.stdio[fd] = capture_input(capture);
    }
    bool ran = launch_command(attempts, &launch, outcome, err);
    capture_finish(capture, NULL);
    return ran;
}

/* Returns whether the command succeeded, so that checks may follow. */
static bool run_main_command(struct attempts *attempts)
{
    struct run *run = attempts->run;
    struct launch launch = run->launch;
    launch.argv = run->argv.items;
    launch.timeout_ms = time_left_ms(attempts);

    struct error err = {0};
    const struct outcome *outcome = &run->outcome;
    attempts->result->attempts++;
    attempts->result->started =
        (run->headless ? launch_headless : launch_command)(attempts, &launch, &run->outcome, &err);
    int status = status_of_wait(outcome->wait_status);
    bool plain = !run->headless && attempts->checks->count == 0;

    if (!ended_by_itself(attempts, outcome, &err)) {
        /* A command that handles the signal and exits has the last word, as it has unsupervised. */
        if (outcome->cause == END_STOPPED && plain && WIFEXITED(outcome->wait_status))
            attempts->result->status = status;
        if (outcome->cause == END_NOT_FOUND && strpbrk(run->argv.items[0], " ="))
            run_say(run, "no shell reads the command; for shell text, use: agenttrace run -- sh -c 'TEXT'");
        return false;
    }
    if (outcome->signal && run->headless)
        return conclude_stopped(attempts, outcome->signal);
    conclude(attempts, WIFSIGNALED(outcome->wait_status) ? "signaled" : "exited", status, NULL);
    if (status != 0 && attempts->checks->count > 0)
        run_say(run, "the command failed with status %d, so no check was run", status);
    return status == 0;
}

/* Runs the check, and leaves the end of its output in `output`. Returns whether it came to a result. */
static bool launch_check(struct attempts *attempts, struct check_result *check, struct buf *output)
{
    const struct run *run = attempts->run;
    struct error err = {0};
    struct capture *capture = NULL;
    if (capture_start(STDERR_FILENO, &capture, &err) < 0)
        return conclude(attempts, "cannot-enforce", EXIT_CANNOT_ENFORCE, err.message);

    int64_t left_ms = time_left_ms(attempts);
    bool own_limit = left_ms == 0 || run->check_timeout_ms < left_ms;
    char *argv[] = {(char *)"/bin/sh", (char *)"-c", (char *)check->command, NULL};
    struct launch launch = run->launch;
    launch.argv = argv;
    launch.program = NULL;
    launch.detached = true;
    launch.timeout_ms = own_limit ? run->check_timeout_ms : left_ms;
    launch.stdio[STDIN_FILENO] = attempts->null_device;
    launch.stdio[STDOUT_FILENO] = launch.stdio[STDERR_FILENO] = capture_input(capture);

    struct outcome outcome;
    bool ran = launch_command(attempts, &launch, &outcome, &err);
    capture_finish(capture, output);
    check->status = ran ? status_of_wait(outcome.wait_status) : -1;
    check->timed_out = outcome.cause == END_TIMEOUT;
    if (check->timed_out && own_limit)
        return true;
    return ended_by_itself(attempts, &outcome, &err);
}

static void conclude_check_failed(struct attempts *attempts, const struct check_result *check,
                                  const char *output)
{
    AUTO_FREE char *how = check->timed_out ? xasprintf("timed out after %s",
                                                       shown_duration(attempts->run->check_timeout_ms).text)
                                           : xasprintf("failed with status %d", check->status);
    AUTO_FREE char *message = xasprintf("check %s: %s", how, check->command);
    conclude(attempts, "check-failed", EXIT_NO, message);
    buf_printf(&attempts->feedback,
               "\n\nAfter your previous attempt, this check %s:\n%.*s\n\nIts output:\n%s", how,
               QUOTED_CHECK_LIMIT, check->command, output);
}

/* Returns whether all passed. Stops at the first check that fails, and fills attempts->feedback from it. */
static bool run_checks(struct attempts *attempts)
{
    struct attempts_result *result = attempts->result;
    for (size_t i = 0; i < attempts->checks->count; i++) {
        struct check_result *check = ARRAY_PUSH(result->checks, result->check_count);
        *check = (struct check_result){
            .command = attempts->checks->items[i], .attempt = result->attempts, .status = -1};
        AUTO_BUF struct buf shown = {0};
        shown_add_text(&shown, attempts->run->masker, check->command);
        run_say(attempts->run, "check %zu of %zu: %s", i + 1, attempts->checks->count, buf_str(&shown));

        AUTO_BUF struct buf output = {0};
        if (!launch_check(attempts, check, &output))
            return false;
        if (check->timed_out || check->status != 0) {
            conclude_check_failed(attempts, check, buf_str(&output));
            return false;
        }
    }
    if (attempts->checks->count > 0)
        run_say(attempts->run, "every check passed");
    return true;
}

/* The batch's leader runs the judge, who reads this session's record. Objections fill attempts->feedback. */
static void await_review(struct attempts *attempts)
{
    const struct run *run = attempts->run;
    char reply[REVIEW_TEXT_LIMIT + 1] = "";
    struct error err;
    if (recorder_flush(run->recorder, &err) < 0) {
        conclude(attempts, "record-failed", EXIT_CANNOT_RECORD, err.message);
        return;
    }
    run_say(run, "asking the judge");
    if (send(run->assignment.reviewer, "?", 1, MSG_NOSIGNAL) < 0 ||
        TEMP_FAILURE_RETRY(recv(run->assignment.reviewer, reply, sizeof reply - 1, 0)) <= 0) {
        conclude(attempts, "judge-failed", EXIT_NO, "the judge gave no answer");
    } else if (reply[0] == REVIEW_OBJECTS) {
        conclude(attempts, "judge-objected", EXIT_NO, "the judge did not pass the work");
        buf_printf(&attempts->feedback, "\n\nA reviewer objects to your previous attempt:\n%s", reply + 1);
    } else if (reply[0] != REVIEW_PASSED) {
        conclude(attempts, "judge-failed", EXIT_NO, reply + 1);
    }
}

static void repeat_until_it_passes(struct attempts *attempts)
{
    struct run *run = attempts->run;
    AUTO_FREE char *task_word = run->task_index ? xstrdup(run->argv.items[run->task_index]) : NULL;
    while (run_main_command(attempts)) {
        if (run_checks(attempts) && run->assignment.reviewer)
            await_review(attempts);
        if (attempts->feedback.length == 0 || attempts->result->attempts >= run->max_attempts)
            return;
        if (task_word) {
            free(run->argv.items[run->task_index]);
            run->argv.items[run->task_index] = xasprintf("%s%s", task_word, attempts->feedback.data);
        }
        buf_truncate(&attempts->feedback, 0);
        run_say(run, "attempt %u of %u", attempts->result->attempts + 1, run->max_attempts);
    }
}

void attempts_run(struct run *run, struct attempts_result *result)
{
    struct attempts attempts = {
        .run = run,
        .result = result,
        .checks = arguments_values(run->arguments, "check"),
        .deadline_ms = run->timeout_ms ? clock_steady_ns() / NS_PER_MS + run->timeout_ms : 0,
    };
    bool needs_null = run->headless || attempts.checks->count > 0;
    AUTO_CLOSE int null_device = needs_null ? open("/dev/null", O_RDONLY | O_CLOEXEC) : -1;
    if (needs_null && null_device < 0) {
        conclude(&attempts, "cannot-enforce", EXIT_CANNOT_ENFORCE, "cannot open /dev/null");
        return;
    }
    attempts.null_device = null_device;
    repeat_until_it_passes(&attempts);
    buf_free(&attempts.feedback);
}

void attempts_result_free(struct attempts_result *result)
{
    buf_free(&result->message);
    free(TAKE(result->checks));
}
