#include "cli/control/notice.h"

#include "audit/format/phrase.h"
#include "cli/run/shown.h"
#include "policy/util/text.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>

enum {
    LONGEST_NOTICE = 200,
    WRITE_ATTEMPTS = 20,
    WRITE_RETRY_MS = 5,
};

bool notice_wanted(const struct run *run, const char *way)
{
    const struct strv *ways = arguments_values(run->arguments, "notify");
    return !run->headless && (!ways->count || strv_contains(ways, way));
}

/* A terminal that is stopped with Ctrl-S must not hold the supervisor up, so this gives up after a moment. */
static void write_to_terminal(const char *bytes, size_t length)
{
    bool attended = isatty(STDIN_FILENO) || isatty(STDOUT_FILENO) || isatty(STDERR_FILENO);
    AUTO_CLOSE int terminal = attended ? open("/dev/tty", O_WRONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    sigset_t stopping, before;
    sigemptyset(&stopping);
    sigaddset(&stopping, SIGTTOU);
    pthread_sigmask(SIG_BLOCK, &stopping, &before);
    for (int attempt = 0; terminal >= 0 && length && attempt < WRITE_ATTEMPTS; attempt++) {
        ssize_t written = write(terminal, bytes, length);
        if (written < 0) {
            poll(NULL, 0, WRITE_RETRY_MS);
            continue;
        }
        bytes += written;
        length -= (size_t)written;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void notice_ring(const struct run *run)
{
    if (notice_wanted(run, "bell"))
        write_to_terminal("\a", 1);
}

/* Terminals know one of two sequences, and ignore the other. Some know both, so only one is sent. */
static const char *notification_start(void)
{
    const char *term = getenv("TERM") ?: "dumb";
    if (text_equal(term, "dumb") || text_equal(term, "linux"))
        return NULL;
    bool is_iterm = text_equal(getenv("LC_TERMINAL") ?: "", "iTerm2");
    return is_iterm || strstr(term, "kitty") ? "\033]9;agenttrace: " : "\033]777;notify;agenttrace;";
}

void notice_show(const struct run *run, const char *text)
{
    notice_ring(run);
    const char *start = notification_start();
    if (!start || !notice_wanted(run, "terminal"))
        return;
    AUTO_BUF struct buf shown = {0}, sequence = {0};
    shown_add_text(&shown, run->masker, text);
    phrase_cut(&shown, LONGEST_NOTICE);
    buf_printf(&sequence, "%s%s\033\\", start, buf_str(&shown));
    write_to_terminal(sequence.data, sequence.length);
}
