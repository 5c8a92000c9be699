#include "tracer/session/jobs.h"

#include "tracer/loop/wake.h"
#include "tracer/supervisor.h"
#include "tracer/task/procfs.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

/* A signal to the whole group reaches the command by itself, within this time. */
#define RELAY_DELAY_NS (100 * NS_PER_MS)

/* The command's children need the supervisor to take their own stop signal, and to tidy the terminal. */
#define SUSPEND_DELAY_NS (50 * NS_PER_MS)

static const int relayed[] = {SIGINT, SIGQUIT, SIGTSTP, SIGUSR1, SIGUSR2, SIGWINCH};

void jobs_signal_arrived(const struct task *task, int signal)
{
    struct lifetime *lifetime = &task->tracer->lifetime;
    if (task->process->pid == lifetime->command && signal < NSIG)
        lifetime->arrived_ns[signal] = clock_steady_ns();
}

void jobs_process_stopped(struct task *task, int signal)
{
    struct lifetime *lifetime = &task->tracer->lifetime;
    task->process->stop_signal = signal;
    if (task->process->pid == lifetime->command && !lifetime->launch->detached) {
        lifetime->suspend_ns = clock_steady_ns() + SUSPEND_DELAY_NS;
        wake_soon();
    }
}

static bool is_pending(pid_t pid, int signal)
{
    struct task_status status;
    return procfs_status(pid, &status) < 0 || status.state == 'Z' ||
           (status.pending & (UINT64_C(1) << (signal - 1)));
}

/* A stopped tracer cannot hear that its tracee was continued or killed, or that the user has a request, so a
 * child looks out for it. For a request it sends SIGCONT by sigqueue(), which the supervisor can tell apart.
 */
static _Noreturn void watch_while_suspended(const struct lifetime *lifetime, pid_t supervisor, int requests)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (getppid() == supervisor) {
        bool asked = poll(&(struct pollfd){requests, POLLIN, 0}, 1, WAKE_SLOW_NS / NS_PER_MS) > 0;
        if (is_pending(lifetime->command, SIGCONT) || is_pending(supervisor, SIGTERM) ||
            (lifetime->deadline_ns && clock_steady_ns() > lifetime->deadline_ns))
            kill(supervisor, SIGCONT);
        else if (asked)
            sigqueue(supervisor, SIGCONT, (union sigval){0});
        if (asked)
            usleep(WAKE_SLOW_NS / 1000);
    }
    _exit(0);
}

static bool in_foreground(void)
{
    AUTO_CLOSE int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return terminal >= 0 && tcgetpgrp(terminal) == getpgrp();
}

/* Sends `signal` to `target`, which includes the supervisor, and returns when that is continued: true if only
 * to serve a request. Every other signal is blocked, so SIGCONT stays pending and tells who sent it. */
static bool stop_once(const struct lifetime *lifetime, pid_t target, int signal, int requests)
{
    pid_t supervisor = getpid(), watcher = fork();
    if (watcher == 0)
        watch_while_suspended(lifetime, supervisor, requests);
    /* The signal may go to the whole group, and must not stop the watcher. */
    if (watcher > 0)
        setpgid(watcher, watcher);
    kill(target, signal);
    if (watcher > 0) {
        kill(watcher, SIGKILL);
        waitpid(watcher, NULL, 0);
    }
    sigset_t continuing;
    siginfo_t sender;
    sigemptyset(&continuing);
    sigaddset(&continuing, SIGCONT);
    return sigtimedwait(&continuing, &sender, &(struct timespec){0}) == SIGCONT &&
           sender.si_code == SI_QUEUE && sender.si_pid == watcher;
}

/* Returns whether the job is to stay suspended. A shell sends no SIGCONT at `fg` while it sees the supervisor
 * running: it only hands over the terminal. */
static bool serve_request(const struct tracer *tracer)
{
    const struct suspension_hook *hook = &tracer->options.suspension;
    bool had_terminal = in_foreground();
    hook->serve(hook->context);
    return !is_pending(getpid(), SIGCONT) && !is_pending(tracer->lifetime.command, SIGCONT) &&
           (had_terminal || !in_foreground());
}

static void suspend(struct tracer *tracer, int signal)
{
    struct lifetime *lifetime = &tracer->lifetime;
    const struct suspension_hook *hook = &tracer->options.suspension;
    int requests = hook->begin ? hook->begin(hook->context) : -1;
    sigset_t others, mask;
    sigfillset(&others);
    sigdelset(&others, signal);
    pthread_sigmask(SIG_SETMASK, &others, &mask);
    const struct sigaction stopping = {.sa_handler = SIG_DFL};
    struct sigaction before;
    bool replaced = sigaction(signal, &stopping, &before) == 0;

    /* An agent that suspends itself means the whole job, as Ctrl-Z does: wrapper scripts too. */
    pid_t target = lifetime->group_was_told_to_stop && in_foreground() ? 0 : getpid();
    while (!is_pending(lifetime->command, SIGCONT) && stop_once(lifetime, target, signal, requests) &&
           serve_request(tracer))
        target = getpid();

    if (replaced)
        sigaction(signal, &before, NULL);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    if (hook->end)
        hook->end(hook->context);
    lifetime->group_was_told_to_stop = false;
    if (!is_pending(lifetime->command, SIGCONT))
        kill(getpgid(lifetime->command) == getpgrp() ? 0 : lifetime->command, SIGCONT);
}

/* SIGSTOP comes from a program, not a terminal, and may be a session's own business: a child that
 * will continue its parent must keep running. */
static bool others_need_serving(const struct tracer *tracer, int signal)
{
    if (signal != SIGSTOP)
        return false;
    FOR_EACH_TASK (task, tracer)
        if (task->process && !task->process->stop_signal)
            return !in_foreground();
    return false;
}

static void follow_stop(struct tracer *tracer, int64_t now)
{
    struct lifetime *lifetime = &tracer->lifetime;
    if (!lifetime->suspend_ns || now < lifetime->suspend_ns)
        return;
    lifetime->suspend_ns = 0;
    const struct task *command = task_find(tracer, lifetime->command);
    int signal = command ? command->process->stop_signal : 0;
    if (signal && lifetime->phase == PHASE_RUNNING && getpid() != 1 && !others_need_serving(tracer, signal) &&
        !is_pending(lifetime->command, SIGCONT))
        suspend(tracer, signal);
}

static bool relay(struct tracer *tracer, int signal, int64_t now)
{
    struct lifetime *lifetime = &tracer->lifetime;
    enum signal_source source = wake_take_signal(signal);
    bool interrupts = signal == SIGINT || signal == SIGQUIT;
    if (source && interrupts)
        lifetime->outcome.signal = signal;
    if (source && interrupts && (lifetime->launch->detached || !lifetime->command))
        lifetime_end(tracer, END_STOPPED);
    else if (source == SOURCE_PROCESS && !lifetime->relay_ns[signal])
        lifetime->relay_ns[signal] = now + RELAY_DELAY_NS;

    int64_t due = lifetime->relay_ns[signal];
    if (!due || now < due)
        return due;
    lifetime->relay_ns[signal] = 0;
    if (lifetime->command && lifetime->arrived_ns[signal] < due - 2 * RELAY_DELAY_NS &&
        !is_pending(lifetime->command, signal))
        kill(lifetime->command, signal);
    return false;
}

bool jobs_tick(struct tracer *tracer)
{
    static const int ending[] = {SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(ending); i++) {
        if (wake_take_signal(ending[i])) {
            tracer->lifetime.outcome.signal = ending[i];
            lifetime_end(tracer, END_STOPPED);
        }
    }
    int64_t now = clock_steady_ns();
    bool due = false;
    for (size_t i = 0; i < COUNT_OF(relayed); i++)
        due |= relay(tracer, relayed[i], now);
    follow_stop(tracer, now);
    return due || tracer->lifetime.suspend_ns;
}
