#include "cli/run/capture.h"

#include "policy/util/escape.h"
#include "policy/util/file.h"
#include "policy/util/thread.h"

#include <fcntl.h>
#include <string.h>

/* Enough for a test runner's failure report, and far below the kernel's limit on one argument. */
enum {
    TAIL_SIZE = 8192
};

static void keep_tail(struct capture *capture, const char *bytes, size_t length)
{
    struct buf *tail = &capture->tail;
    buf_add(tail, bytes, length);
    if (tail->length <= TAIL_SIZE)
        return;
    memmove(tail->data, tail->data + tail->length - TAIL_SIZE, TAIL_SIZE);
    buf_truncate(tail, TAIL_SIZE);
    capture->cut = true;
}

static void *pump(void *argument)
{
    struct capture *capture = argument;
    char chunk[16384];
    bool echo = true;
    for (;;) {
        ssize_t got = read(capture->output, chunk, sizeof chunk);
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return NULL;
        keep_tail(capture, chunk, (size_t)got);
        if (echo && fd_write_all(STDERR_FILENO, chunk, (size_t)got) < 0)
            echo = false;
    }
}

int capture_start(struct capture *capture, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_set(err, errno, "cannot make a pipe");
    *capture = (struct capture){.output = ends[0], .input = ends[1]};
    if (thread_start(&capture->thread, pump, capture, err) == 0)
        return 0;
    close_fd(&capture->input);
    close_fd(&capture->output);
    return -1;
}

/* Agents refuse an argument that is not UTF-8, and a cut or binary output need not be. */
static void add_as_text(struct buf *out, const char *bytes, size_t length)
{
    for (size_t at = 0; at < length;) {
        uint32_t code = 0;
        size_t size = bytes[at] ? utf8_decode(bytes + at, &code) : 0;
        buf_add(out, size ? bytes + at : "?", size ? size : 1);
        at += size ? size : 1;
    }
}

void capture_finish(struct capture *capture, struct buf *out)
{
    close_fd(&capture->input);
    pthread_join(capture->thread, NULL);
    close_fd(&capture->output);
    if (capture->cut)
        buf_add_str(out, "[earlier output left out]\n");
    add_as_text(out, capture->tail.data, capture->tail.length);
    buf_free(&capture->tail);
}
