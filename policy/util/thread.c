#include "policy/util/thread.h"

#include <sched.h>
#include <signal.h>

int thread_start(pthread_t *thread, void *(*run)(void *), void *argument, struct error *err)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code ? error_set(err, code, "cannot start a thread") : 0;
}

void thread_leave_processor(int processor)
{
    cpu_set_t all;
    if (processor < 0 || sched_getcpu() != processor || sched_getaffinity(0, sizeof all, &all) < 0)
        return;
    cpu_set_t others = all;
    CPU_CLR(processor, &others);
    if (sched_setaffinity(0, sizeof others, &others) == 0)
        sched_setaffinity(0, sizeof all, &all);
}
