#include "tracer/loop/wake.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>

static const int handled[] = {SIGINT,  SIGQUIT, SIGTERM, SIGHUP,  SIGTSTP,
                              SIGTTIN, SIGTTOU, SIGUSR1, SIGUSR2, SIGWINCH};

/* Failed writes are reported where they happen, and an ignored SIGCHLD would hide the command's status. */
static const int quieted[] = {SIGPIPE, SIGXFSZ, SIGCHLD};

/* Signal handlers can reach nothing but static state. */
static struct {
    timer_t timer;
    pid_t thread;
    atomic_bool active, due;
    _Atomic int64_t period_ns;
    _Atomic(enum signal_source) sources[NSIG];
    struct sigaction before[NSIG];
    sigset_t changed, mask;
} wake;

/* glibc leaves out this name of the kernel's. */
#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid
#endif

static void set_timer(int64_t period_ns)
{
    /* A deadline can be a microsecond away. Repeating at that rate, the thread would only handle signals. */
    const struct timespec period = {period_ns / NS_PER_SECOND, period_ns % NS_PER_SECOND};
    const struct timespec shortest = {0, WAKE_FAST_NS};
    const struct itimerspec setting = {.it_value = period,
                                       .it_interval = period_ns < WAKE_FAST_NS ? shortest : period};
    if (atomic_exchange(&wake.period_ns, period_ns) != period_ns)
        timer_settime(wake.timer, 0, &setting, NULL);
}

void wake_every(int64_t period_ns)
{
    set_timer(period_ns == WAKE_NEVER ? 0 : period_ns);
    if (wake.due) {
        wake.period_ns = -1;
        set_timer(WAKE_FAST_NS);
    }
}

void wake_within(int64_t period_ns)
{
    if (wake.period_ns <= 0 || wake.period_ns > period_ns)
        wake_every(period_ns);
}

void wake_soon(void)
{
    wake_within(WAKE_FAST_NS);
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
    (void)context;
    int saved = errno;
    wake.sources[signal] = info->si_code == SI_KERNEL ? SOURCE_TERMINAL : SOURCE_PROCESS;
    wake.due = true;
    if (wake.active && info->si_code != SI_TIMER)
        set_timer(WAKE_FAST_NS);
    errno = saved;
}

static void install(int signal, const struct sigaction *action)
{
    sigaction(signal, action, &wake.before[signal]);
    sigaddset(&wake.changed, signal);
}

int wake_init(struct error *err)
{
    wake.thread = gettid();
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMIN};
    event.sigev_notify_thread_id = wake.thread;
    if (timer_create(CLOCK_MONOTONIC, &event, &wake.timer) < 0)
        return error_set(err, errno, "cannot make a timer");
    wake.active = true;

    const struct sigaction catching = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
    sigemptyset(&wake.changed);
    install(SIGRTMIN, &catching);
    for (size_t i = 0; i < COUNT_OF(handled); i++) {
        /* What the caller ignores (nohup, a background job) stays ignored. */
        struct sigaction now;
        if (sigaction(handled[i], NULL, &now) == 0 && now.sa_handler != SIG_IGN)
            install(handled[i], &catching);
    }
    for (size_t i = 0; i < COUNT_OF(quieted); i++) {
        /* Waiting needs no SIGCHLD, and building one for each stop costs the tracee time. */
        const struct sigaction quiet = {.sa_handler = quieted[i] == SIGCHLD ? SIG_DFL : SIG_IGN,
                                        .sa_flags = SA_NOCLDSTOP};
        install(quieted[i], &quiet);
    }
    pthread_sigmask(SIG_UNBLOCK, &wake.changed, &wake.mask);
    return 0;
}

void wake_restore(void)
{
    for (int signal = 1; signal < NSIG; signal++)
        if (sigismember(&wake.changed, signal) == 1)
            sigaction(signal, &wake.before[signal], NULL);
    sigprocmask(SIG_SETMASK, &wake.mask, NULL);
}

/* The handlers of INT, TERM and the like stay, so that the record is still finished whatever arrives. */
void wake_free(void)
{
    if (!atomic_exchange(&wake.active, false))
        return;
    timer_delete(wake.timer);
    wake.period_ns = 0;
    const int stopping[] = {SIGTSTP, SIGTTIN, SIGTTOU};
    for (size_t i = 0; i < COUNT_OF(stopping); i++)
        if (sigismember(&wake.changed, stopping[i]) == 1)
            sigaction(stopping[i], &wake.before[stopping[i]], NULL);
    const struct sigaction restarting = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    for (int signal = 1; signal < NSIG; signal++) {
        struct sigaction now;
        if (sigaction(signal, NULL, &now) == 0 && now.sa_sigaction == on_signal)
            sigaction(signal, &restarting, NULL);
    }
}

bool wake_take(void)
{
    return wake.due && atomic_exchange(&wake.due, false);
}

enum signal_source wake_take_signal(int signal)
{
    return atomic_exchange(&wake.sources[signal], SOURCE_NONE);
}

void wake_now(void)
{
    if (wake.active)
        syscall(SYS_tgkill, getpid(), wake.thread, SIGRTMIN);
}
