#include "audit/undo/diff/hunks.h"

#include "policy/util/file.h"

#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

static void add_whole_text(const struct buf *text, char sign, struct buf *out)
{
    AUTO_BUF struct buf body = {0};
    size_t lines = 0;
    for (const char *line = text->data, *end = line + text->length; line < end; lines++) {
        const char *newline = memchr(line, '\n', (size_t)(end - line));
        const char *next = newline ? newline + 1 : end;
        buf_add_char(&body, sign);
        buf_add(&body, line, (size_t)(next - line));
        if (!newline)
            buf_add_str(&body, "\n\\ No newline at end of file\n");
        line = next;
    }
    char range[32] = "1";
    if (lines > 1)
        snprintf(range, sizeof range, "1,%zu", lines);
    buf_printf(out, "@@ -%s +%s @@\n", sign == '-' ? range : "0,0", sign == '+' ? range : "0,0");
    buf_add(out, body.data, body.length);
}

static int memory_file(const struct buf *text)
{
    AUTO_CLOSE int fd = memfd_create("text", 0);
    if (fd < 0 || fd_write_all(fd, buf_str(text), text->length) < 0 || lseek(fd, 0, SEEK_SET) < 0)
        return -1;
    return take_fd(&fd);
}

static int run_diff(int before, int after, int output, struct error *err)
{
    char words[][32] = {"diff", "-a", "-U3", "", "", "LC_ALL=C"};
    snprintf(words[3], sizeof words[3], "/proc/self/fd/%d", before);
    snprintf(words[4], sizeof words[4], "/proc/self/fd/%d", after);
    char *const argv[] = {words[0], words[1], words[2], words[3], words[4], NULL};
    char *const envp[] = {words[5], NULL};

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    signal(SIGCHLD, SIG_DFL);
    /* The system's first: PATH may lead into the workspace that is under suspicion. */
    const char *program = access("/usr/bin/diff", X_OK) == 0 ? "/usr/bin/diff" : "diff";
    pid_t child = 0;
    int cause = posix_spawnp(&child, program, &actions, NULL, argv, envp);
    posix_spawn_file_actions_destroy(&actions);
    if (cause != 0)
        return error_set(err, cause, "cannot run diff, from the package diffutils");
    int status = 0;
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR)
            return error_set(err, errno, "cannot wait for diff");
    return WIFEXITED(status) && WEXITSTATUS(status) == 1 ? 0 : error_set(err, 0, "%s failed", program);
}

int hunks_make(const struct buf *before, const struct buf *after, struct buf *out, struct error *err)
{
    buf_truncate(out, 0);
    if (before->length == after->length && memcmp(buf_str(before), buf_str(after), after->length) == 0)
        return 0;
    if (before->length == 0 || after->length == 0) {
        add_whole_text(before->length ? before : after, before->length ? '-' : '+', out);
        return 0;
    }
    AUTO_CLOSE int left = memory_file(before);
    AUTO_CLOSE int right = memory_file(after);
    AUTO_CLOSE int output = memory_file(out);
    AUTO_BUF struct buf all = {0};
    if (left < 0 || right < 0 || output < 0)
        return error_set(err, errno, "cannot hand the texts to diff");
    if (run_diff(left, right, output, err) < 0)
        return -1;
    if (lseek(output, 0, SEEK_SET) < 0 || fd_read_all(output, SIZE_MAX / 2, &all) < 0)
        return error_set(err, errno, "cannot read the output of diff");
    const char *first = strstr(buf_str(&all), "\n@@ ");
    if (!first)
        return error_set(err, 0, "diff did not write a unified diff");
    buf_add(out, first + 1, all.length - (size_t)(first + 1 - all.data));
    return 0;
}
