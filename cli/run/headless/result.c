#include "cli/run/headless/result.h"

#include "audit/mask/mask.h"
#include "policy/util/alloc.h"
#include "policy/util/escape.h"
#include "policy/util/file.h"
#include "policy/util/program.h"
#include "policy/util/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* A device or a pipe is written to, never replaced. /dev/stdout can lead to a regular file too. */
static bool is_stream(const char *path)
{
    struct stat info;
    if (stat(path, &info) < 0)
        return false;
    return !S_ISREG(info.st_mode) || text_after(path, "/dev/std") || text_after(path, "/dev/fd/") ||
           text_after(path, "/proc/");
}

/* Opening /dev/stdout by name fails when it is a socket, or a pipe of another user's, as in many CI jobs. */
static int open_stream(const char *path)
{
    int own = text_equal(path, "/dev/stdout")   ? STDOUT_FILENO
              : text_equal(path, "/dev/stderr") ? STDERR_FILENO
                                                : -1;
    return own >= 0 ? fcntl(own, F_DUPFD_CLOEXEC, 0) : open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
}

int result_file_open(const char *path, struct result_file *file, struct error *err)
{
    if (is_stream(path)) {
        file->fd = open_stream(path);
        return file->fd < 0 ? error_set(err, errno, "cannot write %s", path) : 0;
    }
    const char *name = path_basename(path);
    AUTO_FREE char *directory = name == path ? xstrdup(".") : xstrndup(path, (size_t)(name - path));
    AUTO_CLOSE int fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || faccessat(fd, ".", W_OK, AT_EACCESS) < 0)
        return error_set(err, errno, "cannot write %s", path);
    /* An earlier run's result must not pass for this one's if the supervisor is killed. */
    if (unlinkat(fd, name, 0) < 0 && errno != ENOENT)
        return error_set(err, errno, "cannot replace %s", path);
    file->fd = take_fd(&fd);
    file->name = xstrdup(name);
    return 0;
}

void result_file_close(struct result_file *file)
{
    close_fd(&file->fd);
    free(TAKE(file->name));
}

/* Jansson refuses text that is not UTF-8, which paths and commands need not be. */
static void add_text(struct buf *out, const char *key, const char *text)
{
    buf_printf(out, "  \"%s\": ", key);
    escape_json(out, text);
    buf_add_str(out, ",\n");
}

/* A negative number stands for null. */
static void add_number(struct buf *out, const char *key, int64_t number, const char *after)
{
    if (number < 0)
        buf_printf(out, "\"%s\": null%s", key, after);
    else
        buf_printf(out, "\"%s\": %" PRId64 "%s", key, number, after);
}

static void add_count(struct buf *out, const char *key, int64_t number)
{
    buf_add_str(out, "  ");
    add_number(out, key, number, ",\n");
}

static void add_checks(struct buf *out, const struct result *result)
{
    const struct attempts_result *attempts = result->attempts;
    buf_add_str(out, "  \"checks\": [");
    for (size_t i = 0; i < attempts->check_count; i++) {
        const struct check_result *check = &attempts->checks[i];
        AUTO_BUF struct buf command = {0};
        mask_text(result->run->masker, MASK_COMMAND, check->command, &command);
        buf_printf(out, "%s\n    {\"attempt\": %u, \"command\": ", i ? "," : "", check->attempt);
        escape_json(out, buf_str(&command));
        buf_add_str(out, ", ");
        add_number(out, "status", check->status, ", ");
        buf_printf(out, "\"timed_out\": %s}", check->timed_out ? "true" : "false");
    }
    buf_add_str(out, attempts->check_count ? "\n  ]\n" : "]\n");
}

static void format_result(struct buf *out, const struct result *result)
{
    const struct attempts_result *attempts = result->attempts;
    const struct session_totals *totals = result->totals;
    int wait_status = result->run->outcome.wait_status;
    buf_add_str(out, "{\n");
    add_text(out, "session", totals ? result->run->session_id : NULL);
    add_text(out, "database", result->database);
    add_text(out, "digest", totals && totals->digest[0] ? totals->digest : NULL);
    add_text(out, "cause", attempts->cause);
    add_text(out, "message", attempts->message.length ? attempts->message.data : NULL);
    add_count(out, "exit_status", attempts->status);
    add_count(out, "command_status", attempts->started ? status_of_wait(wait_status) : -1);
    add_text(out, "command_signal",
             attempts->started && WIFSIGNALED(wait_status) ? signal_name(WTERMSIG(wait_status)) : NULL);
    add_text(out, "failed_on",
             result->fail_on_met ? arguments_value(result->run->arguments, "fail-on") : NULL);
    add_count(out, "events", totals ? totals->events : -1);
    add_count(out, "denials", result->denials);
    add_count(out, "attempts", attempts->attempts);
    add_checks(out, result);
    buf_add_str(out, "}\n");
}

int result_file_put(const struct result_file *file, const struct buf *text, struct error *err)
{
    if (!file->name)
        return fd_write_all(file->fd, text->data, text->length) < 0 ? error_set(err, errno, "cannot write it")
                                                                    : 0;

    mode_t mask = umask(0);
    umask(mask);
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d/%s", file->fd, file->name);
    if (file_replace(path, text->data, text->length, 0666 & ~mask, err) < 0)
        return error_set(err, err->code, "cannot write %s", file->name);
    return 0;
}

int result_file_write(const struct result_file *file, const struct result *result, struct error *err)
{
    AUTO_BUF struct buf text = {0};
    format_result(&text, result);
    return result_file_put(file, &text, err);
}
