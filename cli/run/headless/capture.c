#include "cli/run/headless/capture.h"

#include "policy/util/alloc.h"
#include "policy/util/escape.h"
#include "policy/util/file.h"
#include "policy/util/thread.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>

/* Enough for a test runner's failure report, and far below the kernel's limit on one argument. */
enum {
    TAIL_SIZE = 8192
};

struct capture {
    int pipe[2];
    int stop;
    int destination;
    struct buf tail;
    bool cut;
    pthread_t thread;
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

/* Ends when told to and the pipe is empty. The end of the file may never come: the command can hand the pipe
 * to a process outside the session. */
static void *pump(void *argument)
{
    struct capture *capture = argument;
    struct pollfd waits[] = {{.fd = capture->pipe[0], .events = POLLIN},
                             {.fd = capture->stop, .events = POLLIN}};
    char chunk[16384];
    bool passing = true;
    for (;;) {
        if (poll(waits, COUNT_OF(waits), -1) < 0)
            continue;
        ssize_t got = waits[0].revents ? read(capture->pipe[0], chunk, sizeof chunk) : 0;
        if (got <= 0)
            return NULL;
        keep_tail(capture, chunk, (size_t)got);
        passing = passing && fd_write_all(capture->destination, chunk, (size_t)got) == 0;
    }
}

static void capture_free(struct capture *capture)
{
    close_fd(&capture->pipe[0]);
    close_fd(&capture->pipe[1]);
    close_fd(&capture->stop);
    buf_free(&capture->tail);
    free(capture);
}

int capture_start(int destination, struct capture **out, struct error *err)
{
    struct capture *capture = xmalloc(sizeof *capture);
    *capture =
        (struct capture){.pipe = {-1, -1}, .stop = eventfd(0, EFD_CLOEXEC), .destination = destination};
    int result = capture->stop < 0 || pipe2(capture->pipe, O_CLOEXEC) < 0
                     ? error_set(err, errno, "cannot make a pipe")
                     : thread_start(&capture->thread, pump, capture, err);
    if (result < 0)
        capture_free(capture);
    else
        *out = capture;
    return result;
}

int capture_input(const struct capture *capture)
{
    return capture->pipe[1];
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

void capture_finish(struct capture *capture, struct buf *tail)
{
    if (!capture)
        return;
    eventfd_write(capture->stop, 1);
    pthread_join(capture->thread, NULL);
    if (tail) {
        buf_add_str(tail, capture->cut ? "[earlier output left out]\n" : "");
        add_as_text(tail, capture->tail.data, capture->tail.length);
    }
    capture_free(capture);
}
