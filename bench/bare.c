/* A tracer that stops on the same calls as agenttrace and only resumes them: what the stops alone cost.
 * Usage: bare default|fast COMMAND [ARG...] */
#include "policy/util/clock.h"
#include "policy/util/text.h"
#include "tracer/syscall/filter.h"

#include <err.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

enum {
    POLL_NS = 60000,
    POLL_RETRY_PERIOD = 16
};

static pid_t start(const struct filter_options *filter, char **argv)
{
    const long options = PTRACE_O_EXITKILL | PTRACE_O_TRACESECCOMP | PTRACE_O_TRACEFORK |
                         PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC;
    int seized[2];
    pid_t child = pipe(seized) < 0 ? -1 : fork();
    if (child == 0) {
        struct error error;
        char byte = 0;
        if (close(seized[1]) < 0 || read(seized[0], &byte, 1) != 1 || filter_install(filter, &error) < 0)
            errx(126, "cannot be traced");
        execvp(argv[0], argv);
        err(127, "%s", argv[0]);
    }
    if (child < 0 || ptrace(PTRACE_SEIZE, child, NULL, options) < 0 || write(seized[1], "", 1) < 0)
        err(126, "cannot trace %s", argv[0]);
    return child;
}

/* Like agenttrace, it polls for as long as that pays. */
static pid_t next_stop(int *status)
{
    static unsigned misses;
    int64_t end_ns = misses++ % POLL_RETRY_PERIOD == 0 ? clock_steady_ns() + POLL_NS : 0;
    while (clock_steady_ns() < end_ns) {
        pid_t tid = waitpid(-1, status, __WALL | WNOHANG);
        if (tid) {
            misses = 0;
            return tid;
        }
    }
    return waitpid(-1, status, __WALL);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(64, "usage: bare default|fast COMMAND [ARG...]");
    pid_t command = start(&(struct filter_options){.skip_reads = text_equal(argv[1], "fast")}, argv + 2);
    int status = 0, outcome = 1;
    for (pid_t tid; (tid = next_stop(&status)) > 0;) {
        if (WIFSTOPPED(status))
            ptrace(PTRACE_CONT, tid, NULL, (long)(status >> 16 ? 0 : WSTOPSIG(status)));
        else if (tid == command && WIFEXITED(status))
            outcome = WEXITSTATUS(status);
    }
    return outcome;
}
