#include "cli/tasks/child.h"

#include "audit/sessions/sessions.h"
#include "cli/directories.h"
#include "cli/options/arguments.h"
#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "policy/util/program.h"
#include "policy/util/text.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define DEFAULT_JUDGE_TIMEOUT "10m"

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};
static volatile sig_atomic_t stop_signal, running[ROLE_GIT + 1];

static void pass_on(int signal)
{
    int saved = errno;
    stop_signal = signal;
    for (size_t i = 0; i < COUNT_OF(running); i++)
        if (running[i] > 0)
            kill(running[i], signal);
    errno = saved;
}

/* A signal that the caller ignores, as nohup does, stays ignored. */
static void replace_handlers(sighandler_t old, sighandler_t new)
{
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        struct sigaction action;
        if (sigaction(stop_signals[i], NULL, &action) == 0 && action.sa_handler == old)
            sigaction(stop_signals[i], &(struct sigaction){.sa_handler = new, .sa_flags = SA_RESTART}, NULL);
    }
}

void children_catch_signals(void)
{
    replace_handlers(SIG_DFL, pass_on);
}

int children_stop_signal(void)
{
    return stop_signal;
}

/* The functions down to become_session() run in the child, on its own copy of the arguments. */

/* NULL takes the option away. */
static void set_option(const struct arguments *arguments, const char *name, const char *value)
{
    struct setting *setting = arguments_setting(arguments, name);
    AUTO_STRV struct strv old = setting->values;
    setting->values = (struct strv){0};
    if (value)
        strv_add(&setting->values, value);
}

static void add_label(const struct arguments *arguments, const char *key, const char *value)
{
    struct strv *labels = &arguments_setting(arguments, "label")->values;
    for (size_t i = 0; i < labels->count; i++)
        if (text_after(labels->items[i], key))
            return;
    strv_add_owned(labels, xasprintf("%s%s", key, value));
}

static void become_helper(const struct arguments *arguments, const struct child_order *order)
{
    static const char *const dropped[] = {"check", "attempts", "judge", "fail-on"};
    for (size_t i = 0; i < COUNT_OF(dropped); i++)
        set_option(arguments, dropped[i], NULL);
    set_option(arguments, "timeout", arguments_value(arguments, "check-timeout") ?: DEFAULT_JUDGE_TIMEOUT);
    add_label(arguments, "role=", order->role == ROLE_JUDGE ? "judge" : "git");
    if (order->role == ROLE_JUDGE) {
        set_option(arguments, "audit-only", NULL);
        return;
    }
    struct strv *operands = &((struct arguments *)arguments)->operands;
    strv_free(operands);
    for (const char *const *word = order->command; *word; word++)
        strv_add(operands, *word);
    set_option(arguments, "quiet", "true");
    set_option(arguments, "agent", "none");
    set_option(arguments, "secret", NULL);
    /* Without the agent's hosts the list would be empty, which is an error. */
    if (text_equal(arguments_value(arguments, "net") ?: "", "allow") && !arguments_flag(arguments, "allow"))
        set_option(arguments, "net", "none");
}

struct channels {
    int result, output, review[2];
};

static void channels_close(struct channels *channels)
{
    close_fd(&channels->result);
    close_fd(&channels->output);
    close_fd(&channels->review[0]);
    close_fd(&channels->review[1]);
}

static int become_session(const struct leader *leader, const struct child_order *order,
                          struct channels *channels)
{
    const struct arguments *arguments = leader->arguments;
    AUTO_FREE char *result = xasprintf("/proc/self/fd/%d", channels->result);
    close_fd(&channels->review[0]);
    if (order->role == ROLE_JUDGE && dup2(channels->output, STDOUT_FILENO) < 0)
        return EXIT_CANNOT_ENFORCE;
    set_option(arguments, "result", result);
    set_option(arguments, "db", order->database);
    set_option(arguments, "task", NULL);
    if (order->task || order->role != ROLE_TASK)
        set_option(arguments, "headless", "true");
    add_label(arguments, "batch=", leader->batch_id);
    add_label(arguments, "task=", order->job_name);
    if (order->role != ROLE_TASK)
        become_helper(arguments, order);
    return leader->run_session(arguments, &(struct assignment){order->session_id, order->task,
                                                               order->review ? channels->review[1] : 0,
                                                               order->role == ROLE_JUDGE});
}

static pid_t start(const struct leader *leader, const struct child_order *order, struct channels *channels)
{
    channels->result = memfd_create("result", MFD_CLOEXEC);
    channels->output = memfd_create("output", MFD_CLOEXEC);
    if (channels->result < 0 || channels->output < 0 ||
        (order->review && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channels->review) < 0))
        return -1;
    fflush(NULL);
    pid_t parent = getpid(), child = fork();
    if (child != 0)
        return child;
    replace_handlers(pass_on, SIG_DFL);
    if (prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 || getppid() != parent || stop_signal)
        _exit(EXIT_SIGNAL_BASE + SIGTERM);
    int status = become_session(leader, order, channels);
    fflush(NULL);
    _exit(status);
}

static void serve_reviews(const struct child_order *order, int socket)
{
    for (char request = 0; order->review && recv(socket, &request, 1, 0) > 0;) {
        AUTO_BUF struct buf reply = {0};
        order->review(order->context, &reply);
        send(socket, reply.data, reply.length, MSG_NOSIGNAL);
    }
}

static void read_end_of(int fd, struct buf *out)
{
    off_t size = lseek(fd, 0, SEEK_END), wanted = REVIEW_TEXT_LIMIT - 1;
    if (lseek(fd, size > wanted ? size - wanted : 0, SEEK_SET) < 0 ||
        fd_read_all(fd, REVIEW_TEXT_LIMIT, out) < 0)
        buf_truncate(out, 0);
}

void child_run(const struct leader *leader, const struct child_order *order, struct child_end *end)
{
    CLEANUP(channels_close) struct channels channels = {-1, -1, {-1, -1}};
    pid_t child = running[order->role] = start(leader, order, &channels);
    if (child < 0) {
        end->status = cli_failf(EXIT_CANNOT_ENFORCE, "cannot start a session: %s", strerror(errno));
        end->result = json_pack("{ss}", "cause", "not-started");
        return;
    }
    if (stop_signal)
        kill(child, stop_signal);
    close_fd(&channels.review[1]);
    serve_reviews(order, channels.review[0]);
    int wait_status = 0;
    waitpid(child, &wait_status, 0);
    running[order->role] = 0;
    if (order->role != ROLE_TASK)
        session_mark_helper(directories_sessions(), order->session_id);
    end->status = status_of_wait(wait_status);
    end->result = json_loadfd(channels.result, 0, NULL) ?: json_pack("{ss}", "cause", "stopped");
    read_end_of(channels.output, &end->output);
}

const char *child_end_text(const struct child_end *end, const char *field)
{
    return json_string_value(json_object_get(end->result, field)) ?: "";
}

void child_end_free(struct child_end *end)
{
    json_decref(end->result);
    buf_free(&end->output);
}
